"""Finds the pod templates in an object of any kind, and how many pods each stands for."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from extender.manifests.conform import conform, stem
from extender.manifests.documents import Place

COUNT_KEYS = ("replicas", "minReplicas", "maxReplicas", "parallelism", "completions", "numOfHosts")
Count = Annotated[int, Meta(ge=0)]


class Found(NamedTuple):
    place: Place
    """Of the pod's spec."""
    trail: tuple[Any, ...]
    """Every mapping and list on the way, from the object down to the pod's spec."""

    def steps(self) -> Iterator[tuple[Place, dict[str, Any]]]:
        """The mappings on the way, with their places."""
        above = len(self.place) - len(self.trail) + 1
        for depth, value in enumerate(self.trail, above):
            if isinstance(value, dict):
                yield self.place[:depth], value

    @property
    def replicas(self) -> int:
        total = 1
        for place, mapping in self.steps():
            counts = {
                key: conform(mapping[key], Count, (*place, key))
                for key in COUNT_KEYS
                if mapping.get(key) is not None
            }
            least = counts.get("minReplicas")
            replicas = counts.get("replicas", 1) if least is None else max(least, counts.get("replicas", 0))
            # Each multiplies the templates below it: a JobSet has `replicas` Jobs of `parallelism` pods.
            total *= min(replicas, counts.get("maxReplicas", replicas)) * counts.get("numOfHosts", 1)
            total *= min(parallelism := counts.get("parallelism", 1), counts.get("completions", parallelism))
            # A LeaderWorkerSet's `size` counts the leader, who may have a template of its own.
            if self.place[len(place) :][:1] == ("workerTemplate",) and mapping.get("size") is not None:
                size = conform(mapping["size"], Count, (*place, "size"))
                total *= max(0, size - bool(mapping.get("leaderTemplate")))
        return total

    @property
    def role(self) -> list[str]:
        """What tells it from the object's other templates: `Worker`, or the name of a JobSet's Job."""
        steps = self.place[len(self.place) - len(self.trail) + 1 :]
        words = []
        for step, value, following in zip(steps, self.trail[1:], (*steps[1:], None), strict=True):
            if isinstance(step, int):
                names = [value.get(key) for key in ("name", "groupName")] if isinstance(value, dict) else []
                words.append(next((name for name in names if isinstance(name, str)), str(step)))
            elif not isinstance(following, int) and not _is_scaffolding(step):
                words.append(step.removesuffix("Spec").removesuffix("Template"))
        return words


def find_templates(obj: dict[str, Any], place: Place) -> Iterator[Found]:
    for key, value in obj.items():
        if key not in ("metadata", "status"):
            yield from _search(value, (*place, key), (obj,))


def _search(value: Any, place: Place, trail: tuple[Any, ...]) -> Iterator[Found]:
    trail = (*trail, value)
    if isinstance(value, dict) and _is_pod_spec(value, place):
        yield Found(place, trail)
        return
    for step, item in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
    ):
        yield from _search(item, (*place, step), trail)


def _is_pod_spec(mapping: dict[str, Any], place: Place) -> bool:
    containers = mapping.get("containers")
    if isinstance(containers, list) and any(isinstance(each, dict) for each in containers):
        return True
    # A slip in one workload must be reported, not leave it out of the answer.
    return place[-2:] == ("template", "spec") and any(stem(key) == "container" for key in mapping)


def _is_scaffolding(key: str) -> bool:
    return key in ("spec", "template", "jobTemplate", "podTemplate", "leaderWorkerTemplate") or key.endswith(
        "Specs"
    )
