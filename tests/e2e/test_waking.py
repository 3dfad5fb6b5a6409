"""Waking refused pods.

The scheduler retries a refused pod on nearly every cluster event, but not when a namespace's labels change.
So the obstacle here is a namespace label: when it goes, only eqclass can bring the pod back.
"""

import time

import pytest

from devkit.builders import namespace, pod, pod_term, selector
from tests.e2e.rig import QUIET_SECONDS
from tests.e2e.scenery import blockers, nodes

pytestmark = pytest.mark.usefixtures("earlier_config")

WAKE = "eqclass.extender/wake"
AVOID_NOISY = pod_term({"app": "blocker"}, namespaceSelector=selector({"noisy": "yes"}))


def start_blocked(rig, node_count):
    neighbours = blockers(range(node_count), namespace="neighbours")
    rig.start(
        [namespace("neighbours", {"noisy": "yes"}), *nodes(node_count), *neighbours], serve=["--no-preempt"]
    )


def park(rig, *names, **options):
    for name in names:
        terms = [AVOID_NOISY, pod_term({"app": "waiter"})]
        rig.refuse(pod(name, labels={"app": "waiter"}, anti_affinity=terms, **options))
    rig.wait_until_quiet(0.5)


def unblock(rig):
    rig.api.patch("Namespace", "neighbours", {"metadata": {"labels": {"noisy": None}}})


def test_a_pod_is_woken_with_one_write(rig):
    start_blocked(rig, 1)
    park(rig, "waiter")
    assert rig.writes() == 0

    unblock(rig)

    assert rig.node_of("waiter") == "n0"
    rig.wait_until_quiet()
    assert rig.writes() == 1


@pytest.mark.parametrize("room_appears", ["while eqclass is down", "after the restart"])
def test_a_pod_refused_before_a_restart_is_woken_with_one_write(rig, room_appears):
    start_blocked(rig, 1)
    park(rig, "waiter")

    rig.eqclass.kill()
    if room_appears == "while eqclass is down":
        unblock(rig)
    rig.eqclass.start()
    if room_appears == "after the restart":
        rig.wait(lambda: rig.stats()["refusedPods"] == 1, "the pod to be adopted")
        unblock(rig)

    assert rig.node_of("waiter") == "n0"
    rig.wait_until_quiet(0.5)
    assert rig.eqclass.metric("eqclass_api_requests_total", method="PATCH") == 1


def test_only_as_many_are_woken_as_fit_and_the_highest_priority_first(rig):
    start_blocked(rig, 2)
    park(rig, "low-0", "low-1", "low-2")
    park(rig, "high-0", "high-1", priority=10)

    unblock(rig)

    rig.bound(2, "app=waiter")
    rig.wait_until_quiet()
    assert rig.api.placements("app=waiter").keys() == {"high-0", "high-1"}
    assert rig.counted("wakes") == 2


def test_invalidation_wakes_the_pods_of_that_class_only(rig):
    start_blocked(rig, 1)
    park(rig, "concerned")
    park(rig, "other", cpu="1")
    rig.restart_counts()

    class_id = rig.class_of(rig.api.get("Pod", "concerned"))
    assert rig.eqclass.admin("/v1/invalidate", {"classIds": [class_id]})["invalidated"] == 1

    rig.wait(lambda: rig.counted("misses") == 1, "the pod to be evaluated afresh")
    rig.wait_until_quiet(0.5)
    assert WAKE in rig.api.get("Pod", "concerned")["metadata"]["annotations"]
    assert rig.writes() == 1


def test_a_pod_of_another_scheduler_gets_no_write(rig):
    start_blocked(rig, 2)
    rig.api.create(pod("foreign", schedulerName="another", anti_affinity=[AVOID_NOISY]))
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    foreign = rig.api.patch("Pod", "foreign", {"status": {"conditions": [refused]}}, subresource="status")
    park(rig, "waiter")

    # A restart is when eqclass takes up unschedulable pods that it never saw in a call.
    rig.eqclass.restart()
    unblock(rig)
    rig.node_of("waiter")
    rig.eqclass.admin("/v1/invalidate", {"all": True})
    time.sleep(QUIET_SECONDS)

    assert rig.api.get("Pod", "foreign") == foreign
    assert rig.stats()["reservedPods"] == 0


def test_a_nomination_that_leads_nowhere_is_cleared(rig):
    start_blocked(rig, 1)
    park(rig, "waiter")
    rig.scheduler.kill()

    unblock(rig)

    assert rig.wait(lambda: rig.nomination("waiter"), "the nomination") == "n0"
    rig.wait(lambda: not rig.nomination("waiter"), "the nomination to be cleared")
    assert rig.stats()["reservedPods"] == 0
