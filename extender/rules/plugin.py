"""Predicates from other Python packages."""

import asyncio
import inspect
import logging
from collections.abc import Coroutine, Hashable, Sequence
from contextvars import ContextVar
from importlib.metadata import entry_points
from typing import Any

import msgspec

from extender.cluster.arrays import Rows
from extender.cluster.cluster import Cluster
from extender.cluster.trial import Trial
from extender.model.errors import BadInput
from extender.model.pod import Pod
from extender.model.rule_config import PluginConfig
from extender.predicates.base import Predicate
from extender.predicates.forms import AsyncPredicate, NodePredicate
from extender.rules.base import NOT_CHECKED, PASSES, Rule, RuleError
from extender.rules.worker import Worker

log = logging.getLogger(__name__)

GROUP = "eqclass.predicates"
_UNREADABLE_POD = "<the plugin failed on this pod>"
_ABOVE_EVERY_PRIORITY = 2**31
# A plugin, or a library under it, may call sys.exit.
_FAULTS = (Exception, SystemExit)
_in_plugin = ContextVar("in_plugin", default=False)


def load_plugin(name: str) -> type[Predicate[Any]]:
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        others = ", ".join(sorted(installed.names)) or "none"
        raise BadInput(f"no package has the entry point {name!r} in {GROUP}; installed: {others}")
    try:
        plugin: type[Predicate[Any]] = installed[name].load()
    except _FAULTS as error:
        raise BadInput(f"the plugin cannot be imported: {error!r}") from None
    return plugin


class PluginRule(Rule):
    errors_may_pass = True

    def __init__(self, config: PluginConfig, plugin: type[Predicate[Any]]) -> None:
        super().__init__(config)
        if not (isinstance(plugin, type) and issubclass(plugin, Predicate)):
            raise BadInput("the plugin is not a subclass of extender.plugin.Predicate")
        if inspect.isabstract(plugin):
            raise BadInput(f"the plugin does not define {', '.join(sorted(plugin.__abstractmethods__))}")
        # A subclass, so that a config that is refused later leaves the running one's settings alone.
        self._plugin: type[Predicate[Any]] = type(plugin.__name__, (plugin,), {"name": config.name})
        try:
            self._plugin.configure(config.settings)
        except _FAULTS as error:
            raise BadInput(f"the plugin refuses its settings: {error}") from None
        self.depends_on_pods = self.counts_assumed_pods = self._plugin.depends_on_pods
        self._worker = Worker(config.name)
        self._warned = False

    def fragment_of(self, pod: Pod, cluster: Cluster) -> Hashable | None:
        try:
            fragment: Hashable | None = self._plugin.fragment_of(pod, cluster)
            # The class needs both of these to work.
            hash(fragment)
            msgspec.json.encode(fragment, order="deterministic")
        except _FAULTS as error:
            self.totals.errors += 1
            level, self._warned = logging.DEBUG if self._warned else logging.WARNING, True
            log.log(
                level,
                "%s failed on the pod %r, which now fits nowhere: %.300r",
                self.name,
                pod.full_name,
                error,
            )
            return _UNREADABLE_POD
        return fragment

    async def ask(self, fragment: Hashable, pod: Pod, rows: Rows, cluster: Cluster) -> Sequence[str]:
        if fragment == _UNREADABLE_POD:
            return [NOT_CHECKED] * len(rows)
        if self.depends_on_pods and (reserved := cluster.ledger.reservations_below(_ABOVE_EVERY_PRIORITY)):
            # Hides reservations: they differ by the asking pod's priority, and outdate no answer.
            cluster = trial = Trial(cluster)
            trial.count(reserved, -1)
        try:
            return await self._ask(self._plugin(fragment, cluster), rows)
        except _FAULTS as error:
            raise RuleError(f"{error!r:.300}") from error

    async def _ask(self, predicate: Predicate[Any], rows: Rows) -> Sequence[str]:
        nodes = predicate.nodes.views(rows)
        if isinstance(predicate, NodePredicate):
            return await self._worker.check_each(lambda node: _reason(predicate.check(node)), nodes)
        if isinstance(predicate, AsyncPredicate):
            asyncio.get_running_loop().set_task_factory(_new_task)
            token = _in_plugin.set(True)
            try:
                refused = await predicate.check(nodes)
            finally:
                _in_plugin.reset(token)
            return [_reason(refused.get(node.name)) for node in nodes]
        codes = zip(nodes, predicate.evaluate(rows).tolist(), strict=True)
        return [_reason(", ".join(predicate.reasons(code))) if code else PASSES for _, code in codes]


def _new_task(loop: asyncio.AbstractEventLoop, work: Any, /, **options: Any) -> asyncio.Task[Any]:
    """An exit in a task that a plugin starts, as `gather` does, would stop the loop before we saw it."""
    return asyncio.Task(_without_exit(work) if _in_plugin.get() else work, loop=loop, **options)


async def _without_exit(work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except SystemExit as error:
        raise RuntimeError(repr(error)) from error


def _reason(answer: object) -> str:
    """Strict, since a plugin that returns False or "" means no."""
    if answer is None:
        return PASSES
    if not isinstance(answer, str) or not answer:
        raise TypeError(f"expected a reason or None, not {answer!r}")
    return answer
