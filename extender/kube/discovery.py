"""Finds where the API server keeps a kind, including one installed after we started."""

import re
import time

from extender.kube.client import Client
from extender.kube.paths import group_root, segment
from extender.model.api_server import ApiError
from extender.model.meta import Part

FOUND_SECONDS = 300.0
MISSING_SECONDS = 5.0
# Owner references are free text, so the groups that they name are not bounded by the cluster's.
MAX_ENTRIES = 1024


class Resource(Part, frozen=True):
    name: str
    kind: str
    namespaced: bool


class _Resources(Part, frozen=True):
    group_version: str = ""
    resources: list[Resource] | None = None


class _Version(Part, frozen=True):
    group_version: str


class _Group(Part, frozen=True):
    versions: tuple[_Version, ...] = ()


class _ServerVersion(Part, frozen=True):
    major: str = ""
    minor: str = ""
    git_version: str = ""


async def server_version(client: Client) -> tuple[int, int] | None:
    """Major and minor, or None if the server does not say. Raises ApiError."""
    try:
        said = await client.get("/version", _ServerVersion)
    except ApiError as error:
        if error.status in (403, 404):
            return None
        raise
    # Vendors add a "+" to the minor version, and some builds leave both fields empty.
    match = re.match(r"v?(\d+)\.(\d+)", f"{said.major}.{said.minor}" if said.major else said.git_version)
    return (int(match[1]), int(match[2])) if match else None


Location = tuple[str, Resource]
"""An apiVersion that is served, and the resource in it."""


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[tuple[str, str], tuple[Location | None, float]] = {}

    async def locate(self, api_version: str, kind: str) -> Location | None:
        location, expiry = self._known.get((api_version, kind), (None, 0.0))
        if time.monotonic() >= expiry:
            location = await self._in_version(api_version, kind) or await self._in_group(api_version, kind)
            if len(self._known) >= MAX_ENTRIES:
                self._known.clear()
            lifetime = FOUND_SECONDS if location else MISSING_SECONDS
            self._known[api_version, kind] = location, time.monotonic() + lifetime
        return location

    async def _in_version(self, api_version: str, kind: str) -> Location | None:
        try:
            served = await self._client.get(group_root(api_version), _Resources)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        for resource in served.resources or ():
            if resource.kind == kind and "/" not in resource.name:
                return api_version, resource
        return None

    async def _in_group(self, api_version: str, kind: str) -> Location | None:
        """A reference keeps the version that it was written with, which an upgrade may have retired."""
        try:
            group = await self._client.get(f"/apis/{segment(api_version.rpartition('/')[0])}", _Group)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        for version in group.versions:
            if location := await self._in_version(version.group_version, kind):
                return location
        return None
