"""Where an older scheduler filters differently from v1.34.3, which the engine follows."""

from collections import Counter

from tests.conformance.history import History, Reference, replay
from tests.conformance.oracle import Answer
from tests.harness import PREVIOUS_VERSION
from tests.reference.generator import reasons_among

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


def _without_init_ports(obj: dict) -> dict:
    if obj["kind"] != "Pod":
        return obj
    containers = [each | {"ports": []} for each in obj["spec"].get("initContainers", [])]
    return obj | {"spec": obj["spec"] | {"initContainers": containers}}
