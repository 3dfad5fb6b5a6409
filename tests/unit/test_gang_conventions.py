"""How a pod joins a gang, and where its size and queue come from."""

import pytest

from devkit.builders import gang_labels, members, node, pod, pod_group, resource
from extender.model.kinds import GROUP_KINDS
from tests.driver import World
from tests.unit.gangs import config, outcome, run_whole

LEGACY = "scheduling.sigs.k8s.io/v1alpha1"
KOORDINATOR = "gang.scheduling.koordinator.sh"
KUEUE = "kueue.x-k8s.io"
VOLCANO = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
COSCHEDULING = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}
OF_TWO = {"gang": {"minCount": 2}}


def workload(**policy):
    groups = [{"name": "other", "policy": {"gang": {"minCount": 9}}}, {"name": "p", "policy": policy}]
    return resource("scheduling.k8s.io/v1alpha1", "Workload", "g", "default", spec={"podGroups": groups})


def volcano_group(minimum, **spec):
    return pod_group("g", minimum, api_version="scheduling.volcano.sh/v1beta1", **spec)


WITH_AN_OBJECT = {
    "coscheduling": (COSCHEDULING, pod_group("g", 2)),
    "legacy": ({"labels": {"pod-group.scheduling.sigs.k8s.io": "g"}}, pod_group("g", 2, api_version=LEGACY)),
    "volcano": (VOLCANO, volcano_group(2)),
    "volcano's own key": ({"annotations": {"scheduling.volcano.sh/group-name": "g"}}, volcano_group(2)),
    "kube-batch": (VOLCANO, pod_group("g", 2, api_version="scheduling.incubator.k8s.io/v1alpha1")),
    "koordinator": ({"annotations": {f"{KOORDINATOR}/name": "g"}}, pod_group("g", 2, api_version=LEGACY)),
    "workload": ({"workloadRef": {"name": "g", "podGroup": "p"}}, workload(**OF_TWO)),
    "upstream group": (
        {"schedulingGroup": {"podGroupName": "g"}},
        pod_group("g", api_version="scheduling.k8s.io/v1alpha2", schedulingPolicy=OF_TWO),
    ),
}
COUNT = {f"{KUEUE}/pod-group-total-count": "2"}
ON_THE_POD = {
    "labels only": {"labels": gang_labels("g", 2)},
    "kueue label": {"labels": {f"{KUEUE}/pod-group-name": "g"}, "annotations": COUNT},
    "kueue annotation": {"annotations": {f"{KUEUE}/pod-group-name": "g"} | COUNT},
    "koordinator": {"annotations": {f"{KOORDINATOR}/name": "g", f"{KOORDINATOR}/min-available": "2"}},
}


async def needs_two(world, marks):
    first, second = pod("a", **marks), pod("b", **marks)
    assert (await outcome(world, first)).endswith(": 1 of 2 members exist")
    world.put(second)
    assert await run_whole(world, [first, second]) == ["n1", "n1"]


@pytest.mark.parametrize("marks", ON_THE_POD.values(), ids=ON_THE_POD)
async def test_a_size_on_the_pod(marks):
    await needs_two(World(node("n1")), marks)


@pytest.mark.parametrize(("marks", "group"), WITH_AN_OBJECT.values(), ids=WITH_AN_OBJECT)
async def test_a_size_in_an_object_that_comes_late(marks, group):
    world = World(node("n1"), config=config(gangs={"upstreamGroups": "Eqclass"}))
    assert f"its {group['kind']} does not exist" in await outcome(world, pod("a", **marks))
    world.put(group)
    await needs_two(world, marks)


async def test_a_pod_group_of_another_convention_or_namespace_does_not_count():
    elsewhere = pod_group("g", 1)
    elsewhere["metadata"]["namespace"] = "other"
    world = World(node("n1"), volcano_group(1), elsewhere)
    assert await outcome(world, pod("a", **COSCHEDULING)) == "gang g: its PodGroup does not exist"


async def test_a_relist_drops_a_pod_group():
    world = World(node("n1"), pod_group("g", 1))
    world.engine.retain(GROUP_KINDS["PodGroup.scheduling.x-k8s.io"], set())
    assert await outcome(world, pod("a", **COSCHEDULING)) == "gang g: its PodGroup does not exist"


