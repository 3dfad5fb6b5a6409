"""Request and response bodies, as all HTTP ports treat them."""

from aiohttp import web

from extender.model.errors import BadInput, Unavailable
from extender.server.transport.limits import MIB
from extender.server.transport.rejections import Reason, Rejected


def too_large(limit: int) -> Rejected:
    return Rejected(Reason.TOO_LARGE, f"the request body is over the limit of {limit / MIB:g} MiB")


async def read_body(request: web.BaseRequest) -> bytes:
    """The gate has read it already, so for a route this neither waits nor fails."""
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large(request.client_max_size) from None
    except (web.RequestPayloadError, OSError):
        raise Rejected(Reason.MALFORMED, "the request body is incomplete") from None


def json_response(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def status_of(error: BadInput | Unavailable) -> int:
    return 503 if isinstance(error, Unavailable) else 400
