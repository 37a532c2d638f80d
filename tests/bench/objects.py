"""objects.py ETCD_HOST PKI_DIR FIRST LAST: stores the Nodes FIRST to LAST, each with a Lease and 20 running pods.

Standard input is a list of a real Node, its Lease and a real pod, which are copied. The copies go straight into etcd,
because creating them through the API takes ten times as long.
"""

import base64
import copy
import http.client
import json
import ssl
import sys
import uuid
from typing import Any

Object = dict[str, Any]
PODS_PER_NODE = 20


def named(template: Object, name: str) -> Object:
    made = copy.deepcopy(template)
    made["metadata"].update(name=name, uid=str(uuid.uuid4()))
    del made["metadata"]["resourceVersion"]
    return made


def objects_of(number: int, node: Object, lease: Object, pod: Object) -> dict[str, Object]:
    name = f"fake-{number}"
    node = named(node, name)
    node["metadata"]["labels"]["kubernetes.io/hostname"] = name
    # RFC 2544 reserves these addresses for benchmarks.
    node["status"]["addresses"] = [{"type": "InternalIP", "address": f"198.18.{number // 250}.{number % 250 + 1}"}]
    node["spec"] = {}
    lease = named(lease, name)
    lease["spec"].update(holderIdentity=name, renewTime="2099-01-01T00:00:00.000000Z")
    objects = {f"minions/{name}": node, f"leases/kube-node-lease/{name}": lease}
    for replica in range(PODS_PER_NODE):
        made = named(pod, f"app-{replica}-{number}")
        made["metadata"].update(namespace="default", labels={"app": f"app-{replica}"})
        made["metadata"]["ownerReferences"][0].update(kind="ReplicaSet", name=f"app-{replica}")
        made["spec"].update(nodeName=name, affinity=None)
        objects[f"pods/default/{made['metadata']['name']}"] = made
    return objects


def put(key: str, value: Object) -> Object:
    fields = {"key": f"/registry/{key}", "value": json.dumps(value, separators=(",", ":"))}
    return {"requestPut": {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}}


def main(host: str, pki: str, first: int, last: int) -> None:
    context = ssl.create_default_context(cafile=f"{pki}/ca.crt")
    context.load_cert_chain(f"{pki}/healthcheck-client.crt", f"{pki}/healthcheck-client.key")
    etcd = http.client.HTTPSConnection(host, 2379, context=context)
    templates = json.load(sys.stdin)
    for number in range(first, last + 1):
        puts = [put(key, value) for key, value in objects_of(number, *templates).items()]
        etcd.request("POST", "/v3/kv/txn", json.dumps({"success": puts}))
        answer = json.load(etcd.getresponse())
        if not answer.get("succeeded"):
            sys.exit(f"etcd refused the objects of node {number}: {answer}")


main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
