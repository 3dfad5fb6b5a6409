"""The scheduler offers a window of nodes, and the node that fits may lie outside it."""

import pytest

from devkit.builders import pod, pod_term
from tests.e2e.scenery import AVOID_BLOCKERS, HIGH, blockers, nodes, replicas, running

pytestmark = pytest.mark.usefixtures("earlier_config")

NEEDLES = {f"needle-{index}": f"n{index * 97 + 13}" for index in range(10)}
ANCHORS = [running(f"anchor-{name}", node) for name, node in NEEDLES.items()]


def needle(name):
    return pod(name, pod_affinity=[pod_term({"app": f"anchor-{name}"})])


def find_needles(rig):
    """Half on an idle queue, half in the middle of a backlog. Returns where they went."""
    names = list(NEEDLES)
    found = {name: rig.place(needle(name)) for name in names[:5]}
    crowd = replicas("crowd", 200, cpu="10m")
    rig.api.create_many([*crowd[:100], *map(needle, names[5:]), *crowd[100:]])
    rig.bound(200, "app=crowd")
    return found | {name: rig.node_of(name) for name in names[5:]}


def test_assist_mode_finds_one_node_in_1000(rig):
    rig.start([*nodes(1000), *ANCHORS], "assist")

    assert find_needles(rig) == NEEDLES
    assert rig.counted("hits") >= 199


def test_place_mode_steers_to_one_node_in_1000(rig):
    rig.start([*nodes(1000), *ANCHORS])

    assert find_needles(rig) == NEEDLES
    # Each window holds the node one time in ten.
    assert rig.counted("steered") >= 3
    rig.wait_until_nothing_is_held()


def test_steered_pods_evict_nobody_but_a_pod_that_needs_room_does(rig):
    # Every window spans full nodes, where the scheduler would gladly preempt. Most lack the ten free ones.
    full = range(0, 400, 4)
    others = [index for index in range(400) if index not in full]
    blocked, free = others[:-10], others[-10:]
    fillers = [running(f"filler-{index}", f"n{index}", app="filler", cpu="8") for index in full]
    rig.start([*nodes(400), *fillers, *blockers(blocked, priority=2 * HIGH)])
    before = rig.staying()

    rig.api.create_many(replicas("urgent", 10, cpu="8", priority=HIGH, anti_affinity=AVOID_BLOCKERS))
    assert set(rig.bound(10, "app=urgent").values()) == {f"n{index}" for index in free}
    assert rig.counted("steered") > 0
    assert rig.counted("preemptionVetoes") > 0
    assert before <= rig.staying()

    node = rig.place(pod("one-more", cpu="8", priority=HIGH, anti_affinity=AVOID_BLOCKERS))
    assert before - rig.staying() == {f"filler-{node[1:]}"}
