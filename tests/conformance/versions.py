"""Where an older scheduler decides differently from v1.34.3."""

from devkit import PREVIOUS_VERSION
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.server_info import ServerInfo
from tests.conformance.history import History, Reference, replay
from tests.conformance.oracle import Answer
from tests.driver import World
from tests.reference.generator import reasons_among


class ReferenceFor(Reference):
    """v1.33 ignores the host ports of sidecars, and tries no namespace selector on empty labels."""

    def __init__(self, version: str, *, with_sidecar_ports: bool = False) -> None:
        super().__init__()
        self._is_old = version == PREVIOUS_VERSION
        self._ignores_ports = self._is_old and not with_sidecar_ports

    def reasons(self, pod: dict) -> Answer:
        objects = [*self.objects.values()]
        if self._ignores_ports:
            pod, *objects = map(_without_init_ports, [pod, *objects])
        return reasons_among(objects, pod, empty_labels_quirk=not self._is_old)


def following(version: str, world: World) -> World:
    """The world, told the API server's version."""
    major, minor, _ = map(int, version.split("."))
    world.engine.put(ServerInfo(version=(major, minor), listed=tuple(OPTIONAL_KINDS)))
    return world


def with_sidecar_ports(history: History, version: str) -> History:
    """The history as it would be if the scheduler counted the host ports of sidecars, as eqclass does.

    An answer is replaced only if that explains it exactly.
    """
    if version != PREVIOUS_VERSION:
        return history
    old, new = (dict(replay(history, ReferenceFor(version, with_sidecar_ports=on))) for on in (False, True))
    return [
        step._replace(answer=new[position]) if position in old and step.answer == old[position] else step
        for position, step in enumerate(history)
    ]


def _without_init_ports(obj: dict) -> dict:
    if obj["kind"] != "Pod":
        return obj
    containers = [each | {"ports": []} for each in obj["spec"].get("initContainers", [])]
    return obj | {"spec": obj["spec"] | {"initContainers": containers}}
