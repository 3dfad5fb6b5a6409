"""Each scorer against the scores that the real scheduler logs."""

import numpy as np
import pytest

from devkit import builders as b
from extender.model.config import ScoringConfig
from extender.scoring import scoring_profile, weighted_scorers
from tests.conformance import scores
from tests.conformance.rig import STRATEGIES
from tests.reference.random_scoring import CONTROLLERS, OWNER_LABEL, ScoringGenerator

STRATEGY_OF = {
    scorer: each
    for each in STRATEGIES
    for scorer in weighted_scorers(scoring_profile(None, ScoringConfig(each)))
}
REPLICA_SET = CONTROLLERS[0]
SELECTED = {OWNER_LABEL: REPLICA_SET["metadata"]["name"]}


@pytest.fixture(scope="module")
def recorded(oracle) -> dict[str, list[scores.ScoreHistory]]:
    seeds = dict(zip(STRATEGIES, [(0, 2), (1, 3)], strict=True))
    return {
        strategy: [scores.record(oracle, ScoringGenerator(seed), 60, strategy) for seed in seeds[strategy]]
        for strategy in STRATEGIES
    }


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_score_equals_the_schedulers(recorded, strategy):
    comparisons = [
        each for history in recorded[strategy] for each in scores.compare(history, scores.world_for(strategy))
    ]

    for each in comparisons:
        assert each.ours == each.theirs, each.describe()
    assert {each.plugin for each in comparisons if each.ranks_nodes} == scores.WEIGHTS.keys()


@pytest.mark.parametrize("scorer", STRATEGY_OF)
def test_a_scorer_that_is_one_point_off_is_caught(recorded, scorer, monkeypatch):
    def score(self, rows):
        # Only between the extremes, which any normalisation gets right.
        exact = real(self, rows)
        return exact + np.logical_and(exact > 0, exact < 100)

    real, strategy = scorer.score, STRATEGY_OF[scorer]
    monkeypatch.setattr(scorer, "score", score)

    comparisons = [
        each for history in recorded[strategy] for each in scores.compare(history, scores.world_for(strategy))
    ]

    assert {each.plugin for each in comparisons if each.ours != each.theirs} == {scorer.name}


def test_without_a_profile_default_spreading_covers_a_jobs_pods_unlike_the_schedulers(oracle):
    job = b.indexed_job("batch", 2)

    spread = _default_spread(oracle, b.pod("first", owner=job, node="n0"), b.pod("second", owner=job))

    assert not spread.ranks_nodes
    assert spread.ours["n0"] < spread.ours["n1"]


def test_default_spreading_counts_a_pod_that_only_shares_the_labels(oracle):
    stranger = b.pod("stranger", labels=SELECTED, node="n0")

    spread = _default_spread(oracle, stranger, b.pod("replica", labels=SELECTED, owner=REPLICA_SET))

    assert spread.ours["n0"] < spread.ours["n1"]
    assert spread.ours == spread.theirs


def test_default_spreading_tells_an_empty_zone_from_none_unlike_the_schedulers(oracle):
    first = b.pod("first", labels=SELECTED, owner=REPLICA_SET, node="n0")

    spread = _default_spread(oracle, first, b.pod("second", labels=SELECTED, owner=REPLICA_SET), (None, ""))

    assert spread.ours["n1"] - spread.ours["n0"] > spread.theirs["n1"] - spread.theirs["n0"]


def _default_spread(oracle, running, pending, zones=("z0", "z1")) -> scores.Comparison:
    history = scores.load(oracle, [b.node("n0", zone=zones[0]), b.node("n1", zone=zones[1]), running])
    history += scores.score(oracle, [(pending, ["n0", "n1"])], STRATEGIES[0])
    return next(
        each
        for each in scores.compare(history, scores.world_for(STRATEGIES[0]))
        if each.plugin == "PodTopologySpread"
    )
