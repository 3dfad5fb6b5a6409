"""The objects of one kind, for kinds that need no index of their own."""

from collections.abc import Collection, Iterator
from typing import Generic, Protocol, TypeVar

from extender.model.meta import ObjectMeta


class _Named(Protocol):
    @property
    def metadata(self) -> ObjectMeta: ...


T = TypeVar("T", bound=_Named)


class Objects(Generic[T]):
    def __init__(self) -> None:
        self._by_namespace: dict[str, dict[str, T]] = {}

    def __iter__(self) -> Iterator[T]:
        return (obj for objects in self._by_namespace.values() for obj in objects.values())

    def get(self, name: str, namespace: str = "") -> T | None:
        objects = self._by_namespace.get(namespace)
        return objects.get(name) if objects else None

    def in_namespace(self, namespace: str) -> Collection[T]:
        return self._by_namespace.get(namespace, {}).values()

    def put(self, obj: T) -> T | None:
        """Returns the one that it replaces."""
        objects = self._by_namespace.setdefault(obj.metadata.namespace, {})
        old, objects[obj.metadata.name] = objects.get(obj.metadata.name), obj
        return old

    def remove(self, obj: T) -> T | None:
        """Returns the one of that name."""
        objects = self._by_namespace.get(obj.metadata.namespace, {})
        old = objects.pop(obj.metadata.name, None)
        if not objects:
            self._by_namespace.pop(obj.metadata.namespace, None)
        return old
