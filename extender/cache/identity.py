"""Which class a pod belongs to."""

from collections.abc import Collection, Hashable
from typing import NamedTuple, cast

import msgspec
import xxhash

from extender.cluster.cluster import Cluster
from extender.model.placement import Spread
from extender.model.pod import Pod
from extender.predicates import PREDICATES
from extender.predicates.coverage import skipped_filters
from extender.predicates.node_affinity import NamedNodes
from extender.predicates.topology_spread import PodTopologySpread
from extender.rules.base import Rule

_encode = msgspec.json.Encoder(order="deterministic").encode


class ClassKey(NamedTuple):
    """The cache compares whole keys, so a hash collision cannot give a wrong answer."""

    fragments: tuple[Hashable, ...]
    """One per predicate, in their order."""
    unknown_fields: tuple[tuple[str, str], ...]
    rules: tuple[tuple[str, Hashable], ...] = ()
    """The name and fragment of each of the user's rules that has a say."""

    @property
    def spread_labels(self) -> set[str]:
        """The label keys by which its hard spread constraints count pods."""
        spreads = cast("tuple[Spread, ...] | None", self.fragments[PREDICATES.index(PodTopologySpread)])
        return {each.key for spread in spreads or () for each in spread.counted}

    @property
    def id(self) -> str:
        # By name, so that adding a predicate leaves the ids of the pods that it ignores as they were.
        named = {
            predicate.__name__: fragment
            for predicate, fragment in zip(PREDICATES, self.fragments, strict=True)
            if fragment is not None
        }
        return xxhash.xxh3_128_hexdigest(_encode([named, self.unknown_fields, self.rules]))


def class_key(pod: Pod, cluster: Cluster, rules: Collection[Rule] = ()) -> ClassKey:
    skipped = skipped_filters(pod, cluster)
    if skipped:
        # NamedNodes is a PreFilter, which a profile turns off separately.
        kinds = [None if each.name in skipped and each is not NamedNodes else each for each in PREDICATES]
        fragments = tuple([each and each.fragment_of(pod, cluster) for each in kinds])
    else:
        fragments = tuple([each.fragment_of(pod, cluster) for each in PREDICATES])
    own = [(rule.name, part) for rule in rules if (part := rule.fragment_of(pod, cluster)) is not None]
    return ClassKey(fragments, pod.unknown_fields, tuple(own))
