"""Another extender's filter, called as kube-scheduler would call it."""

import io
from collections.abc import Hashable, Sequence
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from extender.cluster.arrays import Rows
from extender.cluster.cluster import Cluster
from extender.model.errors import BadInput
from extender.model.pod import Pod
from extender.model.rule_config import DelegateConfig, TlsConfig
from extender.model.tls import client_context
from extender.rules.base import PASSES, Rule, RuleError
from extender.rules.inputs import Inputs

_NO_REASON = "node(s) were refused"


class _Name(msgspec.Struct):
    name: str = ""


class _Node(msgspec.Struct):
    metadata: _Name


class _NodeList(msgspec.Struct):
    items: list[_Node] | None = None


class Delegate(Rule):
    def __init__(self, config: DelegateConfig) -> None:
        super().__init__(config)
        self.depends_on_pods = config.depends_on_pods
        self._by_name = config.node_cache_capable
        self._inputs = Inputs(config.pod)
        self._url = _parse_url(config.url)
        if config.tls is not None and self._url.scheme != "https":
            raise BadInput("`tls` needs an https `url`")
        tls = config.tls or TlsConfig()
        if tls.key_file and not tls.cert_file:
            raise BadInput("`tls.keyFile` needs `tls.certFile`")
        self._tls = client_context(tls.ca_file, tls.cert_file, tls.key_file)
        self._server_name = tls.server_name
        self._session: aiohttp.ClientSession | None = None
        self._closed = False

    def fragment_of(self, pod: Pod, cluster: Cluster) -> bytes:
        return self._inputs.of(pod)

    async def ask(self, fragment: Hashable, pod: Pod, rows: Rows, cluster: Cluster) -> Sequence[str]:
        names = cluster.nodes.names_of(rows)
        request: dict[str, Any] = {"Pod": msgspec.Raw(pod.raw), "Nodes": None, "NodeNames": None}
        if self._by_name:
            request["NodeNames"] = names
        else:
            request["Nodes"] = {"metadata": {}, "items": list(map(msgspec.Raw, cluster.nodes.objects(rows)))}
        try:
            return self._reasons(names, await self._post(msgspec.json.encode(request)))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RuleError(f"its answer is not a filter result: {error}") from None

    async def close(self) -> None:
        self._closed = True
        if self._session is not None:
            await self._session.close()

    async def _post(self, body: bytes, *, retry: bool = True) -> bytes:
        if self._closed:
            raise RuleError("it is no longer configured")
        self._session = self._session or aiohttp.ClientSession(headers={"Content-Type": "application/json"})
        try:
            async with self._session.post(
                self._url,
                data=io.BytesIO(body),
                ssl=self._tls,
                server_hostname=self._server_name,
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    raise RuleError(f"it answered with HTTP {response.status}")
                return await response.read()
        except aiohttp.ServerDisconnectedError:
            # It may have closed an idle connection just as we used it. A cacheable filter can be repeated.
            if retry:
                return await self._post(body, retry=False)
            raise RuleError("it closed the connection") from None
        except aiohttp.ClientError as error:
            raise RuleError(f"it cannot be reached: {error}") from None

    def _reasons(self, names: list[str], body: bytes) -> list[str]:
        # Go matches keys in any letter case, and many extenders rely on that.
        fields = {
            key.lower(): value
            for key, value in msgspec.json.decode(body, type=dict[str, msgspec.Raw]).items()
        }

        def field(key: str, shape: Any) -> Any:
            return msgspec.json.decode(fields.get(key, b"null"), type=shape | None)

        if error := field("error", str):
            raise RuleError(f"it answered {error!r:.300}")
        survivors = field("nodenames", list[str]) if self._by_name else None
        if survivors is None:
            survivors = [
                node.metadata.name for node in (field("nodes", _NodeList) or _NodeList()).items or ()
            ]
        passed = set(survivors)
        if strangers := passed.difference(names):
            raise RuleError(f"it passed the node {min(strangers)!r:.300}, which it was not asked about")
        why: dict[str, str] = {}
        for key in ("failednodes", "failedandunresolvablenodes"):
            why |= field(key, dict[str, str]) or {}
        return [PASSES if name in passed else why.get(name) or _NO_REASON for name in names]


def _parse_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput("`url` is not the address of a filter verb, such as http://127.0.0.1:9000/filter")
    return url
