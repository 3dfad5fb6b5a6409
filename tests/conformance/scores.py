"""Each plugin's scores, read from the real scheduler's log, beside those of the engine."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import yaml

from devkit import wait_for
from extender.model.config import DEFAULT_CONFIG, ScoringConfig, Weights
from tests.conformance.history import PODS_PER_BATCH, make_changes
from tests.conformance.mirror import creatable
from tests.conformance.oracle import Oracle
from tests.conformance.rig import SENTINEL_NODE, scheduler_name
from tests.conformance.scripted_extender import CANDIDATES
from tests.driver import World, decode
from tests.reference import Change
from tests.reference.generator import key_of
from tests.reference.matching import name_of
from tests.reference.random_profiles import SELECTING
from tests.reference.random_scoring import ScoringGenerator

WEIGHTS: dict[str, int] = msgspec.to_builtins(Weights())
LOG_LINE = re.compile(
    r'"Plugin scored node for pod".* pod="\S+/(\S+)" plugin="(\S+)" node="(\S+)" score=(\d+)'
)


class Scored(NamedTuple):
    pod: dict
    nodes: list[str]
    scores: dict[str, dict[str, int]]
    """Weighted, by plugin and node. A plugin that skipped the pod is absent."""


class Comparison(NamedTuple):
    """One plugin's weighted scores for one pod, by node."""

    plugin: str
    pod: dict
    theirs: dict[str, int]
    ours: dict[str, int]

    @property
    def ranks_nodes(self) -> bool:
        return len(set(self.theirs.values())) > 1

    def describe(self) -> str:
        scores = {self.plugin: {"engine": self.ours, "kube-scheduler": self.theirs}}
        return yaml.safe_dump_all([creatable(self.pod), scores], default_flow_style=None, width=110)


ScoreHistory = list[Change | Scored]


def record(oracle: Oracle, generator: ScoringGenerator, pod_count: int, strategy: str = "") -> ScoreHistory:
    """Without a strategy, each pod names its own profile."""
    history = load(oracle, generator.objects)
    for done in range(0, pod_count, PODS_PER_BATCH):
        count = min(PODS_PER_BATCH, pod_count - done)
        history += score(oracle, [(generator.pod(), generator.candidates()) for _ in range(count)], strategy)
        history += make_changes(oracle, generator)
    return history


def load(oracle: Oracle, objects: list[dict]) -> ScoreHistory:
    # ImageLocality divides by the number of nodes, and the sentinel is one.
    return [Change("put", obj) for obj in (SENTINEL_NODE, *SELECTING, *oracle.mirror.load(objects))]


def score(oracle: Oracle, probes: list[tuple[dict, list[str]]], strategy: str) -> ScoreHistory:
    """Each pod lands on the first of its nodes, and stays there until the last pod has been scored."""
    api = oracle.api
    _refresh_image_counts(oracle)
    oracle.prober.catch_up()
    with oracle.prober.scheduler.log_path.open() as log:
        log.seek(0, 2)
        # One by one, since the scheduler takes them in the order of their creation.
        stored = [api.create(_probe(pod, nodes, strategy)) for pod, nodes in probes]
        wait_for(lambda: not api.list("Pod", fields="spec.nodeName="), what="the probes to be bound")
        logged = defaultdict(lambda: defaultdict(dict))
        for pod_name, plugin, node, value in LOG_LINE.findall(log.read()):
            logged[pod_name][plugin][node] = int(value)
    bound = api.parallel(lambda key: api.delete(key[0], key[2], key[1]), map(key_of, stored))
    history: ScoreHistory = []
    for pod, (_, nodes), deleted in zip(stored, probes, bound, strict=True):
        scores = dict(logged[name_of(pod)])
        assert {"TaintToleration"} <= scores.keys() <= WEIGHTS.keys(), f"unexpected log: {scores}"
        assert deleted["spec"]["nodeName"] == nodes[0]
        history += [Scored(pod, nodes, scores), Change("put", pod | {"spec": deleted["spec"]})]
    return [*history, *(Change("remove", pod) for pod in bound)]


def world_for(strategy: str) -> World:
    """One that has no profiles, and takes the strategy from its own config."""
    return World(config=msgspec.structs.replace(DEFAULT_CONFIG, scoring=ScoringConfig(strategy)))


def compare(history: ScoreHistory, world: World) -> Iterator[Comparison]:
    for step in history:
        if isinstance(step, Change):
            getattr(world, step.action)(step.obj)
            continue
        rows, silent = world.engine.cluster.nodes.rows(step.nodes), dict.fromkeys(step.nodes, 0)
        ours = {
            plugin: dict(zip(step.nodes, np.broadcast_to(weight * values, len(rows)).tolist(), strict=True))
            for plugin, weight, values in world.engine.cache.scores.parts(
                decode(step.pod), rows, bypass=False
            )
        }
        for plugin in WEIGHTS:
            yield Comparison(plugin, step.pod, step.scores.get(plugin, silent), ours.get(plugin, silent))


def _probe(pod: dict, nodes: list[str], strategy: str) -> dict:
    metadata = pod["metadata"] | {"annotations": {CANDIDATES: ",".join(nodes)}}
    spec = pod["spec"] | ({"schedulerName": scheduler_name(strategy)} if strategy else {})
    return creatable(pod | {"metadata": metadata, "spec": spec})


def _refresh_image_counts(oracle: Oracle) -> None:
    """For each node, the scheduler recounts how widespread its images are only when that node changes."""
    for node in oracle.api.list("Node"):
        touched = {"metadata": {"annotations": {"touched": node["metadata"]["resourceVersion"]}}}
        oracle.api.patch("Node", name_of(node), touched)
