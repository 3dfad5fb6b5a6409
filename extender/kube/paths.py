"""API paths, built so that no name can reach another object or subresource."""

from urllib.parse import quote

from extender.model.api_server import ApiError


def segment(name: str) -> str:
    # Quoting is not enough for these: the server decodes a path before it splits it.
    if name in ("", ".", "..") or "/" in name:
        raise ApiError(404, f"nothing can be named {name!r}")
    return quote(name, safe="")


def group_root(api_version: str) -> str:
    group, slash, version = api_version.partition("/")
    return f"/apis/{segment(group)}/{segment(version)}" if slash else f"/api/{segment(api_version)}"


def object_path(api_version: str, plural: str, namespace: str | None, name: str) -> str:
    scope = "" if namespace is None else f"/namespaces/{segment(namespace)}"
    return f"{group_root(api_version)}{scope}/{segment(plural)}/{segment(name)}"
