"""Prometheus metrics. Counts are read when scraped, so the hot path pays only for its latency."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from extender.scheduling.engine import Engine
from extender.server.gang_metrics import GangMetrics

# By field of Stats.
GAUGES = {
    "synced": "1 while the cluster's state is complete.",
    "generation": "Rises with every invalidation.",
    "classes": "Classes in the cache.",
    "nodes": "Nodes known.",
    "bound_pods": "Unfinished pods that have a node.",
    "pending_pods": "Pods that wait for a node.",
    "assumed_pods": "Pods placed whose binding has not been seen yet.",
    "reserved_pods": "Pods for which a node is being held.",
    "refused_pods": "Pods refused that wait to be woken.",
}
COUNTERS = {
    "hits": "Pods answered from their class's cached result.",
    "misses": "Pods whose class had no usable result.",
    "bypasses": "Pods evaluated afresh because they opted out.",
    "evicted_classes": "Classes dropped to keep the cache within its size.",
    "audits": "Cached answers compared with fresh ones.",
    "audit_mismatches": "Audits in which the two differed.",
    "batch_bound": "Pods bound in a batch.",
    "steered": "Times a pod was sent to a node that the scheduler had not offered.",
    "refusals": "Times a pod was refused every offered node.",
    "wakes": "Times a refused pod was woken.",
    "preemption_vetoes": "Preemptions stopped as needless.",
    "evictions": "Pods evicted by eqclass.",
    "unknown_spec_fields": "Sightings of pod spec fields that this version does not know.",
    "invalid_opt_outs": "Sightings of an opt-out annotation that is neither true nor false.",
}
# By field of RuleTotals.
RULE_COUNTERS = {
    "calls": "Times a rule, plugin or delegate was asked.",
    "nodes": "Nodes that it was asked about.",
    "refusals": "Nodes that it refused.",
    "errors": "Calls, nodes and pods on which it failed.",
}
LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)


@dataclass(slots=True)
class Reloads:
    ok: int = 0
    error: int = 0
    last_worked: bool = True


class Metrics(Collector):
    def __init__(self, engine: Engine, api_requests: Mapping[tuple[str, int], int], reloads: Reloads) -> None:
        self._reloads = reloads
        self._engine = engine
        self._api_requests = api_requests
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self.registry.register(GangMetrics(engine))
        ProcessCollector(registry=self.registry)
        self.verb_seconds = Histogram(
            "eqclass_verb_duration_seconds",
            "Time to answer the scheduler.",
            ["verb"],
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )

    def render(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        stats = self._engine.stats()
        for name, meaning in GAUGES.items():
            yield GaugeMetricFamily(f"eqclass_{name}", meaning, getattr(stats, name))
        for name, meaning in COUNTERS.items():
            yield CounterMetricFamily(f"eqclass_{name}", meaning, getattr(stats, name))
        yield CounterMetricFamily(
            "eqclass_rows_evaluated",
            "Nodes evaluated again by a built-in predicate, to keep a cached result current.",
            self._engine.cluster.rows_evaluated,
        )
        yield GaugeMetricFamily(
            "eqclass_watch_age_seconds",
            "Time since every watch was last known to be current.",
            self._engine.watch_age_seconds,
        )
        yield GaugeMetricFamily(
            "eqclass_leading",
            "1 while this replica may reserve nodes and write to pods.",
            self._engine.pods.leading,
        )
        skipped = CounterMetricFamily(
            "eqclass_batch_skipped", "Pods that the scheduler asked about one at a time.", labels=["reason"]
        )
        for reason, count in sorted(self._engine.batch.skipped.items()):
            skipped.add_metric([reason], count)
        yield skipped
        for name, meaning in RULE_COUNTERS.items():
            family = CounterMetricFamily(f"eqclass_rule_{name}", meaning, labels=["rule"])
            for rule, totals in self._engine.rule_totals().items():
                family.add_metric([rule], getattr(totals, name))
            yield family
        requests = CounterMetricFamily(
            "eqclass_api_requests",
            "Requests to the API server. Code 0: no answer.",
            labels=["method", "code"],
        )
        for (method, code), count in sorted(self._api_requests.items()):
            requests.add_metric([method, str(code)], count)
        yield requests
        reloads = CounterMetricFamily("eqclass_config_reloads", "Reloads of the config.", labels=["result"])
        reloads.add_metric(["ok"], self._reloads.ok)
        reloads.add_metric(["error"], self._reloads.error)
        yield reloads
        yield GaugeMetricFamily(
            "eqclass_config_last_reload_successful",
            "0 while the config file is refused and an older one is in force.",
            self._reloads.last_worked,
        )
