"""Writes keys through etcd's JSON gateway, on one connection."""

import base64
import http.client
import json
import ssl


class Gateway:
    def __init__(self, host: str, pki_dir: str) -> None:
        context = ssl.create_default_context(cafile=f"{pki_dir}/ca.crt")
        context.load_cert_chain(f"{pki_dir}/server.crt", f"{pki_dir}/server.key")
        self.connection = http.client.HTTPSConnection(host, 2379, context=context)

    def put(self, values: dict[str, bytes]) -> None:
        puts = [{"requestPut": {"key": encoded(key.encode()), "value": encoded(value)}} for key, value in values.items()]
        self.connection.request("POST", "/v3/kv/txn", json.dumps({"success": puts}))
        answer = self.connection.getresponse()
        body = answer.read()
        if answer.status != 200:
            raise SystemExit(f"etcd answered {answer.status}: {body!r}")


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
