"""The scheduler's own preemption, with eqclass having the last word on the victims."""

import pytest

from devkit.builders import pod, pod_term
from tests.e2e.scenery import AVOID_BLOCKERS, HIGH, blockers, nodes, replicas, running


def urgent(**options):
    return pod("urgent", labels={"app": "urgent"}, priority=HIGH, **options)


@pytest.mark.usefixtures("earlier_config")
def test_a_candidate_that_we_would_refuse_is_dropped(rig):
    """kubernetes/kubernetes#94418. Left alone, the scheduler would choose the cheaper victim on n0."""
    fillers = [running("cheap", "n0", cpu="8"), running("dear", "n1", cpu="8", priority=10)]
    rig.start([*nodes(2), *fillers, *blockers([0], priority=2 * HIGH)])

    assert rig.place(urgent(cpu="1", anti_affinity=AVOID_BLOCKERS)) == "n1"
    assert rig.staying() == {"urgent", "cheap", "blocker-0"}


@pytest.mark.usefixtures("earlier_config")
def test_victims_are_added_where_our_predicates_need_them(rig):
    rig.start([*nodes(1), running("filler", "n0", cpu="8"), running("bystander", "n0"), *blockers([0])])

    assert rig.place(urgent(cpu="1", anti_affinity=AVOID_BLOCKERS)) == "n0"
    assert rig.staying() == {"urgent", "bystander"}


@pytest.mark.usefixtures("earlier_config")
def test_without_the_flag_the_reason_says_that_preemption_would_have_helped(rig):
    """kubernetes/kubernetes#139270"""
    rig.start([*nodes(2), *blockers([0, 1])], serve=["--no-preempt"])

    assert "preemption would have helped" in rig.refuse(urgent(anti_affinity=AVOID_BLOCKERS))
    assert "would have helped" not in rig.refuse(pod("equal", anti_affinity=AVOID_BLOCKERS))
    assert rig.staying("app=blocker") == {"blocker-0", "blocker-1"}


def test_a_nominated_pod_keeps_its_room_against_equal_and_lower_priority(rig):
    # The rivals ask for no resources, so only the nominee's anti-affinity bars them. Stock misses that.
    rig.start([*nodes(1), running("victim", "n0", cpu="8", grace=600)])
    rig.api.create(urgent(cpu="1", anti_affinity=[pod_term({"app": "rival"})]))
    rig.wait(lambda: rig.nomination("urgent") and rig.stats()["reservedPods"], "the nomination")

    for name, priority in [("lower", 0), ("equal", HIGH)]:
        rig.refuse(pod(name, labels={"app": "rival"}, priority=priority))
    rig.api.delete("Pod", "victim")

    assert rig.node_of("urgent") == "n0"
    rig.wait_until_quiet(0.5)
    assert rig.api.placements() == {"urgent": "n0"}


def test_a_higher_priority_pod_may_take_a_nominated_pods_room(rig):
    rig.start([*nodes(1), running("victim", "n0", cpu="8", grace=600)])
    rig.api.create(urgent(cpu="1", anti_affinity=[pod_term({"app": "rival"})]))
    rig.wait(lambda: rig.nomination("urgent") and rig.stats()["reservedPods"], "the nomination")

    assert rig.place(pod("higher", labels={"app": "rival"}, priority=2 * HIGH)) == "n0"


@pytest.mark.usefixtures("earlier_config")
def test_a_pod_that_waits_for_its_victims_starts_no_second_preemption(rig):
    fillers = [running(f"filler-{index}", f"n{index}", cpu="8", grace=600) for index in range(3)]
    rig.start([*nodes(3), *fillers, *blockers(range(3), grace=600)])
    everyone = rig.staying()
    rig.api.create(urgent(cpu="1", anti_affinity=AVOID_BLOCKERS))
    node = rig.wait(lambda: rig.nomination("urgent"), "the nomination")
    victims = {f"filler-{node[1:]}", f"blocker-{node[1:]}"}
    rig.wait(lambda: not victims & rig.staying(), "the victims to be terminating")

    # Now the node passes the scheduler's filters, and it is our refusal that could set it off again.
    rig.api.delete("Pod", f"filler-{node[1:]}")
    for index in range(3):
        rig.api.patch("Node", node, {"metadata": {"labels": {"poke": str(index)}}})
        rig.wait_until_quiet(0.5)
    assert everyone - rig.staying() == victims
    assert rig.nomination("urgent") == node

    rig.api.delete("Pod", f"blocker-{node[1:]}")
    assert rig.node_of("urgent") == node
    assert everyone - rig.staying() == victims


def test_in_assist_mode_a_burst_preempts_for_the_pods_that_find_no_room(rig):
    """Until its binds land, only the scheduler knows that the first pods have taken the free nodes."""
    fillers = [running(f"filler-{index}", f"n{index}", app="filler", cpu="8") for index in range(5)]
    rig.start([*nodes(10), *fillers], "assist")
    rig.scheduler.kill()
    rig.api.create_many(replicas("urgent", 8, cpu="8", priority=HIGH))

    rig.scheduler.start()

    # How many fillers go is not ours to say: in a burst the stock scheduler too may evict one too many.
    assert len(set(rig.bound(8, "app=urgent").values())) == 8


@pytest.mark.usefixtures("earlier_config")
def test_a_retry_that_overtakes_its_victims_deletion_starts_no_second_preemption(rig):
    """Any event retries a pod that we refused, even the one that marks its victim as about to go."""
    fillers = [running(f"filler-{index}", f"n{index}", app="filler", cpu="8") for index in range(60)]
    rig.start([*nodes(61), *fillers, *blockers([60], priority=2 * HIGH)])

    for each in replicas("urgent", 15, cpu="8", priority=HIGH, anti_affinity=AVOID_BLOCKERS):
        rig.place(each)
        assert len(rig.staying("app=filler")) + len(rig.staying("app=urgent")) == 60
