"""Steering, refusing and waking. The scheduler's part is played by hand, so that each step can be seen."""

import msgspec
import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.config import DEFAULT_CONFIG, ScoringConfig
from extender.scheduling.answers import Selection, Victims
from extender.scheduling.refusals import STEERED
from tests.driver import World, decode

WINDOW = [f"n{i}" for i in range(100)]
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
WEB = {"app": "web"}


def cluster(rare=1, **settings):
    rare_nodes = [b.node(f"rare{i}", labels={"rare": "yes"}) for i in range(rare)]
    return World(*map(b.node, WINDOW), *rare_nodes, **settings)


def picky(name="p", nominated=None, **options):
    status = UNSCHEDULABLE | b.present(nominatedNodeName=nominated)
    return b.pod(name, cpu="5", node_selector={"rare": "yes"}, status=status, **options)


async def call(world, pod, offered=WINDOW, verb="place"):
    world.put(pod)
    return await getattr(world, verb)(pod, offered)


@pytest.mark.parametrize("verb", ["place", "filter"])
async def test_a_miss_reserves_and_nominates_the_node_that_fits(verb):
    world = cluster()
    result = await call(world, picky(), verb=verb)
    assert (result.nodes, result.failed, set(result.unresolvable.values())) == ([], {}, {STEERED})
    assert STEERED not in (await call(world, picky("rival"), verb=verb)).unresolvable.values()
    assert await world.advance() == [("nominate", "p", "rare0")]
    assert (await call(world, picky(nominated="rare0"), ["rare0"], verb)).nodes == ["rare0"]
    assert await world.advance(2) == []
    assert (world.stats.assumed_pods, world.stats.reserved_pods) == (1, 0)


async def test_a_retry_that_overtakes_the_nomination_keeps_the_target():
    world = cluster(rare=20)
    for _ in range(3):
        await call(world, picky())
    assert len(await world.advance()) == 1


async def test_a_nomination_that_the_scheduler_clears_is_set_again_but_not_for_ever():
    world, writes = cluster(), []
    await call(world, picky())
    for _ in range(10):
        if latest := await world.advance():
            writes += latest
            world.put(picky(nominated="rare0"), picky())
    assert writes == [("nominate", "p", "rare0")] * 4
    assert world.stats.reserved_pods == 0


async def test_after_three_refused_targets_the_pod_is_woken_with_back_off():
    world, targets = cluster(rare=20), [None]
    for _ in range(3):
        await call(world, picky(nominated=targets[-1]))
        ((_, _, target),) = await world.advance()
        targets.append(target)
    assert len(set(targets)) == 4
    await call(world, picky(nominated=targets[-1]))
    world.put(picky())
    assert (await world.advance(0.5), world.stats.reserved_pods) == ([], 0)
    assert await world.advance(1) == [("wake", "p")]


async def test_a_pass_over_the_whole_cluster_is_not_steered_or_woken_until_another_node_fits():
    world = cluster()
    await call(world, picky(), WINDOW[:99])
    world.put(b.pod("churn", node="n0"))
    assert await world.advance(1) == []
    world.put(b.node("new", labels={"rare": "yes"}))
    assert await world.advance() == [("nominate", "p", "new")]


async def test_a_reservation_times_out_only_while_the_scheduler_is_idle():
    world = cluster()
    await call(world, picky())
    await world.advance()
    world.put(picky(nominated="rare0"))
    for index in range(5):
        await world.filter(b.pod(f"busy-{index}"), WINDOW)
        assert await world.advance(4) == []
    assert await world.advance(2) + await world.advance() == [("nominate", "p", "")]
    assert world.stats.reserved_pods == 0


async def test_a_forbidden_nomination_falls_back_to_waking():
    world = cluster()
    world.api.failures["nominate"] = ApiError(403, "forbidden")
    await call(world, picky())
    assert await world.advance() == [("nominate", "p", "rare0")]
    assert (await world.advance(1.5), world.stats.reserved_pods) == ([("wake", "p")], 0)


async def test_the_refusal_does_not_depend_on_the_window():
    nodes = [b.node(f"n{i}", zone="a") for i in range(300)]
    tainted = b.node("tainted", zone="a", taints=[b.taint("k")])
    world = World(*nodes, tainted, b.node("full", zone="a"), b.pod("x", node="full", cpu="8", labels=WEB))
    pod = b.pod("p", cpu="1", anti_affinity=[b.pod_term(WEB, b.ZONE)])
    results = [await call(world, pod, [f"n{i}" for i in range(start, start + 100)]) for start in (0, 150)]
    assert sorted(results[0].unresolvable.values()) == sorted(results[1].unresolvable.values())
    assert results[0].failed == results[1].failed == {"full": "Insufficient cpu"}
    assert len(results[0].unresolvable) == 101
    assert results[0].unresolvable["n0"] == "node(s) didn't match pod anti-affinity rules"


