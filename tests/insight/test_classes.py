from itertools import combinations

import pytest

from devkit import builders as b
from extender.insight.answers import Difference, Split
from extender.insight.classes import class_of_id, class_of_name, class_of_pod, diff_classes, list_classes
from extender.model.errors import BadInput
from tests.driver import World, batching, decode
from tests.reference import Generator
from tests.unit.test_rules import drivers, needs

OWNER = b.resource("apps/v1", "StatefulSet", "db")


async def test_a_class_remembers_its_pods_and_owners_once_they_are_bound():
    world = World(b.node("n1"), b.node("n2", cpu=1))
    for index, cpu in enumerate(["1500m", "1500m", "1500m", "1500m", "100m"]):
        await world.place(b.pod(f"db-{index}", cpu=cpu, owner=OWNER), ["n1"])
        world.put(b.pod(f"db-{index}", cpu=cpu, owner=OWNER, node="n1"))
    listed = await list_classes(world.engine)
    rows = [(each.answered_pods, each.hit_rate, each.feasible_nodes, each.owners) for each in listed.classes]
    assert rows == [(4, 0.75, 1, ["StatefulSet/default/db"]), (1, 0, 2, ["StatefulSet/default/db"])]
    assert listed.splits == [Split("StatefulSet/default/db", 2, ["requests.cpu"])]


async def test_a_class_says_what_was_batched_and_why_the_rest_was_not():
    web, gated = [b.pod(f"web-{index}", cpu=1) for index in range(4)], b.pod("gated", cpu=2)
    gated["spec"]["schedulingGates"] = [{"name": "example.com/hold"}]
    world = batching(b.node("n1"), *web, gated)
    await world.place(web[0])
    world.put(b.pod("web-0", cpu=1, node="n1"))
    listed = await list_classes(world.engine)
    rows = [(each.answered_pods, each.batched_pods, each.not_batched) for each in listed.classes]
    assert rows == [(4, 3, ["asked_first"]), (0, 0, ["gated"])]


async def test_a_split_names_only_the_fields_that_differ():
    pods = [b.pod(f"db-{n}", cpu=1, owner=OWNER, node_selector={b.HOSTNAME: f"n{n}"}) for n in range(3)]
    listed = await list_classes(World(b.node("n0"), *pods).engine)
    assert listed.splits == [Split("StatefulSet/default/db", 3, ["nodeSelector and nodeAffinity"])]
    assert sorted((each.feasible_nodes, each.hit_rate) for each in listed.classes)[-1] == (1, None)


def test_two_classes_always_differ_in_a_field():
    for seed in range(12):
        generator = Generator(seed)
        engine = World(*generator.objects).engine
        keys = [class_of_pod(engine, decode(generator.pod(node_name_chance=0.1))) for _ in range(25)]
        for one, other in combinations(keys, 2):
            assert bool(diff_classes(one, other).differences) == (one != other)


def test_the_inputs_of_a_rule_are_a_field():
    engine = drivers().engine
    one, other = (class_of_pod(engine, decode(pod)) for pod in (needs(1, memory="1Gi"), needs(2)))
    memory, rule = diff_classes(one, other).differences
    assert memory == Difference("requests.memory", "1Gi", "")
    assert (rule.field, '"2"' in rule.b) == ("inputs of driver-version", True)


async def test_a_class_by_its_id_or_a_pods_name():
    engine = World(b.node("n"), b.pod("p", cpu=1), b.pod("running", node="n")).engine
    key = await class_of_name(engine, "default/p")
    assert await class_of_id(engine, key.id[:8]) == key
    for find, text, message in [
        (class_of_id, "abc", "not a class id"),
        (class_of_id, "0" * 32, "no cached or pending"),
        (class_of_name, "default/running", "is bound"),
    ]:
        with pytest.raises(BadInput, match=message):
            await find(engine, text)
