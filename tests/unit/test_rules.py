"""CEL rules, and how any rule of the user's takes part in the verbs."""

import asyncio

import msgspec
import pytest

from devkit import builders as b
from extender.model.config import Config
from extender.model.errors import BadField, Unavailable
from extender.scheduling.answers import Selection, Victims
from tests.driver import World, decode

MIN_DRIVER = "example.com/min-driver"
DRIVER = {
    "name": "driver-version",
    "pod": {"annotations": [MIN_DRIVER]},
    "cel": f'!("{MIN_DRIVER}" in pod.annotations) || ("driver" in node.labels'
    f' && int(node.labels["driver"]) >= int(pod.annotations["{MIN_DRIVER}"]))',
    "reason": "node(s) had too old a driver",
}
TOO_OLD = "node(s) had too old a driver (driver-version)"


def config(**sections):
    return msgspec.convert({"apiVersion": "eqclass.extender/v1", "kind": "Config", **sections}, Config)


def node(name, driver, **options):
    return b.node(name, labels={"driver": str(driver)}, **options)


def needs(driver, name="p", **options):
    return b.pod(name, annotations={MIN_DRIVER: str(driver), "noise": name}, **options)


def drivers(*objects, **settings):
    return World(node("old", 1), node("new", 9), *objects, config=config(rules=[DRIVER]), **settings)


def asked(world, name="driver-version"):
    return world.engine.rule_totals()[name].nodes


async def writes(world):
    """Rules answer from another thread, which takes real time."""
    for _ in range(2000):
        if made := await world.advance():
            return made
        await asyncio.sleep(0.005)
    return []


async def test_a_rule_refuses_by_name_in_both_modes_and_runs_once_per_class():
    world = drivers()
    filtered, placed = await world.filter(needs(5, "a")), await world.place(needs(5, "b"))
    assert (filtered.nodes, filtered.unresolvable, placed.nodes) == (["new"], {"old": TOO_OLD}, ["new"])
    assert (asked(world), world.stats.classes, world.stats.hits, world.stats.misses) == (2, 1, 1, 1)
    assert (await world.filter(needs(1))).nodes == ["old", "new"]


async def test_a_node_change_asks_about_that_node_only_and_a_heartbeat_about_none():
    world = drivers()
    await world.filter(needs(5))
    beating = node("old", 1)
    beating["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}]
    world.put(beating, b.pod("neighbour", node="new"))
    await world.filter(needs(5))
    assert asked(world) == 2
    world.put(node("old", 7))
    assert ((await world.filter(needs(5))).nodes, asked(world)) == (["old", "new"], 3)


async def test_a_rule_is_asked_only_about_nodes_that_pass_everything_cheaper():
    world = drivers(node("cordoned", 9, unschedulable=True), node("not-offered", 9))
    await world.filter(needs(5), ["old", "new", "cordoned"])
    assert asked(world) == 2


async def test_a_rule_that_fails_on_a_node_refuses_that_node():
    result = await drivers(node("odd", "beta")).filter(needs(5))
    assert (result.nodes, result.unresolvable["odd"]) == (
        ["new"],
        "node(s) could not be checked (driver-version)",
    )


async def test_a_rule_sees_what_is_declared():
    expression = """
        pod.namespace == "default" && pod.priority == 3 && pod.images == ["example.com/app:1"]
        && pod.labels == {"a": "1"} && pod.requests["cpu"] == millicores("0.5")
        && pod.serviceAccountName == "s"
        && node.name == "n" && node.allocatable["memory"] == quantity("32Gi") && node.annotations == {}
        && node.taints.all(taint, taint.key == "k" && taint.effect == "PreferNoSchedule" && taint.value == "")
    """
    inputs = dict.fromkeys(["namespace", "priority", "images", "requests", "serviceAccountName"], True)
    rule = {"name": "all", "cel": expression, "pod": inputs | {"labels": ["a", "absent"]}}
    world = World(b.node("n", taints=[b.taint("k", effect="PreferNoSchedule")]), config=config(rules=[rule]))
    pod = b.pod("p", cpu="500m", priority=3, labels={"a": "1", "hidden": "2"}, serviceAccountName="s")
    assert (await world.filter(pod)).nodes == ["n"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("pod.priority > 1", "undeclared reference to 'pod.priority'"),
        ('pod.labels["b"] == ""', "reads 'b' of pod.labels"),
        ("'b' in pod.labels", "reads 'b' of pod.labels"),
        ("has(pod.labels.b)", "reads 'b' of pod.labels"),
        ('pod.labels[?"b"].hasValue()', "reads 'b' of pod.labels"),
        ("node.name", "gives STRING"),
        ("1 +", "Syntax error"),
    ],
)
def test_a_bad_expression_is_a_load_error(expression, message):
    with pytest.raises(BadField, match=rf"rules\[0\].cel: r: .*{message}"):
        World(config=config(rules=[{"name": "r", "pod": {"labels": ["a"]}, "cel": expression}]))


