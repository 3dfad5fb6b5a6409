"""The three forms of plugin through the engine, and what becomes of their failures."""

import asyncio
import sys
import threading

import pytest

from devkit import builders as b
from extender.model.errors import BadField, Unavailable
from extender.plugin import AsyncPredicate, NodePredicate, Predicate, failing, parse_selector
from tests.driver import World
from tests.unit.test_rules import asked, config

WRONG = "node(s) were in another tier"
NOT_CHECKED = "node(s) could not be checked (own)"


class ByTier:
    @staticmethod
    def fragment_of(pod, cluster):
        return pod.metadata.labels.get("tier")


class PerNode(ByTier, NodePredicate):
    def check(self, node):
        return None if node.labels["tier"] == self.fragment else WRONG


class Vectorised(ByTier, Predicate):
    messages = (WRONG,)

    def evaluate(self, rows):
        return failing(~self.nodes.labels.match(parse_selector(f"tier={self.fragment}"), rows))


class Async(ByTier, AsyncPredicate):
    async def check(self, nodes):
        await asyncio.sleep(0)
        return {node.name: WRONG for node in nodes if node.labels["tier"] != self.fragment}


class EmptyNode(ByTier, Predicate):
    messages = ("node(s) were in use",)
    depends_on_pods = True

    def evaluate(self, rows):
        return failing(self.nodes.used["pods"][rows] > 0)


def node(name, tier):
    return b.node(name, labels={"tier": tier})


def pod(name="p", tier="gold", **options):
    return b.pod(name, labels={"tier": tier, "own": name}, **options)


def having(base, **members):
    return type("Changed", (base,), members)


@pytest.fixture
def world_of(monkeypatch):
    def build(plugin, *objects, **fields):
        monkeypatch.setattr("extender.rules.plugin.load_plugin", lambda _: plugin)
        settings = config(plugins=[{"name": "own", **fields}])
        return World(node("n1", "gold"), node("n2", "tin"), *objects, config=settings)

    return build


@pytest.mark.parametrize("plugin", [PerNode, Vectorised, Async])
async def test_each_form_runs_once_per_class_and_changed_node(world_of, plugin):
    world = world_of(plugin)
    assert ((await world.filter(b.pod("no-say"))).nodes, asked(world, "own")) == (["n1", "n2"], 0)
    assert (await world.filter(pod("a"))).unresolvable == {"n2": f"{WRONG} (own)"}
    assert ((await world.place(pod("b"))).nodes, asked(world, "own")) == (["n1"], 2)
    world.put(node("n2", "gold"))
    assert ((await world.filter(pod("c"))).nodes, asked(world, "own")) == (["n1", "n2"], 3)


async def test_a_plugin_that_depends_on_pods_sees_those_just_placed(world_of):
    world = world_of(EmptyNode)
    placed = [(await world.place(pod(name))).nodes for name in "abc"]
    assert sorted(placed) == [[], ["n1"], ["n2"]]


async def test_a_pod_does_not_count_against_itself_at_bind(world_of):
    world = world_of(EmptyNode, pod())
    (chosen,) = (await world.place(pod())).nodes
    await world.bind(pod(), chosen)
    assert world.api.writes == [("bind", "p", chosen)]


async def test_a_pod_does_not_count_against_itself_when_it_is_tried_again(world_of):
    world = world_of(EmptyNode, pod(), b.pod("other", node="n2"))
    assert [(await world.place(pod())).nodes for _ in range(2)] == [["n1"], ["n1"]]


async def test_a_nomination_leaves_no_stale_answer(world_of):
    nominee = b.pod("nominee", priority=9, status={"phase": "Pending", "nominatedNodeName": "n1"})
    world = world_of(EmptyNode, nominee)
    assert world.stats.reserved_pods == 1
    await world.filter(pod())
    world.remove(nominee)
    assert (await world.filter(pod())).nodes == ["n1", "n2"]


async def test_raising_on_a_node_refuses_it_until_it_is_asked_again(world_of):
    world = world_of(PerNode, b.node("unlabelled"))
    result = await world.filter(pod())
    assert (result.nodes, result.unresolvable["unlabelled"]) == (["n1"], NOT_CHECKED)
    world.now += 6
    await world.filter(pod())
    assert (asked(world, "own"), world.engine.rule_totals()["own"].errors) == (4, 2)


