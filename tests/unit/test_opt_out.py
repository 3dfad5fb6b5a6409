import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.meta import OPT_OUT_ANNOTATION, ObjectMeta, OwnerReference
from tests.driver import World, decode

MIDDLE = b.resource("example.com/v1", "Flock", "middle")
POD = b.pod("p", owner=MIDDLE)


def owned_world(top_annotations):
    world = World(b.node("n"))
    top = OwnerReference("example.com/v1", "Farm", "top", "top-uid", controller=True)
    world.api.owners = {
        "middle": ObjectMeta("middle", uid=MIDDLE["metadata"]["uid"], owner_references=(top,)),
        "top": ObjectMeta("top", uid="top-uid", annotations=top_annotations),
    }
    return world


async def opted_out(world, pod=POD):
    return (await world.engine.classify(decode(pod))).opted_out


@pytest.mark.parametrize(
    ("value", "expected", "reported"),
    [("true", True, 0), ("TRUE", True, 0), ("False", False, 0), ("yes", True, 1), ("", True, 1)],
)
async def test_the_value_on_the_pod_or_up_the_chain(value, expected, reported, caplog):
    world = owned_world({OPT_OUT_ANNOTATION: value})
    for _ in range(2):
        assert await opted_out(world) is expected
        assert await opted_out(world, b.pod("bare", annotations={OPT_OUT_ANNOTATION: value})) is expected
    assert world.stats.invalid_opt_outs == caplog.text.count("neither true nor false") == 2 * reported


async def test_an_opted_out_pod_neither_reads_nor_writes_the_cache():
    world = owned_world({OPT_OUT_ANNOTATION: "true"})
    assert (await world.place(POD)).nodes == ["n"]
    stats = world.stats
    assert (stats.classes, stats.hits, stats.misses, stats.bypasses) == (0, 0, 0, 1)


async def test_the_chain_is_fetched_once_when_the_pod_is_first_seen():
    world = owned_world({})
    world.put(POD)
    await world.advance()
    assert world.api.owner_reads == 2
    await world.place(b.pod("sibling", owner=MIDDLE))
    assert (world.api.owner_reads, world.stats.misses) == (2, 1)


async def test_a_change_takes_effect_within_30_seconds():
    world = owned_world({})
    assert not await opted_out(world)
    world.api.owners["top"] = ObjectMeta("top", uid="top-uid", annotations={OPT_OUT_ANNOTATION: "true"})
    await world.advance(29)
    assert await opted_out(world)


async def test_a_forbidden_owner_counts_as_not_annotated_and_is_logged_once(caplog):
    world = owned_world({OPT_OUT_ANNOTATION: "true"})
    world.api.failures["read_owner"] = ApiError(403, "forbidden")
    for _ in range(3):
        assert not await opted_out(world)
        await world.advance(40)
    assert caplog.text.count("cannot read the owner") == 1


async def test_while_an_owner_cannot_be_reached_its_pods_are_evaluated_afresh():
    world = owned_world({})
    world.api.failures["read_owner"] = ApiError(0, "timeout")
    assert (await world.place(POD)).nodes == ["n"]
    assert world.stats.bypasses == 1
    world.api.failures.clear()
    await world.advance(6)
    assert not await opted_out(world)


async def test_a_recreated_owner_of_the_same_name_is_not_the_owner():
    world = owned_world({})
    world.api.owners["top"] = ObjectMeta("top", uid="another", annotations={OPT_OUT_ANNOTATION: "true"})
    assert not await opted_out(world)


async def test_a_cycle_of_owners_ends():
    world = owned_world({})
    back = decode(POD).metadata.controller
    world.api.owners["top"] = ObjectMeta("top", uid="top-uid", owner_references=(back,))
    assert not await opted_out(world)
