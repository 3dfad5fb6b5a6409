"""Which proxy leads to the API server, by client-go's rules, and a way through a SOCKS one."""

import asyncio
import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any

import aiohttp
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

SOCKS_SCHEMES = ("socks5", "socks5h")


def proxy_for(server: str, proxy_url: str | None) -> URL | None:
    """The kubeconfig's `proxy-url`, or else the environment's. An error never quotes a password."""
    target = URL(server)
    if not proxy_url:
        proxy_url = _variable(f"{target.scheme}_proxy")
        if not proxy_url or _is_direct(target):
            return None
    with suppress(ValueError):
        proxy = URL(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        if proxy.host and proxy.scheme in ("http", "https", *SOCKS_SCHEMES):
            return proxy
    raise ValueError(f"`proxy-url` or {target.scheme.upper()}_PROXY is no http://, https:// or socks5:// URL")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_direct(target: URL) -> bool:
    """The standard library's reading of NO_PROXY lacks networks, such as a cluster's service range."""
    host = target.raw_host or ""
    names = (host, f"{target.host_subcomponent}:{target.port}")
    for entry in ("127.0.0.0/8", "::1", "localhost", *_variable("no_proxy").lower().split(",")):
        entry = entry.strip()
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
        subdomains = "." + entry.removeprefix("*").removeprefix(".")
        if entry == "*" or any(name == entry or name.endswith(subdomains) for name in names if entry):
            return True
    return False


class SocksConnector(aiohttp.BaseConnector):
    """The proxy resolves the server's name. aiohttp-socks would do, but it ignores `tls-server-name`."""

    def __init__(self, proxy: URL, **options: Any) -> None:
        super().__init__(**options)
        self._proxy = Proxy(
            ProxyType.SOCKS5, proxy.host or "", proxy.port or 1080, proxy.user, proxy.password, rdns=True
        )

    async def _create_connection(self, req: aiohttp.ClientRequest, *_: object) -> Any:
        host = req.url.raw_host or ""
        try:
            tunnel = await self._proxy.connect(host, req.port or 0)
        except ProxyError as error:
            raise OSError(f"the SOCKS proxy refused: {error}") from None
        tls, name = (req.ssl, req.server_hostname or host) if req.is_ssl() else (None, None)
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(self._factory, sock=tunnel, ssl=tls, server_hostname=name))[1]  # type: ignore[arg-type]
