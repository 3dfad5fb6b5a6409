"""How much a client may send and hold. Every port has a share of its own."""

from dataclasses import dataclass

MIB = 2**20

# Ten times what Kubernetes supports.
MAX_NODES = 50_000
MAX_VICTIMS = 500_000
# etcd stores no object over 1.5 MiB.
MAX_POD_BYTES = 4 * MIB
# A pod with managed fields is about 15 levels deep.
MAX_NESTING = 256

HANDSHAKE_SECONDS = 10.0
# From a request's first byte to its last, and likewise for the answer.
TRANSFER_SECONDS = 30.0
# The scheduler drops an idle connection after 90 s. If we closed first, a POST could be lost in between.
IDLE_SECONDS = 300.0


@dataclass(frozen=True)
class Limits:
    body_bytes: int
    requests: int
    """Being answered at once. One that has not arrived in full does not count."""
    connections: int
    buffered_bytes: int
    """Of all large requests and answers in transit."""


PORT_LIMITS = {
    # Without nodeCacheCapable a request holds whole Node objects: 5,000 of them at up to 50 KB each.
    # Each bind in flight, or waiting for its turn, has a connection of its own.
    "listen": Limits(256 * MIB, requests=4096, connections=8192, buffered_bytes=512 * MIB),
    "admin": Limits(4 * MIB, requests=64, connections=512, buffered_bytes=128 * MIB),
    "probes": Limits(MIB, requests=64, connections=512, buffered_bytes=16 * MIB),
}
PORT_LIMITS["grpc"] = PORT_LIMITS["admin"]
