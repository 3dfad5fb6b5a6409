"""The part of the engine that a source of cluster state feeds."""

from typing import Protocol

from extender.model.kinds import Kind, KubeObject


class Sink(Protocol):
    watch_age_seconds: float

    def put(self, obj: KubeObject) -> None: ...

    def remove(self, obj: KubeObject) -> None: ...

    def begin_list(self, kind: Kind[KubeObject]) -> None: ...

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None: ...

    def set_synced(self, synced: bool, /) -> None: ...
