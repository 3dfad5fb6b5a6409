"""Reads kubeconfig files as kubectl does.

kubernetes_asyncio unpacks tokens and certificates, and refreshes OIDC tokens. The rest is here, since it
differs from kubectl in how it merges files and runs exec plugins, and does not impersonate.
"""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from extender.kube.exec_plugin import ExecPlugin
from extender.model.files import read_file

Headers = tuple[tuple[str, str], ...]

_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# With any of these, an exec plugin is not run.
_OWN_CREDENTIALS = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


class Kubeconfig:
    """One context of some files, as they were when it was made. The first file to set a name wins."""

    def __init__(self, paths: list[Path], context: str | None) -> None:
        self._files = {path: yaml.safe_load(read_file(path)) or {} for path in paths if path.exists()}
        current = (file.get("current-context") for file in self._files.values())
        self.context: str | None = context or next(filter(None, current), None)
        contexts = self._section("context")
        if self.context and self.context not in contexts:
            known = ", ".join(sorted(contexts)) or "none"
            raise ValueError(f"no context is named {self.context!r}; there are: {known}")
        chosen = contexts.get(self.context or "", {})
        self.namespace = str(chosen.get("namespace", "default"))
        self._cluster = self._section("cluster").get(chosen.get("cluster", ""))
        self._user = self._section("user").get(chosen.get("user", ""), {})
        self._plugin = ExecPlugin()

    async def load(self, into: Configuration) -> Headers:
        """Fills in the server and the credentials. Returns the headers that impersonate, if any."""
        if self._cluster is None:
            raise ValueError("the context's cluster is not defined" if self.context else "no context is set")
        user = dict(self._user)
        if (plugin := user.pop("exec", None)) and user.keys().isdisjoint(_OWN_CREDENTIALS):
            user |= await self._plugin.credentials(plugin, self._cluster)
        if "tokenFile" in user:  # It may be newer than a token that is written out.
            user.pop("token", None)
        config = {
            "clusters": [{"name": "chosen", "cluster": self._cluster}],
            "users": [{"name": "chosen", "user": user}],
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        }
        await KubeConfigLoader(config, "chosen").load_and_set(into)
        return _impersonation(user)

    def _section(self, kind: str) -> dict[str, dict[str, Any]]:
        return {
            each["name"]: _resolved(each.get(kind) or {}, path.absolute().parent)
            for path, file in reversed(self._files.items())
            for each in file.get(f"{kind}s") or ()
        }


def _resolved(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Without empty values, and with paths taken from the folder of the file that has them."""
    entry = {key: str(folder / value) if key in _PATHS else value for key, value in entry.items() if value}
    if os.sep in (command := entry.get("exec", {}).get("command", "")):
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry


def _impersonation(user: dict[str, Any]) -> Headers:
    extra = user.get("as-user-extra", {})
    lists = {"Group": user.get("as-groups", [])} | {
        f"Extra-{quote(key, safe='')}": extra[key] for key in extra
    }
    if not all(isinstance(each, list) for each in lists.values()):
        raise ValueError("`as-groups` and the values of `as-user-extra` must be lists")
    lists |= {name: [user[key]] for name, key in (("User", "as"), ("Uid", "as-uid")) if key in user}
    headers = tuple((f"Impersonate-{name}", str(value)) for name, values in lists.items() for value in values)
    if headers and "as" not in user:
        raise ValueError("`as-groups`, `as-uid` and `as-user-extra` need `as`")
    return headers
