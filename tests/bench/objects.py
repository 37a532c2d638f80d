"""objects.py ETCD_HOST PKI_DIR FIRST LAST: stores the Nodes FIRST to LAST, each with a Lease and 20 running pods.

Standard input is a list of a real Node, its Lease and a real pod, which are copied. The copies go straight into etcd,
because creating them through the API takes ten times as long.
"""

import copy
import json
import sys
import uuid
from typing import Any

from gateway import Gateway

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


def main(host: str, pki: str, first: int, last: int) -> None:
    gateway = Gateway(host, pki)
    templates = json.load(sys.stdin)
    for number in range(first, last + 1):
        objects = objects_of(number, *templates).items()
        gateway.put({f"/registry/{key}": json.dumps(value, separators=(",", ":")).encode() for key, value in objects})


main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
