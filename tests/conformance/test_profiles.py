"""Each setting of a scheduler's profile, against the real scheduler running that profile."""

import pytest

from tests.conformance import scores
from tests.conformance.history import record
from tests.conformance.profiles import filter_differences, score_differences
from tests.reference.random_profiles import ProfileGenerator, ProfileScoringGenerator

FILTER_SETTINGS = (
    *("unchecked", "keeps_to_named_nodes", "added_affinity", "default_constraints"),
    *("ignored_resources", "ignored_resource_groups"),
)
SCORE_SETTINGS = (
    *("weights", "strategy", "balanced_resources", "added_affinity", "default_constraints"),
    *("hard_pod_affinity_weight", "ignore_preferred_terms_of_existing_pods"),
)


@pytest.fixture(scope="module")
def filtered(oracle):
    return [record(oracle, ProfileGenerator(seed), 80) for seed in (0, 1)]


@pytest.fixture(scope="module")
def scored(oracle):
    return [scores.record(oracle, ProfileScoringGenerator(seed), 60) for seed in (0, 1)]


def test_the_same_nodes_pass_for_the_same_reasons(filtered):
    for history in filtered:
        assert not (difference := next(filter_differences(history), "")), difference


def test_every_weighted_score_is_the_same(scored):
    for history in scored:
        assert not (difference := next(score_differences(history), "")), difference


@pytest.mark.parametrize("setting", FILTER_SETTINGS)
def test_a_filter_that_ignores_a_setting_is_caught(filtered, setting):
    assert any(any(filter_differences(history, forgotten=setting)) for history in filtered)


@pytest.mark.parametrize("setting", SCORE_SETTINGS)
def test_a_scorer_that_ignores_a_setting_is_caught(scored, setting):
    assert any(any(score_differences(history, forgotten=setting)) for history in scored)
