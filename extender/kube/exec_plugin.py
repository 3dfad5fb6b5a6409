"""Runs the command that a kubeconfig names to get credentials, in client-go's ExecCredential protocol."""

import asyncio
import base64
import os
import time
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from extender.model.files import read_file
from extender.model.meta import Part

TIMEOUT_SECONDS = 60.0
# Credentials are looked at once a minute, and must not expire in between.
_RENEW_EARLY_SECONDS = 120.0
_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)


class _Variable(Part, frozen=True):
    name: str
    value: str


class _Command(Part, frozen=True):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str = ""
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False


class _Status(Part, frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(Part, frozen=True):
    api_version: str
    status: _Status


class ExecPlugin:
    """Keeps what the command gave until that is about to expire."""

    def __init__(self) -> None:
        self._status = _Status()
        self._renew_at = 0.0

    async def credentials(self, config: dict[str, Any], cluster: dict[str, Any]) -> dict[str, str]:
        """As the fields of a kubeconfig's user. Raises ValueError."""
        if time.time() >= self._renew_at:
            self._status = await _run(msgspec.convert(config, _Command), cluster)
            expiry = self._status.expiration_timestamp
            self._renew_at = expiry.timestamp() - _RENEW_EARLY_SECONDS if expiry else float("inf")
        fields = {
            "token": self._status.token,
            "client-certificate-data": _base64(self._status.client_certificate_data.encode()),
            "client-key-data": _base64(self._status.client_key_data.encode()),
        }
        return {key: value for key, value in fields.items() if value}


async def _run(plugin: _Command, cluster: dict[str, Any]) -> _Status:
    subject = f"the exec plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError(f"{subject} needs a terminal, and standard input is none")
    spec = {"interactive": interactive} | ({"cluster": _info(cluster)} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {each.name: each.value for each in plugin.env or ()}
    env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    try:
        # Its standard error is ours, so that the user sees a login prompt.
        process = await asyncio.create_subprocess_exec(
            plugin.command, *plugin.args or (), stdin=None if interactive else DEVNULL, stdout=PIPE, env=env
        )
    except OSError as error:
        raise ValueError(
            f"{subject} cannot be run: {error.strerror}. {plugin.install_hint}".strip()
        ) from None
    try:
        async with asyncio.timeout(None if interactive else TIMEOUT_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise ValueError(f"{subject} gave no answer in {TIMEOUT_SECONDS:.0f} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            # The wait includes its pipe, which a child of the plugin may keep open.
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 1)
    if process.returncode:
        raise ValueError(f"{subject} exited with {process.returncode}")
    try:
        answer = msgspec.json.decode(output, type=_ExecCredential)
    except msgspec.DecodeError as error:
        raise ValueError(f"{subject} printed no ExecCredential: {error}") from None
    if answer.api_version != plugin.api_version:
        raise ValueError(f"{subject} answered in {answer.api_version!r}, not {plugin.api_version!r}")
    if not (answer.status.token or (answer.status.client_certificate_data and answer.status.client_key_data)):
        raise ValueError(f"{subject} gave neither a token nor a certificate with its key")
    return answer.status


def _info(cluster: dict[str, Any]) -> dict[str, Any]:
    info = {key: cluster[key] for key in _CLUSTER_FIELDS if key in cluster}
    if "certificate-authority" in cluster:
        info.setdefault("certificate-authority-data", _base64(read_file(cluster["certificate-authority"])))
    for each in cluster.get("extensions", ()):
        if each["name"] == "client.authentication.k8s.io/exec":
            info["config"] = each["extension"]
    return info


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
