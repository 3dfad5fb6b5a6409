"""The host ports in use on each node."""

from extender.cluster.journal import Journal
from extender.model.requests import ANY_IP, HostPort


class PortsInUse:
    def __init__(self) -> None:
        self.changes = Journal[int]()
        self._addresses: dict[tuple[str, int], dict[int, list[str]]] = {}

    def add(self, row: int, ports: tuple[HostPort, ...], sign: int) -> None:
        for protocol, port, ip in ports:
            by_row = self._addresses.setdefault((protocol, port), {})
            if sign > 0:
                by_row.setdefault(row, []).append(ip)
                continue
            by_row[row].remove(ip)
            if not by_row[row]:
                del by_row[row]
            if not by_row:
                del self._addresses[protocol, port]
        self.changes.append(row)

    def conflicts(self, wanted: HostPort, among: list[int] | None) -> list[int]:
        by_row = self._addresses.get((wanted.protocol, wanted.port), {})
        rows = list(by_row) if among is None else [row for row in among if row in by_row]
        if wanted.ip == ANY_IP:
            return rows
        return [row for row in rows if wanted.ip in by_row[row] or ANY_IP in by_row[row]]
