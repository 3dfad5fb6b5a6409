"""Which class a pod belongs to."""

from collections.abc import Hashable
from typing import NamedTuple

import msgspec
import xxhash

from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.predicates import PREDICATES


class ClassKey(NamedTuple):
    """The cache compares whole keys, so a hash collision cannot give a wrong answer."""

    fragments: tuple[Hashable, ...]
    """One per predicate, in their order."""
    unknown_fields: tuple[tuple[str, str], ...]

    @property
    def id(self) -> str:
        # By name, so that adding a predicate leaves the ids of the pods that it ignores as they were.
        named = {
            predicate.__name__: fragment
            for predicate, fragment in zip(PREDICATES, self.fragments, strict=True)
            if fragment is not None
        }
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode([named, self.unknown_fields]))


def class_key(pod: Pod, cluster: Cluster) -> ClassKey:
    return ClassKey(tuple([each.fragment_of(pod, cluster) for each in PREDICATES]), pod.unknown_fields)
