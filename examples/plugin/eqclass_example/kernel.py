"""The per-node form: plain Python about one node."""

from extender.plugin import Cluster, NodePredicate, NodeView, Pod

WANTED = "example.com/min-kernel"
INSTALLED = "example.com/kernel"

Version = tuple[int, ...]


class MinKernel(NodePredicate[Version]):
    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Version | None:
        wanted = pod.metadata.annotations.get(WANTED)
        return None if wanted is None else _version(wanted)

    def check(self, node: NodeView) -> str | None:
        if INSTALLED not in node.labels:
            return "node(s) didn't state their kernel"
        return "node(s) had too old a kernel" if _version(node.labels[INSTALLED]) < self.fragment else None


def _version(text: str) -> Version:
    """Padded, so that 6.1 and 6.1.0-generic are equal, and their pods share a class."""
    numbers = [int(part) for part in text.partition("-")[0].split(".")]
    return (*numbers, 0, 0)[:3]
