"""The state that all decisions share. One event loop owns it."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from extender.cache.cache import Cache
from extender.cache.opt_out import OptOuts
from extender.checks.policy import CheckPolicy
from extender.cluster.arrays import Rows, highest
from extender.cluster.cluster import Cluster
from extender.model.api_server import ClusterApi
from extender.model.background import Tasks, WarnOnce
from extender.model.config import Config
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.rules.base import Rule
from extender.rules.build import build_rules
from extender.scheduling.pods import Pods
from extender.scheduling.settings import Settings


@dataclass(slots=True)
class Totals:
    steered: int = 0
    refusals: int = 0
    wakes: int = 0
    preemption_vetoes: int = 0
    evictions: int = 0
    unknown_spec_fields: int = 0


class Context:
    def __init__(self, api: ClusterApi, settings: Settings, clock: Callable[[], float]) -> None:
        self.api = api
        self.settings = settings
        self.clock = clock
        self.last_call_at = clock()
        self.totals = Totals()
        self.tasks = Tasks()
        self.warn_once = WarnOnce()
        self.cluster = Cluster(settings.scheduler)
        self.nodes = self.cluster.nodes
        self.ledger = self.cluster.ledger
        self.opt_outs = OptOuts(api, self.tasks, clock)
        self.cache = Cache(self.cluster, self.opt_outs, settings.config, settings.audit_fraction, clock)
        self.cache.configure(settings.config, build_rules(settings.config))
        self.classes, self.scores, self.book = self.cache.classes, self.cache.scores, self.cache.rules
        self.pods = Pods(
            self.cluster, self.cache, settings.scheduler_names, CheckPolicy(settings.config.checks)
        )

    @property
    def synced(self) -> bool:
        return self.cluster.synced

    def configure(self, config: Config, rules: tuple[Rule, ...], checks: CheckPolicy) -> list[Rule]:
        """Returns the rules that are no longer in force."""
        self.settings = replace(self.settings, config=config)
        self.pods.roster.policy = checks
        self.pods.review()
        retired = self.cache.configure(config, rules)
        self.scores = self.cache.scores
        return retired

    def require_sync(self) -> None:
        if not self.synced:
            raise Unavailable("eqclass is not synced with the cluster")

    async def receive(self, pod: Pod) -> bool:
        """The start of every verb that carries a pod. Returns whether the pod bypasses the cache."""
        self.require_sync()
        self.last_call_at = self.clock()
        for name, _ in pod.unknown_fields:
            self.totals.unknown_spec_fields += 1
            message = (
                "pods have the spec field %.64r, which eqclass does not know: it is hashed but not evaluated"
            )
            self.warn_once(("field", name[:64]), message, name)
        bypass = await self.opt_outs.resolve(pod.metadata)
        self.require_sync()
        return bypass

    def best_of(self, pod: Pod, rows: Rows, *, bypass: bool) -> int:
        """The row with the highest score. Ties are broken at random, as upstream."""
        if len(rows) > 1:
            totals = self.scores.totals(pod, rows, bypass=bypass)
            rows = rows[totals == highest(totals)]
        return rows.item(random.randrange(len(rows)))
