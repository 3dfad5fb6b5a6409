"""`serve --preempt`, for pods that only eqclass blocks (kubernetes/kubernetes#139270)."""

import pytest

from devkit.builders import pod, resource, selector, spread
from tests.e2e.scenery import AVOID_BLOCKERS, HIGH, blockers, nodes, running

pytestmark = pytest.mark.usefixtures("earlier_config")

PREEMPT = ["--preempt"]


def urgent(**options):
    return pod("urgent", priority=HIGH, anti_affinity=AVOID_BLOCKERS, **options)


def set_budget(rig, allowed):
    """No disruption controller runs, so the status is ours to write."""
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed}
    rig.api.patch("PodDisruptionBudget", "guarded", {"status": status}, subresource="status")


def budget():
    spec = {"selector": selector({"guarded": "yes"}), "maxUnavailable": 1}
    return resource("policy/v1", "PodDisruptionBudget", "guarded", "default", spec=spec)


def test_the_fewest_and_lowest_priority_victims_are_evicted(rig):
    layout = {"n0": [5], "n1": [1, 1], "n2": [1], "n3": [2 * HIGH]}
    obstacles = [
        running(f"{node}-{index}", node, app="blocker", priority=priority)
        for node, priorities in layout.items()
        for index, priority in enumerate(priorities)
    ]
    rig.start([*nodes(4), *obstacles, running("bystander", "n2")], serve=PREEMPT)
    before = rig.staying()

    assert rig.place(urgent()) == "n2"
    assert before - rig.staying() == {"n2-0"}


def test_spread_is_made_room_for_on_a_cluster_larger_than_the_window(rig):
    # Zones b and c are full of pods that outrank the new one, and zone a is two ahead of them.
    walls = [running(f"wall-{i}", f"n{i}", cpu="8", priority=2 * HIGH) for i in (1, 2)]
    cluster = [*nodes(3), *nodes(360)[3::3]]
    ahead = [running(f"web-{index}", "n0", app="web") for index in range(2)]
    rig.start([*cluster, *walls, *ahead], serve=PREEMPT)

    rig.place(
        pod(
            "urgent",
            labels={"app": "web"},
            cpu="1",
            priority=HIGH,
            spread=[spread({"app": "web"}, max_skew=2)],
        )
    )
    assert len(rig.staying("app=web") - {"urgent"}) == rig.counted("evictions") == 1


def test_a_victim_under_a_spent_budget_is_passed_over(rig):
    guarded = blockers([0], labels={"guarded": "yes"})
    rig.start([*nodes(2), budget(), *guarded, *blockers([1], priority=10)], serve=PREEMPT)
    set_budget(rig, 0)

    assert rig.place(urgent()) == "n1"
    assert rig.staying() == {"urgent", "blocker-0"}


def test_a_pod_waits_until_the_budget_allows_an_eviction(rig):
    rig.start([*nodes(1), budget(), *blockers([0], labels={"guarded": "yes"})], serve=PREEMPT)
    set_budget(rig, 0)

    rig.refuse(urgent())
    rig.wait_until_quiet(0.5)
    assert "blocker-0" in rig.staying()

    set_budget(rig, 1)
    assert rig.node_of("urgent") == "n0"


def test_a_pod_that_never_preempts_evicts_nobody(rig):
    rig.start([*nodes(1), *blockers([0])], serve=PREEMPT)

    rig.refuse(urgent(preemptionPolicy="Never"))
    rig.wait_until_quiet()

    assert rig.staying() == {"urgent", "blocker-0"}


def test_a_gang_member_is_a_victim_only_after_the_single_pods_of_its_priority(rig):
    member = blockers([0], labels={"scheduling.x-k8s.io/pod-group": "training"})
    rig.start([*nodes(2), *member, *blockers([1])], serve=PREEMPT)

    assert rig.place(urgent(labels={"app": "blocker"})) == "n1"
    assert rig.place(pod("next", priority=HIGH, anti_affinity=AVOID_BLOCKERS)) == "n0"


def test_the_node_is_held_and_nobody_else_evicted_while_the_victim_leaves(rig):
    rig.start([*nodes(2), *blockers([0], grace=600), *blockers([1], priority=10)], serve=PREEMPT)
    rig.refuse(urgent(cpu="8"))
    rig.wait(lambda: "blocker-0" not in rig.staying(), "the eviction")

    # Each bind is an event on which the scheduler retries the waiting pod.
    assert [rig.place(pod(f"small-{index}", cpu="1")) for index in range(3)] == ["n1"] * 3
    rig.wait_until_quiet(0.5)
    rig.api.delete("Pod", "blocker-0")

    assert rig.node_of("urgent") == "n0"
    assert rig.counted("evictions") == 1
