"""Which nodes hold which container images."""

from extender.model.memo import shared
from extender.model.node import Image


class NodeImages:
    def __init__(self) -> None:
        self.version = 0
        self._names_by_row: dict[int, tuple[str, ...]] = {}
        self._rows: dict[str, set[int]] = {}
        self._sizes: dict[str, int] = {}

    def put(self, row: int, images: tuple[Image, ...]) -> None:
        sizes = {shared(name): image.size_bytes for image in images for name in image.names or ()}
        old = self._names_by_row.get(row, ())
        if sizes.keys() == set(old):
            return
        self.version += 1
        self._names_by_row[row] = tuple(sizes)
        for name in old:
            self._rows[name].remove(row)
            if not self._rows[name]:
                del self._rows[name], self._sizes[name]
        for name, size in sizes.items():
            self._rows.setdefault(name, set()).add(row)
            # The first node to report an image sets its size, as upstream.
            self._sizes.setdefault(name, size)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def rows(self, name: str) -> set[int]:
        return self._rows.get(name, set())

    def size(self, name: str) -> int:
        return self._sizes.get(name, 0)
