"""fill.py ETCD_HOST PKI_DIR MB: stores that many megabytes of random values, which no compression shortens."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from gateway import Gateway

# A compaction copies the neighbours of what it deletes. With larger values, that takes the database past its quota.
VALUE_BYTES = 50_000
WRITERS = 16
# kubeadm's etcd drops its log after 10,000 entries, and keeps the last 5,000.
SMALL_WRITES = 16_000


def write_small_values(host: str, pki_dir: str) -> None:
    gateway = Gateway(host, pki_dir)
    for _ in range(SMALL_WRITES // WRITERS):
        gateway.put({"/counter": b"1"})


def main(host: str, pki_dir: str, megabytes: int) -> None:
    gateway = Gateway(host, pki_dir)
    for number in range(megabytes):
        gateway.put({f"/filler/{number:05}/{part}": os.urandom(VALUE_BYTES) for part in range(1_000_000 // VALUE_BYTES)})
    # A real cluster's data is older than its log, so a new member gets it as a snapshot.
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write_small_values, [host] * WRITERS, [pki_dir] * WRITERS))


main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