async def test_only_what_the_schedulers_preemption_can_cure_is_resolvable():
    neighbours = [b.pod("x", node="full", cpu="8"), b.pod("y", node="shared", labels=WEB)]
    world = World(b.node("full"), b.node("small", cpu="1"), b.node("shared"), *neighbours)
    pod, offered = b.pod("p", cpu="2", anti_affinity=[b.pod_term(WEB)]), ["full", "small", "shared", "ghost"]
    placed, filtered = await world.place(pod, offered), await world.filter(pod, offered)
    assert (set(placed.failed), set(placed.unresolvable)) == ({"full"}, {"small", "shared", "ghost"})
    assert (set(filtered.failed), set(filtered.unresolvable)) == ({"full", "shared"}, {"small", "ghost"})


async def test_pods_are_woken_by_priority_then_age_and_no_more_than_fit():
    world = cluster(rare=0)
    pods = {name: picky(name, priority=priority) for name, priority in [("new", 0), ("old", 0), ("vip", 1)]}
    for (name, pod), day in zip(pods.items(), (2, 1, 3), strict=True):
        pod["metadata"]["creationTimestamp"] = f"2026-01-0{day}T00:00:00Z"
        assert not (await call(world, pods[name])).nodes
    world.put(b.node("rare0", labels={"rare": "yes"}))
    for name in ("vip", "old", "new"):
        assert await world.advance(0.1) == [("nominate", name, "rare0")]
        assert await world.advance(0.1) == []
        world.remove(pods[name])


async def test_after_a_restart_refused_pods_are_woken_and_nominations_adopted():
    world = cluster(rare=2)
    not_tried_yet = picky("fresh") | {"status": {}}
    world.put(
        picky("theirs", schedulerName="other"), not_tried_yet, picky("a"), picky("b", nominated="rare0")
    )
    assert await world.advance() == []
    assert sorted(await world.advance(1)) == [("nominate", "a", "rare1"), ("wake", "b")]


async def test_nothing_is_reserved_or_written_without_the_lease():
    world = cluster()
    world.engine.set_leading(False)
    world.put(picky())
    assert (await world.advance(2), world.stats.reserved_pods) == ([], 0)
    world.engine.set_leading(True)
    assert await world.advance(1) == [("nominate", "p", "rare0")]


async def test_invalidation_wakes_one_pod_of_each_class_concerned():
    world = cluster(rare=0)
    for pod in (picky("a"), picky("b"), picky("other-class", memory="1Gi")):
        await call(world, pod)
    assert await world.advance(1) == []
    world.engine.invalidate(Selection(class_ids=(world.class_id(picky()),)))
    assert await world.advance() == [("wake", "a")]


@pytest.mark.parametrize(("margin", "steered"), [(None, False), (100, True), (300, False)])
async def test_steering_to_a_much_better_node_is_optional_and_happens_once(margin, steered):
    world = cluster(
        config=msgspec.structs.replace(DEFAULT_CONFIG, scoring=ScoringConfig(steer_margin=margin))
    )
    pod = b.pod("p", preferred_nodes=[(1, b.node_term(b.expression("rare", "Exists")))])
    assert bool((await call(world, pod)).nodes) is not steered
    assert await world.advance() == [("nominate", "p", "rare0")] * steered
    assert (await call(world, pod | {"status": {"nominatedNodeName": "rare0"}})).nodes


async def test_a_scheduler_name_first_seen_in_a_call_has_its_refused_pods_adopted():
    world = cluster()
    world.put(picky(schedulerName="other"))
    assert await world.advance(1) == []
    await world.filter(b.pod("caller", schedulerName="other"), WINDOW)
    assert await world.advance() + await world.advance(1) == [("nominate", "p", "rare0")]


async def test_a_pod_preempts_only_once_the_scheduler_has_refused_its_one_free_node_twice():
    """The first refusal may be for a stale nomination of another pod."""
    world = cluster()
    filler = b.pod("filler", node="rare-full", cpu="8")
    world.put(b.node("rare-full", labels={"rare": "yes"}), filler)
    candidates, answers = {"rare-full": Victims([filler["metadata"]["uid"]])}, []
    for _ in range(2):
        await call(world, picky(priority=1))
        refused = picky(nominated="rare0", priority=1)
        await call(world, refused)
        answers.append(list(await world.engine.preempt(decode(refused), candidates)))
        await world.advance(2)
    assert answers == [[], ["rare-full"]]
