"""Faults under a config from before batches, with which the scheduler binds every pod itself."""

import pytest

from devkit.builders import pod
from tests.faults.catalogue import FAULTS
from tests.faults.restart_window import RIVALS, place_rivals_around_a_restart
from tests.faults.site import EARLIER, open_site


@pytest.fixture(scope="module")
def site(control_plane):
    with open_site(control_plane, EARLIER, size=24, seed=1) as opened:
        yield opened


@pytest.mark.parametrize("fault", FAULTS[EARLIER])
def test_a_burst_is_placed_in_full_and_within_its_rules_after(site, fault):
    print(site.survive(fault))


def test_a_pod_that_is_tried_again_keeps_the_node_that_its_unseen_bind_gave_it(site):
    """The scheduler tries again when an API server stores the bind and dies, which also breaks our watch."""

    def place(obj, nodes):
        return site.eqclass.verb("place", {"Pod": obj, "NodeNames": nodes}).get("NodeNames")

    site.empty()
    site.proxy.silence(only_watches=True)
    first = site.api.create(pod("first", **RIVALS))
    taken = site.wait(lambda: site.api.placements("app=rival").get("first"), "the pod to be bound")

    place(first, [name for name in ("n0", "n1") if name != taken])
    second = site.api.create(pod("second", schedulerName="nobody", **RIVALS))
    assert not place(second, [taken])
    site.proxy.cut_watches()


def test_the_documented_window_a_restart_forgets_a_pod_that_is_not_bound_yet(site):
    assert "anti-affinity: first is with second" in place_rivals_around_a_restart(site)[0]