async def test_each_replica_key_is_a_gang_and_a_basic_policy_is_none():
    world = World(node("n1"), workload(**OF_TWO))
    pods = [pod(key, workloadRef={"name": "g", "podGroup": "p", "podGroupReplicaKey": key}) for key in "xy"]
    world.put(*pods)
    assert await outcome(world, pods[0]) == "gang g/p/x: 1 of 2 members exist"
    world.put(workload(basic={}))
    assert await outcome(world, pods[0]) == "n1"


@pytest.mark.parametrize("size", ["", "two", "0", "-1", "2.0", " 2", "٢", "9" * 30])
async def test_a_malformed_size_holds_back_only_its_own_pod(size):
    bad, good = pod("bad", labels=gang_labels("g", size)), members("g", 2)
    world = World(node("n1"), bad, *good)
    assert f"min-available is {size!r}, not a whole number from 1 up" in await outcome(world, bad)
    await run_whole(world, good)
    assert "not a whole number" in await outcome(world, bad)


async def test_members_that_disagree_hold_back_only_their_gang():
    odd, agreeing, others = pod("odd", labels=gang_labels("g", 3)), members("g", 2), members("h", 2)
    world = World(node("n1"), odd, *agreeing, *others)
    assert await outcome(world, agreeing[0]) == "gang g: its members disagree about its size: 2, 3"
    await run_whole(world, others)
    world.remove(odd)
    await run_whole(world, agreeing)


@pytest.mark.parametrize(("minimum", "cause"), [("2", "spec.minMember"), (-2, "a minimum is negative")])
async def test_a_malformed_pod_group_is_the_reason(minimum, cause):
    world = World(node("n1"), pod_group("g", minimum))
    assert cause in await outcome(world, pod("a", **COSCHEDULING))


async def test_a_role_minimum_must_exist_and_be_placed():
    def task(name, role):
        return pod(name, cpu="1", annotations=VOLCANO["annotations"] | {"volcano.sh/task-spec": role})

    workers, master = [task(f"w{index}", "worker") for index in range(3)], task("m", "master")
    world = World(node("n1", cpu="2"), volcano_group(2, minTaskMember={"master": 1}), *workers)
    assert await outcome(world, workers[0]) == "gang g: 0 of 1 masters exist"
    world.put(master)
    assert await outcome(world, workers[2]) == "gang g: its minimum is being placed first"
    await run_whole(world, [workers[0], master])


async def test_the_queue_comes_from_the_pod_group_before_the_pod():
    labelled = members("h", 2, labels={f"{KUEUE}/queue-name": "from-label"})
    annotated = pod("a", annotations=VOLCANO["annotations"] | {"scheduling.volcano.sh/queue-name": "own"})
    world = World(node("n1"), annotated, *labelled)

    async def queues():
        return [each.queue for each in await world.engine.gangs.listing.list_gangs()]

    assert await queues() == ["own", "from-label"]
    world.put(volcano_group(1, queue="of-group"))
    assert await queues() == ["of-group", "from-label"]


@pytest.mark.parametrize("mark", ["serving", "fast-admission"])
async def test_a_kueue_group_that_starts_in_order_is_placed_as_it_comes(mark):
    annotations = {f"{KUEUE}/pod-group-total-count": "3", f"{KUEUE}/pod-group-{mark}": "true"}
    world = World(node("n1"))
    for index in range(3):
        member = pod(f"db-{index}", labels={f"{KUEUE}/pod-group-name": "g"}, annotations=annotations)
        world.put(member)
        assert await run_whole(world, [member]) == ["n1"]


async def test_a_kueue_group_that_is_not_serving_stays_a_gang():
    annotations = ON_THE_POD["kueue annotation"]["annotations"] | {f"{KUEUE}/pod-group-serving": "false"}
    await needs_two(World(node("n1")), {"annotations": annotations})


async def test_role_minimums_count_only_if_min_member_covers_them():
    annotations = VOLCANO["annotations"] | {"volcano.sh/task-spec": "worker"}
    workers = [pod(f"w{index}", cpu="1", annotations=annotations) for index in range(6)]
    world = World(node("n1", cpu="4"), volcano_group(6, minTaskMember={"worker": 6}), *workers)
    assert await outcome(world, workers[0]) != "n1"

    world = World(node("n1", cpu="4"), volcano_group(2, minTaskMember={"worker": 6}), *workers)
    assert await run_whole(world, workers[:2]) + await run_whole(world, workers[2:4]) == ["n1"] * 4
    assert await outcome(world, workers[4]) != "n1"
