"""The node selector and required node affinity."""

from functools import lru_cache

from extender.cluster.arrays import Where
from extender.cluster.cluster import Cluster
from extender.model.placement import Alternatives, required_nodes
from extender.model.pod import Pod
from extender.model.selectors import NODE_NAME, Requirement, node_terms
from extender.predicates.base import Codes, Predicate, failing


class NodeAffinity(Predicate[Alternatives]):
    name = "NodeAffinity"
    messages = ("node(s) didn't match Pod's node affinity/selector",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Alternatives | None:
        return required_nodes(pod.spec)

    def evaluate(self, rows: Where) -> Codes:
        return failing(~self.nodes.labels.match_any(self.fragment, rows))


class AddedAffinity(NodeAffinity):
    """What the scheduler's profile requires of the nodes of all its pods."""

    messages = ("node(s) didn't match scheduler-enforced node affinity",)

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> Alternatives | None:
        profile = cluster.profile_of(pod)
        added = profile.added_affinity if profile else None
        return None if added is None or added.required is None else _alternatives(added.required)


_alternatives = lru_cache(maxsize=64)(node_terms)


class NamedNodes(Predicate[tuple[str, ...]]):
    """The plugin's PreFilter: if every term names its nodes, the others fail before any filter runs."""

    name = "NodeAffinity"

    @staticmethod
    def fragment_of(pod: Pod, cluster: Cluster) -> tuple[str, ...] | None:
        required = pod.spec.required_node_affinity
        if required is None or not required.node_selector_terms:
            return None
        if (profile := cluster.profile_of(pod)) and not profile.keeps_to_named_nodes:
            return None
        names: set[str] = set()
        for term in required.node_selector_terms:
            lists = [
                set(field.values or ())
                for field in term.match_fields or ()
                if field.key == "metadata.name" and field.operator == "In"
            ]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return tuple(sorted(names))

    def evaluate(self, rows: Where) -> Codes:
        return failing(self.nodes.labels.match((Requirement(NODE_NAME, "NotIn", self.fragment),), rows))

    def reasons(self, code: int) -> tuple[str, ...]:
        if self.fragment:
            return ("node(s) didn't satisfy plugin(s) [NodeAffinity]",)
        return ("pod affinity terms conflict",)
