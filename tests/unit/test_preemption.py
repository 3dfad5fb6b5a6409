import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.budget import BudgetSpec, BudgetStatus, DisruptionBudget
from extender.model.meta import ObjectMeta
from extender.model.selectors import LabelSelector
from extender.scheduling.answers import Victims
from tests.driver import World, decode

NOISY = {"app": "noisy"}
VIP = b.pod("vip", cpu="1", priority=100, anti_affinity=[b.pod_term(NOISY)])


def filler(node, **options):
    return b.pod(f"filler-{node}", node=node, cpu="8", **options)


def noisy(name, node, priority=0, **labels):
    return b.pod(name, node=node, priority=priority, labels=NOISY | labels)


def uids(*pods):
    return [pod["metadata"]["uid"] for pod in pods]


def budget(allowed, **labels):
    return DisruptionBudget(
        ObjectMeta("b", "default"), BudgetSpec(LabelSelector(labels)), BudgetStatus(allowed)
    )


async def preempt(world, pod, *nodes):
    return await world.engine.preempt(decode(pod), {node: Victims(uids(filler(node))) for node in nodes})


async def test_a_pod_that_fits_somewhere_evicts_nobody():
    world = World(b.node("n1"), b.node("idle"), filler("n1"))
    assert await preempt(world, VIP, "n1") == await preempt(world, VIP, "n1") == {}


async def test_the_veto_ends_if_the_scheduler_keeps_refusing_the_node_that_we_think_fits():
    world = World(b.node("n1"), b.node("idle"), filler("n1"))
    assert await preempt(world, VIP, "n1") == {}
    assert ("wake", "vip") in await world.advance(2)
    assert list(await preempt(world, VIP, "n1")) == ["n1"]


async def test_no_veto_while_the_scheduler_may_have_given_the_free_node_to_a_pod_that_we_passed():
    world = World(b.node("n1"), b.node("idle"), filler("n1"))
    await world.filter(b.pod("earlier", cpu="8"))
    assert list(await preempt(world, VIP, "n1")) == ["n1"]


async def test_a_candidate_that_we_would_still_refuse_is_dropped_and_no_what_if_is_cached():
    """kubernetes/kubernetes#94418"""
    world = World(b.node("n1"), b.node("n2"), filler("n1"), filler("n2"), noisy("peer", "n1", priority=100))
    before = world.reasons(VIP)
    assert await preempt(world, VIP, "n1", "n2", "ghost") == {"n2": Victims(uids(filler("n2")))}
    assert world.reasons(VIP) == before == dict.fromkeys(["n1", "n2"], ("Insufficient cpu",))


async def test_victims_are_added_where_our_predicates_need_them():
    neighbour = noisy("neighbour", "n1", priority=7)
    world = World(b.node("n1"), filler("n1"), neighbour, b.pod("bystander", node="n1"))
    world.api.budgets = [budget(0, **NOISY)]
    assert await preempt(world, VIP, "n1") == {"n1": Victims(uids(neighbour, filler("n1")), 1)}


async def test_a_pod_that_is_still_being_bound_is_added_to_the_schedulers_victims():
    neighbour, world = noisy("neighbour", None, priority=7), World(b.node("n1"), filler("n1"))
    assert (await world.place(neighbour)).nodes == ["n1"]
    assert await preempt(world, VIP, "n1") == {"n1": Victims(uids(neighbour, filler("n1")))}


async def test_we_evict_a_pod_that_was_still_being_bound_once_it_is():
    world = World(b.node("n1"), preempt=True)
    assert (await world.place(noisy("low", None))).nodes == ["n1"]
    await world.place(VIP)
    assert await world.advance() == []
    world.put(noisy("low", "n1"))
    assert await world.advance(2) == [("wake", "vip")]
    await world.place(VIP)
    assert await world.advance() == [("evict", "low")]


async def test_a_pod_whose_victims_are_leaving_keeps_its_node_resolvable():
    victim = noisy("victim", "n1")
    victim["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    world = World(b.node("n1"), victim | {"status": {"conditions": [preempted]}}, preempt=True)
    for _ in ("trial", "full pass"):
        assert list((await world.place(VIP | {"status": {"nominatedNodeName": "n1"}})).failed) == ["n1"]
    assert await world.advance(1) == []


@pytest.mark.parametrize(
    ("blocker", "pod", "hinted"),
    [
        (noisy("low", "n1"), VIP, True),
        (noisy("peer", "n1", priority=100), VIP, False),
        (noisy("low", "n1", **{"scheduling.x-k8s.io/pod-group": "g"}), VIP, True),
        (noisy("low", "n1"), VIP | {"spec": VIP["spec"] | {"preemptionPolicy": "Never"}}, False),
    ],
)
async def test_who_may_be_evicted_and_the_hint_when_eviction_is_off(blocker, pod, hinted):
    """kubernetes/kubernetes#139270"""
    off, on = World(b.node("n1"), blocker), World(b.node("n1"), blocker, preempt=True)
    assert ("preemption would have helped" in (await off.place(pod)).unresolvable["n1"]) is hinted
    await on.place(pod)
    assert (await off.advance(), await on.advance()) == ([], [("evict", "low")] * hinted)


@pytest.mark.parametrize(("budgets", "victim"), [([], "lowest"), ([budget(0, tier="db")], "higher")])
async def test_the_cheapest_victims_that_budgets_allow_are_evicted(budgets, victim):
    pods = [noisy("higher", "n1", 5), noisy("lowest", "n2", tier="db"), noisy("x", "n3", 5), noisy("y", "n3")]
    world = World(*map(b.node, ["n1", "n2", "n3"]), *pods, b.pod("bystander", node="n2"), preempt=True)
    world.api.budgets = budgets
    await world.place(VIP)
    assert await world.advance() == [("evict", victim)]


async def test_spread_evicts_only_as_many_as_it_must():
    crowd = [noisy(f"crowd-{i}", "n1", priority=i) for i in range(3)]
    nodes = [b.node("n1", zone="a"), b.node("n2", zone="b", unschedulable=True)]
    world = World(*nodes, *crowd, preempt=True)
    await world.place(b.pod("vip", priority=100, labels=NOISY, spread=[b.spread(NOISY, max_skew=3)]))
    assert await world.advance() == [("evict", "crowd-0")]


async def test_the_node_is_held_until_the_victims_are_gone():
    victim = noisy("victim", "n1")
    world = World(b.node("n1"), victim, VIP, preempt=True)
    await world.place(VIP)
    assert await world.advance() == [("evict", "victim")]
    await world.place(VIP)
    assert await preempt(world, VIP, "n1") == {}
    assert await world.advance(1000) == []
    world.remove(victim)
    assert not (await world.place(noisy("replacement", None))).nodes
    assert await world.advance() == [("nominate", "vip", "n1")]


async def test_a_refused_eviction_releases_the_node_and_is_tried_again_later():
    world = World(b.node("n1"), noisy("victim", "n1"), preempt=True)
    world.api.failures["evict"] = ApiError(429, "budget")
    await world.place(VIP)
    assert (await world.advance(), world.stats.reserved_pods) == ([("evict", "victim")], 0)
    assert await world.advance(2) == [("wake", "vip")]
