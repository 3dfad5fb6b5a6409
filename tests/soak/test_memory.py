"""The memory check is too long for the tests, so these only show that it runs and that it can fail."""

import itertools

import pytest

from tests.soak import memory


@pytest.mark.parametrize(("leak", "failures"), [(0, 0), (1, 1)])
async def test_only_growth_after_the_warm_up_fails(monkeypatch, leak, failures):
    sizes = itertools.chain([50, 80], itertools.count(100, leak))
    monkeypatch.setattr(memory, "resident_mib", lambda: next(sizes))
    monkeypatch.setattr(memory, "WARM_UP_PODS", 100)

    assert len(await memory.check_memory(400, seed=1)) == failures
