"""A refusal whose text changes makes the scheduler retry at once, so a careless one never ends."""

import time

import pytest

from devkit.builders import container, node, pod, taint
from tests.e2e.rig import QUIET_SECONDS
from tests.e2e.scenery import AVOID_BLOCKERS, HIGH, blockers, nodes, running

pytestmark = pytest.mark.usefixtures("earlier_config")


def small_cluster():
    return [*nodes(5), *blockers(range(5))]


def larger_than_the_window():
    return [*nodes(230), *blockers(range(230))]


def partly_full_or_tainted():
    """On the full nodes the scheduler finds victims, but the blocker there outranks the pod."""
    cluster = nodes(260)
    for each in cluster[::11]:
        each["spec"]["taints"] = [taint("dedicated")]
    full = range(3, 260, 7)
    fillers = [running(f"filler-{index}", f"n{index}", cpu="8") for index in full]
    others = set(range(260)) - set(full)
    return [*cluster, *fillers, *blockers(full, priority=2 * HIGH), *blockers(others)]


@pytest.mark.parametrize("scenery", [small_cluster, larger_than_the_window, partly_full_or_tainted])
def test_a_refused_high_priority_pod_makes_at_most_three_attempts(rig, scenery):
    rig.start(scenery(), serve=["--no-preempt"])
    before = rig.staying()

    reason = rig.refuse(pod("urgent", cpu="1", priority=HIGH, anti_affinity=AVOID_BLOCKERS))
    time.sleep(2 * QUIET_SECONDS)

    assert "didn't match pod anti-affinity rules" in reason
    assert rig.attempts() <= 3
    assert rig.writes() == 0
    assert before <= rig.staying()


def test_a_sidecar_adds_to_the_request_and_an_init_container_does_not(rig):
    """kubernetes/kubernetes#131379"""
    devices = {"example.com/accelerator": 8}
    rig.start([node("n0", resources=devices)])
    sidecar = pod(
        "sidecar", requests=devices, initContainers=[container("i", requests=devices, sidecar=True)]
    )
    init = pod("init", requests=devices, initContainers=[container("i", requests=devices)])

    assert "Insufficient example.com/accelerator" in rig.refuse(sidecar)
    # The scheduler refused it without asking, so ask for our own verdict.
    assert rig.eqclass.verb("filter", {"Pod": sidecar, "NodeNames": ["n0"]})["NodeNames"] == []
    assert rig.class_of(sidecar) != rig.class_of(init)
    assert rig.place(init) == "n0"
