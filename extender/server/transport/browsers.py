"""Keeps web pages out. A page can make a browser send requests to loopback, or rebind its own name to it."""

from collections.abc import Collection
from ipaddress import ip_address

from aiohttp import hdrs, web

from extender.server.transport.rejections import Reason, Rejected

# Nobody can register a name under these. `default` is the namespace.
_PRIVATE_SUFFIXES = (".localhost", ".svc", ".cluster.local", ".default")


def check_host(header: str, allowed: Collection[str]) -> None:
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    name = name.lower().removesuffix(".")
    if name not in allowed and _could_be_public(name):
        raise Rejected(Reason.HOST, f"the Host {name[:253]!r} is not allowed: see `serve --allow-host`")


def check_origin(request: web.BaseRequest, *, own_page: bool) -> None:
    """`own_page`: whether this port serves a page, which may call it."""
    headers = request.headers
    origin = headers.get(hdrs.ORIGIN)
    # The scheme is left out, since a proxy may have ended TLS.
    foreign = origin is not None and not (own_page and origin.partition("://")[2] == headers.get(hdrs.HOST))
    # A GET from an <img> or a <script> has no Origin. "none" is the address bar.
    if foreign or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise Rejected(Reason.ORIGIN, "requests from other web pages are not allowed")


def check_content_type(request: web.BaseRequest) -> None:
    """A page cannot send this type elsewhere without a preflight request, which is refused."""
    if request.headers.get(hdrs.CONTENT_TYPE, "").partition(";")[0].strip().lower() != "application/json":
        raise Rejected(
            Reason.CONTENT_TYPE, "the Content-Type must be application/json (with curl, use --json)"
        )


def _could_be_public(name: str) -> bool:
    if "." not in name or name.endswith(_PRIVATE_SUFFIXES):
        return False
    try:
        ip_address(name)
    except ValueError:
        # As in eqclass.kube-system: only internationalised top-level domains have a hyphen.
        top = name.rpartition(".")[2]
        return "-" not in top or top.startswith("xn--")
    return False
