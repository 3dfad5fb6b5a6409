"""Gangs that ask to run in one rack, or in any other domain."""

import pytest

from devkit.builders import HOSTNAME, members, node, pod, pod_group, pod_term, resource
from tests.driver import World
from tests.unit.gangs import bound_to, config, held, outcome, reason, run_whole, states, written

RACK, BLOCK = "example.com/rack", "example.com/block"
REQUIRED, PREFERRED = (f"kueue.x-k8s.io/podset-{how}-topology" for how in ("required", "preferred"))
KAI_REQUIRED, KAI_PREFERRED = (f"kai.scheduler/topology-{how}-placement" for how in ("required", "preferred"))
VOLCANO = "scheduling.volcano.sh/v1beta1"
IN_VOLCANO_GROUP = {"scheduling.k8s.io/group-name": "g"}


def racks(pods=1, **sizes):
    """Nodes a0, a1 and so on. Racks a and b are in one block, and every other has its own."""
    return [
        node(f"{rack}{index}", pods=pods, labels={RACK: rack, BLOCK: max(rack, "b")})
        for rack, size in sizes.items()
        for index in range(size)
    ]


async def racks_of(world, gang):
    return "".join(sorted({where[0] for where in await run_whole(world, gang)}))


@pytest.mark.parametrize("key", [REQUIRED, PREFERRED, KAI_REQUIRED, KAI_PREFERRED])
async def test_the_tightest_rack_that_fits_is_taken(key):
    gang = members("g", 3, annotations={key: RACK})
    assert await racks_of(World(*racks(a=2, b=5, c=3, d=4), node("loose"), *gang), gang) == "c"


async def test_a_required_rack_is_waited_for_and_a_preferred_one_is_not():
    must, may = members("g", 3, annotations={REQUIRED: RACK}), members("h", 3, annotations={PREFERRED: RACK})
    world = World(*racks(a=2, b=1), *must, *may)
    assert await outcome(world, must[0]) == (
        f"gang g: 2 of 3 members fit in one {RACK}: Too many pods; it lacks room for 1 pod"
    )
    assert await racks_of(world, may) == "ab"


async def test_a_label_that_no_node_has_is_named():
    gang = members("g", 2, annotations={REQUIRED: "typo"})
    assert await outcome(World(*racks(a=2), *gang), gang[0]) == "gang g: no node has the label typo"


@pytest.mark.parametrize(("size", "expected"), [(3, "c"), (4, "ab")])
async def test_a_preferred_rack_within_a_required_block(size, expected):
    gang = members("g", size, annotations={KAI_REQUIRED: BLOCK, KAI_PREFERRED: RACK})
    assert await racks_of(World(*racks(a=2, b=2, c=3), *gang), gang) == expected


async def test_each_of_kueues_pod_sets_has_a_rack_of_its_own():
    sets = [members("g", 9, 2, prefix=x, labels={"role": x}, annotations={REQUIRED: RACK}) for x in "wxyz"]
    free = members("g", 9, 1, prefix="launcher")
    world = World(*racks(a=2, b=2, c=2, d=3), *free, *(each for own in sets for each in own))
    assert sorted([await racks_of(world, own) for own in sets]) == list("abcd")
    await run_whole(world, free)


async def test_racks_that_only_seem_to_have_room_are_passed_over():
    apart = {"labels": {"role": "w"}, "anti_affinity": [pod_term({"role": "w"}, HOSTNAME)]}
    gang = members("g", 3, annotations={REQUIRED: RACK}, **apart)
    assert await racks_of(World(*racks(9, **dict.fromkeys("abcdefgh", 2), z=3), *gang), gang) == "z"


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_replacement_stays_in_the_rack(restarted):
    *gang, replacement = members("g", 2, 3, annotations={REQUIRED: RACK})
    running = [bound_to(each, f"a{index}") for index, each in enumerate(gang)]
    world = World(*racks(a=2, b=3), *(running[:1] if restarted else running))
    world.remove(running[1])
    world.put(taker := pod("taker", node="a1"), replacement)
    result = await world.place(replacement, ["b0"])
    said = (
        f"0 of 1 members fit in one {RACK}" if restarted else "outside the topology domain of the pod's gang"
    )
    assert said in result.unresolvable["b0"]
    world.remove(taker)
    assert await written(world, "nominate", 1) == ["g2"]
    assert await run_whole(world, [replacement]) == ["a1"]
    assert world.engine.cluster.gang_domains == {}


