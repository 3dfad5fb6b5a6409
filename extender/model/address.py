"""HOST:PORT, as given on the command line."""

import os
from typing import NamedTuple, Self

from extender.model.errors import BadInput


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """An IPv6 host goes in brackets. No host means every IPv4 interface."""
        host, colon, port = text.rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        valid_port = port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= 65535
        if not colon or not valid_port or "/" in host or (":" in host and not bracketed):
            raise BadInput(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8888 or [::1]:8888")
        return cls(host[1:-1] if bracketed else host or "0.0.0.0", int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def cannot_listen(self, port_name: str, error: Exception) -> BadInput:
        code = getattr(error, "errno", None) or 0
        return BadInput(
            f"cannot listen on {self} (--{port_name}): {os.strerror(code) if code > 0 else error}"
        )


class Addresses(NamedTuple):
    """Named as the flags of `serve`."""

    listen: Address
    admin: Address
    grpc: Address
    probes: Address | None = None
