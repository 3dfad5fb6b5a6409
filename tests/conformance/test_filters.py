"""The engine's cached answers against the real scheduler's, while the cluster changes."""

import numpy as np
import pytest

from extender.predicates import PREDICATES
from extender.predicates.gang_topology import GangTopology
from extender.predicates.node_affinity import AddedAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.term_limits import TermLimits
from extender.predicates.volume_limits import NodeVolumeLimits
from extender.predicates.volume_restrictions import VolumeRestrictions
from tests.conformance import volumes
from tests.conformance.history import Asked, History, mismatches
from tests.conformance.shrink import describe_mismatch
from tests.driver import World
from tests.reference import Change, Generator

# A real scheduler never sees a pod that has `nodeName`, so that predicate is held to the reference.
# AddedAffinity needs a profile: see test_profiles.py.
# Two of the volume filters need other clusters: see test_storage.py.
# The scheduler has no limits on terms: see test_cost.py. Nor has it gangs: see test_gang_topology.py.
HELD_ELSEWHERE = (NodeName, AddedAffinity, NodeVolumeLimits, VolumeRestrictions, TermLimits, GangTopology)
REACHABLE = [predicate for predicate in PREDICATES if predicate not in HELD_ELSEWHERE]


def test_engine_agrees_with_the_scheduler(histories, oracle):
    for history in histories:
        world = World()
        wrong = mismatches(history, world)
        assert not wrong, describe_mismatch(history, wrong[0], World, oracle)
        assert world.stats.hits > 0


def test_engine_agrees_with_the_reference_on_pods_that_name_a_node():
    assert not mismatches(_history_with_node_names(), World())


@pytest.mark.parametrize("predicate", REACHABLE)
@pytest.mark.parametrize("code", [0, 1], ids=["passes-all", "refuses-all"])
def test_a_broken_predicate_is_caught(predicate, code, histories, volume_histories, monkeypatch):
    _answer_always(code, predicate, monkeypatch)

    assert any(mismatches(history, World()) for history in histories) or any(
        each.wrong_nodes for history in volume_histories for each in volumes.compare(history, World())
    )


@pytest.mark.parametrize("code", [0, 1], ids=["passes-all", "refuses-all"])
def test_a_broken_node_name_predicate_is_caught(code, monkeypatch):
    _answer_always(code, NodeName, monkeypatch)

    assert mismatches(_history_with_node_names(), World())


def test_a_cache_that_misses_changes_is_caught(histories, monkeypatch):
    for predicate in PREDICATES:
        monkeypatch.setattr(predicate, "catch_up", lambda _: [])

    assert any(mismatches(history, World()) for history in histories)


def _answer_always(code, predicate, monkeypatch):
    def evaluate(self, rows):
        return np.full_like(real(self, rows), code)

    real = predicate.evaluate
    monkeypatch.setattr(predicate, "evaluate", evaluate)


def _history_with_node_names() -> History:
    generator = Generator(0)
    history: History = [Change("put", obj) for obj in generator.objects]
    for _ in range(100):
        pod = generator.pod(node_name_chance=0.8)
        answer = {node: tuple(sorted(why)) for node, why in generator.reasons(pod).items()}
        history += [Asked(pod, answer), generator.change()]
    return history