async def test_with_a_minimum_of_one_the_rack_still_has_room_for_all():
    gang = members("g", 1, 3, annotations={REQUIRED: RACK})
    world = World(*racks(a=1, b=3), *gang)
    assert [await racks_of(world, [each]) for each in gang] == ["b"] * 3


async def test_in_assist_mode_only_the_racks_nodes_pass():
    gang = members("g", 2, annotations={REQUIRED: RACK})
    assert (await World(*racks(9, a=2, b=3), *gang).filter(gang[0])).nodes == ["a0", "a1"]


async def test_it_preempts_in_one_rack_and_in_the_one_with_the_lowest_priorities():
    priorities = {"a0": 0, "a1": 3, "b0": 1, "b1": 1, "c0": 0, "c1": 9}
    running = [pod(f"on-{where}", node=where, priority=level) for where, level in priorities.items()]
    gang = members("g", 2, priority=5, annotations={REQUIRED: RACK})
    world = World(*racks(a=2, b=2, c=2), *running, *gang, preempt=True)
    assert (await written(world, "evict"), held(world, gang)) == (["on-b0", "on-b1"], ["b0", "b1"])
    world.remove(running[2])
    assert (await written(world, "evict", 60), held(world, gang)) == ([], ["b0", "b1"])


async def test_an_upstream_groups_topology():
    spec = {
        "schedulingPolicy": {"gang": {"minCount": 2}},
        "schedulingConstraints": {"topology": [{"key": RACK}]},
    }
    group = resource("scheduling.k8s.io/v1alpha2", "PodGroup", "g", "default", spec=spec)
    gang = [pod(name, schedulingGroup={"podGroupName": "g"}) for name in "xy"]
    world = World(*racks(a=1, b=2, c=1), group, *gang, config=config(gangs={"upstreamGroups": "Eqclass"}))
    assert await racks_of(world, gang) == "b"


async def test_volcanos_hard_topology_is_held_until_its_tier_has_a_label():
    group = pod_group("g", 2, api_version=VOLCANO, networkTopology={"mode": "hard", "highestTierAllowed": 1})
    gang = [pod(name, annotations=IN_VOLCANO_GROUP) for name in "xy"]
    world = World(*racks(a=1, b=2, c=1), group, *gang)
    assert await outcome(world, gang[0]) == (
        "gang g: its hard networkTopology asks for tier '1', which gangs.networkTiers lacks"
    )
    await world.engine.reconfigure(config(gangs={"networkTiers": {"1": RACK}}))
    assert await racks_of(world, gang) == "b"


@pytest.mark.parametrize(
    ("annotations", "spec", "named"),
    [
        ({REQUIRED: "not a key"}, {}, "'not a key', not the key of a node label"),
        ({KAI_PREFERRED: ""}, {}, "'', not the key of a node label"),
        ({"kueue.x-k8s.io/podset-slice-required-topology": RACK}, {}, "podset-slice-required-topology"),
        ({"kai.scheduler/segment-topology-required-placement": RACK}, {}, "segment-topology"),
        (
            {"gang.scheduling.koordinator.sh/groups": '["default/g", "default/h"]'},
            {},
            "koordinator.sh/groups",
        ),
        ({"gang.scheduling.koordinator.sh/groups": "{"}, {}, "koordinator.sh/groups"),
        ({}, {"subGroupPolicy": [{"subGroupSize": 2}]}, "subGroupPolicy"),
        ({}, {"networkTopology": {"mode": "firm"}}, "spec.networkTopology.mode"),
    ],
)
async def test_a_request_that_cannot_be_honoured_holds_that_gang_and_no_other(annotations, spec, named):
    gang, other = [pod(name, annotations=IN_VOLCANO_GROUP | annotations) for name in "xy"], members("h", 2)
    world = World(*racks(a=4), pod_group("g", 2, api_version=VOLCANO, **spec), *gang, *other)
    await run_whole(world, other)
    assert named in await outcome(world, gang[0])
    assert (await states(world))["g"] == "Invalid"
    assert named in await reason(world)


async def test_too_many_pod_sets_are_refused():
    sets = [members("g", 21, labels={"role": f"r{n}"}, annotations={REQUIRED: RACK})[n] for n in range(21)]
    assert "over 20 different topology requests" in await outcome(World(*racks(30, a=1), *sets), sets[0])
