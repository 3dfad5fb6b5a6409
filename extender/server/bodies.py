"""Request and response bodies, as both HTTP ports treat them."""

from aiohttp import web

from extender.model.errors import BadInput
from extender.scheduling.answers import Unavailable


class TooLarge(BadInput):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the request body is over the limit of {limit / 2**20:g} MiB")


async def read_body(request: web.Request) -> bytes:
    if (request.content_length or 0) > request.client_max_size:
        raise TooLarge(request.client_max_size)
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise TooLarge(request.client_max_size) from None
    except (web.RequestPayloadError, ConnectionError):
        raise BadInput("the request body is incomplete") from None


def json_response(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def status_of(error: BadInput | Unavailable) -> int:
    if isinstance(error, Unavailable):
        return 503
    return 413 if isinstance(error, TooLarge) else 400
