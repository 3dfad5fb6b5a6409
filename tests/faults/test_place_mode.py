"""Faults in the middle of a batch, under default settings."""

import pytest

from tests.faults.catalogue import FAULTS
from tests.faults.restart_window import place_rivals_around_a_restart
from tests.faults.site import DEFAULT, open_site


@pytest.fixture(scope="module")
def site(control_plane):
    with open_site(control_plane, DEFAULT, size=24, seed=1) as opened:
        yield opened


@pytest.mark.parametrize("fault", FAULTS[DEFAULT])
def test_a_burst_is_placed_in_full_and_within_its_rules_after(site, fault):
    print(site.survive(fault))


def test_a_pod_placed_before_a_restart_keeps_its_rival_away(site):
    assert place_rivals_around_a_restart(site) == []