async def test_an_exit_on_a_node_refuses_that_node(world_of):
    world = world_of(having(PerNode, check=lambda self, node: None if node.name == "n1" else sys.exit(3)))
    result = await world.filter(pod())
    assert (result.nodes, result.unresolvable) == (["n1"], {"n2": NOT_CHECKED})


def test_an_exit_in_configure_is_a_load_error(world_of):
    with pytest.raises(BadField, match="refuses its settings: no licence"):
        world_of(having(PerNode, configure=classmethod(lambda cls, settings: sys.exit("no licence"))))


@pytest.mark.parametrize("answer", [False, True, ""])
async def test_an_answer_that_is_no_reason_never_passes(world_of, answer):
    world = world_of(having(PerNode, check=lambda self, node: answer))
    assert (await world.filter(pod())).unresolvable == {"n1": NOT_CHECKED, "n2": NOT_CHECKED}


@pytest.mark.parametrize(
    "bad", [lambda: 1 / 0, sys.exit, list, object], ids=["raises", "exits", "unhashable", "not JSON"]
)
async def test_failing_on_a_pod_refuses_that_pod_only(world_of, bad):
    def fragment_of(pod, cluster):
        return bad() if pod.metadata.name == "bad" else "gold"

    world = world_of(having(PerNode, fragment_of=staticmethod(fragment_of)))
    assert (await world.filter(pod("bad"))).unresolvable == {"n1": NOT_CHECKED, "n2": NOT_CHECKED}
    assert (await world.filter(pod("good"))).nodes == ["n1"]


async def says_false(self, nodes):
    return {"n1": False}


async def exits(*_):
    sys.exit(3)


async def exits_in_a_task(self, nodes):
    await asyncio.gather(*map(exits, nodes))


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Async, "KeyError"),
        (having(Async, check=exits), "SystemExit"),
        (having(Async, check=exits_in_a_task), "SystemExit"),
        (having(Vectorised, evaluate=lambda self, rows: sys.exit(3)), "SystemExit"),
        (having(Async, check=says_false), "expected a reason or None"),
        (having(Vectorised, evaluate=lambda self, rows: 1 / 0), "ZeroDivisionError"),
        (having(Vectorised, evaluate=lambda self, rows: rows[:1] * 0), "shorter"),
    ],
)
async def test_failing_for_a_batch_follows_on_error_and_is_not_cached(world_of, plugin, message):
    strict, lenient = world_of(plugin, b.node("n3")), world_of(plugin, b.node("n3"), onError="pass")
    for _ in range(2):
        with pytest.raises(Unavailable, match=f"own gave no answer: .*{message}"):
            await strict.filter(pod())
        assert (await lenient.filter(pod())).nodes == ["n1", "n2", "n3"]
    assert asked(strict, "own") == asked(lenient, "own") == 6


async def test_a_blocking_plugin_leaves_the_event_loop_serving(world_of):
    entered, release = threading.Event(), threading.Event()

    def check(self, node):
        entered.set()
        return None if release.wait(30) else "never released"

    world = world_of(having(PerNode, check=check), timeout="7s")
    blocked = asyncio.create_task(world.filter(pod()))
    try:
        assert await asyncio.to_thread(entered.wait, 30)
        assert (await world.filter(b.pod("no-say"))).nodes == ["n1", "n2"]
        assert not blocked.done()
    finally:
        release.set()
    assert (await blocked).nodes == ["n1", "n2"]


async def test_a_refused_config_leaves_the_running_settings_alone(world_of):
    def configure(cls, settings):
        cls.node = settings["node"]

    plugin = having(
        PerNode,
        configure=classmethod(configure),
        check=lambda self, node: None if node.name == self.node else WRONG,
    )
    world = world_of(plugin, settings={"node": "n1"})
    with pytest.raises(BadField, match="ttl"):
        await world.engine.reconfigure(
            config(plugins=[{"name": "own", "settings": {"node": "n2"}, "ttl": "1ms"}])
        )
    assert (await world.filter(pod())).nodes == ["n1"]


@pytest.mark.parametrize(
    ("plugin", "message"), [(len, "not a subclass"), (NodePredicate, "does not define check, fragment_of")]
)
def test_what_is_no_plugin_is_a_load_error(world_of, plugin, message):
    with pytest.raises(BadField, match=message):
        world_of(plugin)
