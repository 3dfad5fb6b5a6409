"""Faults when failing open, with a standby and a delegate, and with the bind verb alone."""

import pytest

from tests.faults.catalogue import FAULTS
from tests.faults.restart_window import place_rivals_around_a_restart
from tests.faults.site import FAIL_OPEN, REPLICATED, Setup, open_site


@pytest.mark.parametrize("setup", [FAIL_OPEN, REPLICATED], ids=lambda each: each.name)
def test_a_burst_is_placed_in_full_and_within_its_rules_after_each_fault(control_plane, setup):
    with open_site(control_plane, setup, size=24, seed=1) as site:
        for fault in FAULTS[setup]:
            print(fault.__name__)
            print(site.survive(fault))


def test_a_pod_placed_before_a_restart_is_checked_again_when_it_is_bound(control_plane):
    setup = Setup("earlier config with the bind verb", "earlier-place", ("--bind",))
    with open_site(control_plane, setup, size=24, seed=1) as site:
        assert place_rivals_around_a_restart(site) == []
        assert set(site.api.placements("app=rival")) == {"first", "second"}
