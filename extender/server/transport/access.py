"""Who may call each port, as the flags of `serve` say."""

import logging
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from extender.model.address import Address, Addresses
from extender.model.errors import BadInput

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    """Ports are named as the fields of Addresses."""

    tls_cert: Path | None = None
    tls_key: Path | None = None
    client_ca: Path | None = None
    plaintext: frozenset[str] = frozenset()
    token_file: Path | None = None
    hosts: frozenset[str] = frozenset()
    allow_unauthenticated: bool = False

    def uses_tls(self, port: str) -> bool:
        return self.tls_cert is not None and port not in self.plaintext

    def wants_certificate(self, port: str) -> bool:
        """The kubelet has none to show."""
        return self.client_ca is not None and self.uses_tls(port) and port != "probes"

    def wants_token(self, port: str) -> bool:
        """kube-scheduler cannot send one."""
        return self.token_file is not None and port in ("admin", "grpc")

    def check(self, addresses: Addresses) -> None:
        """Opens nothing."""
        if (self.tls_cert is None) != (self.tls_key is None):
            raise BadInput("--tls-cert and --tls-key go together")
        if self.tls_cert is None and (self.client_ca or self.plaintext):
            raise BadInput(
                f"{'--client-ca' if self.client_ca else '--plaintext'} needs --tls-cert and --tls-key"
            )
        if self.client_ca and not any(map(self.wants_certificate, Addresses._fields)):
            raise BadInput("--plaintext leaves no port on which --client-ca could be checked")
        for host in self.hosts:
            if not host or set(host) & set(":/* "):
                raise BadInput(f"--allow-host {host!r} is not a host name, such as eqclass.example.com")
        for port, address in addresses._asdict().items():
            if port != "probes" and not self.wants_certificate(port) and not _is_loopback(address, port):
                self._check_exposed(port, address)

    def _check_exposed(self, port: str, address: Address) -> None:
        where = f"--{port} {address} is beyond loopback"
        if self.wants_token(port):
            if not self.uses_tls(port):
                log.warning("%s and has no TLS, so the token can be read in transit", where)
        elif self.allow_unauthenticated:
            log.warning("%s, and anyone who reaches it may call it", where)
        else:
            cure = "TLS with --client-ca" if port == "listen" else "--token-file or TLS with --client-ca"
            raise BadInput(
                f"{where} and has no client authentication: give it {cure}, or say --allow-unauthenticated. "
                "Probes and metrics alone need only --probes"
            )


def _is_loopback(address: Address, port: str) -> bool:
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise address.cannot_listen(port, error) from None
    return all(ip_address(each[4][0]).is_loopback for each in found)
