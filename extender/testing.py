"""For a plugin's own tests: are its cached answers the ones that it would give afresh?"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from extender.cache.rule_result import PASSED, RuleResult
from extender.cache.rules import RuleCache
from extender.cluster.cluster import Cluster
from extender.cluster.ledger import Hold
from extender.model.kinds import KINDS, POD, KubeObject
from extender.model.pod import Pod
from extender.model.pod_group import PodGroup
from extender.model.rule_config import PluginConfig
from extender.predicates.base import Predicate
from extender.rules.base import NOT_CHECKED, RuleError
from extender.rules.plugin import PluginRule

__all__ = ["check_plugin", "check_plugin_async"]

Manifest = Mapping[str, Any]
Refusals = dict[str, dict[str, str]]
"""By pod name and then by node name, the reason. A node that passes is left out."""

_ADVICE = (
    "A cached answer may depend only on the fragment and on that node's NodeView. Put all that is read of "
    "the pod into the fragment, and set `depends_on_pods = True` if the pods on the node matter."
)


def check_plugin(
    plugin: type[Predicate[Any]],
    *,
    nodes: Sequence[Manifest],
    pods: Sequence[Manifest],
    changes: Iterable[Manifest] = (),
    settings: Mapping[str, Any] | None = None,
) -> Refusals:
    """Asks about every pod on every node, at the start and after each change. Returns the last answers.

    A change is an object to add or replace, or a watch event: {"type": "DELETED", "object": ...}.
    Raises AssertionError if a cached verdict differs from a fresh one, or if the plugin fails.
    """
    return asyncio.run(check_plugin_async(plugin, nodes=nodes, pods=pods, changes=changes, settings=settings))


async def check_plugin_async(
    plugin: type[Predicate[Any]],
    *,
    nodes: Sequence[Manifest],
    pods: Sequence[Manifest],
    changes: Iterable[Manifest] = (),
    settings: Mapping[str, Any] | None = None,
) -> Refusals:
    """`check_plugin`, for a test that already runs in an event loop."""
    if not nodes or not pods:
        raise ValueError("there is nothing to check without at least one node and one pod")
    comparison = _Comparison(PluginRule(PluginConfig(plugin.__name__, dict(settings or {})), plugin))
    asking = [POD.decode(msgspec.json.encode(pod)) for pod in pods]
    for node in nodes:
        comparison.apply({"kind": "Node", **node})
    refusals = await comparison.compare(asking, "at the start")
    for index, change in enumerate(changes):
        refusals = await comparison.compare(asking, f"after changes[{index}] ({comparison.apply(change)})")
    return refusals


class _Comparison:
    def __init__(self, rule: PluginRule) -> None:
        self._rule = rule
        self._cluster = Cluster()
        # Time stands still, so that nothing expires and hides a stale answer.
        self._rules = RuleCache(self._cluster, 1 << 20, lambda: 0.0)

    def apply(self, change: Manifest) -> str:
        """Returns what happened, in words."""
        deleted, manifest = change.get("type") == "DELETED", change.get("object", change)
        kind = manifest.get("kind")
        if kind not in KINDS:
            raise ValueError(f"the `kind` of a change must be one of {', '.join(KINDS)}, not {kind!r}")
        obj: KubeObject = KINDS[kind].decode(msgspec.json.encode(manifest))
        assert not isinstance(obj, PodGroup)
        if not isinstance(obj, Pod):
            (self._cluster.remove if deleted else self._cluster.put)(obj)
        elif deleted or obj.is_finished:
            self._cluster.ledger.release(obj.uid)
        elif obj.spec.node_name:
            self._cluster.ledger.hold(obj, obj.spec.node_name, Hold.BOUND)
        return f"{kind} {obj.metadata.name} {'deleted' if deleted else 'added or changed'}"

    async def compare(self, pods: Sequence[Pod], when: str) -> Refusals:
        return {pod.metadata.name: await self._compare(pod, when) for pod in pods}

    async def _compare(self, pod: Pod, when: str) -> dict[str, str]:
        subject = f"{self._rule.name}, {when}, for the pod {pod.metadata.name!r}"
        fragment = self._rule.fragment_of(pod, self._cluster)
        if fragment is None:
            return {}
        cached = await self._refusals(self._rules.cached(self._rule, fragment, pod.uid), pod, subject)
        fresh = await self._refusals(self._rules.private(self._rule, fragment), pod, subject)
        if differing := sorted(cached.keys() ^ fresh.keys()):
            node = differing[0]
            old, new = (f"refused: {each[node]}" if node in each else "passes" for each in (cached, fresh))
            raise AssertionError(
                f"{subject} on the node {node!r}: the cached answer is {old!r} "
                f"but a fresh one is {new!r}. {_ADVICE}"
            )
        return fresh

    async def _refusals(self, result: RuleResult, pod: Pod, subject: str) -> dict[str, str]:
        nodes = self._cluster.nodes
        rows = np.flatnonzero(nodes.alive)
        try:
            await result.fill(pod, rows)
        except RuleError as error:
            raise AssertionError(f"{subject}, gave no answer: {error}") from error
        refusals = {
            node: result.reason(code).removesuffix(f" ({self._rule.name})")
            for node, code in zip(nodes.names_of(rows), result.codes[rows].tolist(), strict=True)
            if code != PASSED
        }
        if self._rule.totals.errors:
            failed = [node for node, reason in refusals.items() if reason == NOT_CHECKED]
            raise AssertionError(f"{subject}, failed on the nodes {failed[:5]}. The log has the error.")
        return refusals