async def test_text_that_only_looks_like_an_undeclared_key_loads():
    expression = """node.name != 'pod.labels.b' && pod.labels.size() == 0 // pod.labels["c"]"""
    world = World(
        b.node("n"), config=config(rules=[{"name": "r", "pod": {"labels": ["a"]}, "cel": expression}])
    )
    assert (await world.filter(b.pod("p"))).nodes == ["n"]


@pytest.mark.parametrize("name", ["driver-version", "NodePorts"])
def test_a_name_must_be_unique(name):
    with pytest.raises(BadField, match="already the name"):
        World(config=config(rules=[DRIVER, DRIVER | {"name": name}]))


@pytest.mark.parametrize("placed_first", [True, False])
async def test_bind_checks_the_rules_even_for_a_live_assumption(placed_first):
    world = drivers(needs(5))
    if placed_first:
        await world.place(needs(5))
    world.put(node("new", 2))
    with pytest.raises(Unavailable, match="too old a driver"):
        await world.bind(needs(5), "new")
    assert (world.stats.assumed_pods, world.api.writes) == (0, [])


async def test_preemption_drops_a_node_that_a_rule_refuses():
    fillers = {name: b.pod(f"filler-{name}", node=name, cpu="8") for name in ("old", "new")}
    world = drivers(*fillers.values())
    candidates = {name: Victims([pod["metadata"]["uid"]]) for name, pod in fillers.items()}
    assert list(await world.engine.preempt(decode(needs(5, cpu="1", priority=9)), candidates)) == ["new"]


async def test_eviction_spares_a_node_that_a_rule_refuses():
    blockers = [
        b.pod(f"on-{name}", node=name, labels={"a": "1"}, priority=p) for name, p in [("old", 0), ("new", 5)]
    ]
    world = drivers(*blockers, preempt=True)
    await world.place(needs(5, priority=9, anti_affinity=[b.pod_term({"a": "1"})]))
    assert await world.advance() == [("evict", "on-new")]


async def test_a_pod_is_steered_and_woken_by_what_a_rule_says():
    window = [node(f"n{i}", 1) for i in range(100)]
    world, offered = drivers(*window), [f"n{i}" for i in range(100)]
    await world.place(needs(5, "steered"), offered)
    assert await world.advance() == [("nominate", "steered", "new")]
    await world.place(needs(10, "refused"), offered)
    world.put(node("old", 10))
    assert await writes(world) == [("nominate", "refused", "old")]


async def test_a_new_config_drops_only_the_results_of_the_rules_that_changed():
    named = {"name": "named", "cel": 'node.name != "new"'}
    world = World(node("old", 1), node("new", 9), config=config(rules=[DRIVER, named]))
    assert not (await world.filter(needs(5))).nodes
    with pytest.raises(BadField):
        await world.engine.reconfigure(config(rules=[named | {"cel": "true"}, DRIVER | {"cel": "1 +"}]))
    assert not (await world.filter(needs(5))).nodes
    await world.engine.reconfigure(config(rules=[DRIVER, named | {"cel": "true"}]))
    assert (await writes(world))[0][1] == "p"
    assert ((await world.filter(needs(5))).nodes, asked(world)) == (["new"], 2)


@pytest.mark.parametrize(
    ("selection", "again"),
    [
        ({"all": True}, 2),
        ({"class_ids": "own"}, 2),
        ({"class_ids": ("0" * 32,)}, 0),
        ({"predicates": ("driver-version",), "nodes": ("old",)}, 1),
        ({"predicates": ("NodeResourcesFit",)}, 0),
    ],
)
async def test_invalidation_selects_a_rules_results(selection, again):
    world = drivers()
    await world.filter(needs(5))
    if selection.get("class_ids") == "own":
        selection = {"class_ids": (world.class_id(needs(5)),)}
    world.engine.invalidate(Selection(**selection))
    await world.filter(needs(5))
    assert asked(world) == 2 + again
