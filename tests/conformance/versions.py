"""Where an older scheduler decides differently from v1.34.3, which the engine follows."""

import copy
from collections import Counter

from devkit import PREVIOUS_VERSION
from devkit import builders as b
from tests.conformance.history import History, Reference, replay
from tests.conformance.oracle import Answer
from tests.reference.generator import reasons_among
from tests.reference.matching import dig
from tests.reference.random_scoring import PREFERRED

SIDECAR_PORTS = "host ports of sidecars are ignored"
NAMESPACE_SELECTOR = "a namespace selector is not tried on empty labels"
DIFFERENCES = {PREVIOUS_VERSION: {SIDECAR_PORTS, NAMESPACE_SELECTOR}}


class ReferenceWith(Reference):
    def __init__(self, differences: set[str]) -> None:
        super().__init__()
        self._differences = differences

    def reasons(self, pod: dict) -> Answer:
        objects = [*self.objects.values()]
        if SIDECAR_PORTS in self._differences:
            pod, *objects = map(_without_init_ports, [pod, *objects])
        return reasons_among(objects, pod, empty_labels_quirk=NAMESPACE_SELECTOR not in self._differences)


def reference_for(version: str) -> Reference:
    return ReferenceWith(DIFFERENCES.get(version, set()))


def upgraded(history: History, version: str) -> tuple[History, Counter[str]]:
    """The history as v1.34.3 would answer it, and how many answers each difference touched.

    An answer is replaced only if the listed differences explain it exactly.
    """
    differences = DIFFERENCES.get(version, set())
    result, touched = list(history), Counter[str]()
    if not differences:
        return result, touched
    old, new = (dict(replay(history, subject)) for subject in (reference_for(version), Reference()))
    explained = [position for position in old if history[position].answer == old[position] != new[position]]
    for position in explained:
        result[position] = history[position]._replace(answer=new[position])
    for difference in differences:
        without_it = dict(replay(history, ReferenceWith(differences - {difference})))
        touched[difference] = sum(without_it[position] != old[position] for position in explained)
    return result, touched


def as_scored_by(version: str, pod: dict) -> dict:
    """A pod that v1.34.3 scores as `version` scores this one."""
    if NAMESPACE_SELECTOR not in DIFFERENCES.get(version, ()):
        return pod
    pod = copy.deepcopy(pod)
    # True of every real namespace, and false of empty labels.
    is_real = b.expression("kubernetes.io/metadata.name", "Exists")
    for kind in ("podAffinity", "podAntiAffinity"):
        for each in dig(pod, "spec", "affinity", kind, PREFERRED, default=[]):
            if (selector := each["podAffinityTerm"].get("namespaceSelector")) is not None:
                selector.setdefault("matchExpressions", []).append(is_real)
    return pod


def _without_init_ports(obj: dict) -> dict:
    if obj["kind"] != "Pod":
        return obj
    containers = [each | {"ports": []} for each in obj["spec"].get("initContainers", [])]
    return obj | {"spec": obj["spec"] | {"initContainers": containers}}
