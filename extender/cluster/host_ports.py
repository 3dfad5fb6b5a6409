"""The host ports in use on each node."""

from typing import Self

from extender.cluster.journal import Journal
from extender.model.requests import ANY_IP, HostPort

_AddressesByRow = dict[int, tuple[str, ...]]


class PortsInUse:
    """With a `base`, each port starts as a copy of that one's."""

    def __init__(self, base: Self | None = None) -> None:
        self.changes = Journal[int]()
        self._base = base
        self._by_port: dict[tuple[str, int], _AddressesByRow] = {}

    def add(self, row: int, ports: tuple[HostPort, ...], sign: int) -> None:
        for protocol, port, ip in ports:
            by_row = self._by_port[protocol, port] = self._users(protocol, port)
            addresses = list(by_row.pop(row, ()))
            if sign > 0:
                addresses.append(ip)
            elif ip in addresses:
                addresses.remove(ip)
            if addresses:
                by_row[row] = tuple(addresses)
            if not by_row and self._base is None:
                del self._by_port[protocol, port]
        self.changes.append(row)

    def conflicts(self, wanted: HostPort, among: list[int] | None) -> list[int]:
        by_row = self._users(wanted.protocol, wanted.port)
        rows = list(by_row) if among is None else [row for row in among if row in by_row]
        if wanted.ip == ANY_IP:
            return rows
        return [row for row in rows if wanted.ip in by_row[row] or ANY_IP in by_row[row]]

    def _users(self, protocol: str, port: int) -> _AddressesByRow:
        if self._base is not None and (protocol, port) not in self._by_port:
            self._by_port[protocol, port] = self._base._users(protocol, port).copy()
        return self._by_port.get((protocol, port), {})
