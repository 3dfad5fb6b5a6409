"""Attach limits, exclusive volumes, free volumes and storage capacity, against the real filters."""

import numpy as np
import pytest

from extender.predicates.volume_limits import NodeVolumeLimits
from extender.predicates.volume_restrictions import VolumeRestrictions
from extender.predicates.volumes import VolumeBinding
from tests.conformance.storage import HELD, record_storage, replay_storage


@pytest.fixture(scope="module")
def storage_histories(oracle):
    return [record_storage(oracle, seed=7, rounds=2)]


def disagreements(histories):
    return (each.describe() for history in histories for each in replay_storage(history) if each.is_wrong)


def test_questions_and_batches_agree_with_the_scheduler_and_no_verb_refuses_more(storage_histories):
    assert not (wrong := next(disagreements(storage_histories), "")), wrong

    answers = [each for history in storage_histories for each in replay_storage(history)]
    seen = {reason for each in answers for why in each.asked.answer.values() for reason in why}
    assert seen == {HELD, *NodeVolumeLimits.messages, *VolumeRestrictions.messages, *VolumeBinding.messages}
    batched = {why for each in answers if each.batched for why in each.live.values()}
    assert batched >= {(), NodeVolumeLimits.messages, VolumeRestrictions.messages[1:]}


@pytest.mark.parametrize("predicate", [NodeVolumeLimits, VolumeRestrictions])
@pytest.mark.parametrize("code", [0, 1], ids=["passes-all", "refuses-all"])
def test_a_broken_predicate_is_caught(predicate, code, storage_histories, monkeypatch):
    real = predicate.evaluate
    monkeypatch.setattr(predicate, "evaluate", lambda self, rows: np.full_like(real(self, rows), code))

    assert any(disagreements(storage_histories))
