"""Who is bound while the scheduler's call waits, in which order, and what happens when a bind fails."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from devkit import builders as b
from extender.model.api_server import ApiError
from extender.model.meta import OPT_OUT_ANNOTATION
from extender.plugin import NodePredicate, Predicate, failing
from extender.pods.phases import Binding
from extender.scheduling import batch
from extender.scheduling.answers import Selection, Victims
from extender.scheduling.sending import MAX_IN_FLIGHT
from tests.driver import World, batching, decode
from tests.unit.gangs import bound_to, config

CALLED = b.pod("called")
UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def nodes(count, **options):
    return [b.node(f"n{index}", **options) for index in range(count)]


def replicas(app, count, **options):
    return [b.pod(f"{app}-{index}", labels={"app": app}, **options) for index in range(count)]


def aged(pod, second):
    created = f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"
    return pod | {"metadata": pod["metadata"] | {"creationTimestamp": created}}


def binds(world):
    return {write[1]: write[2] for write in world.api.writes if write[0] == "bind"}


async def bound_during(world, called=CALLED):
    world.put(called)
    await world.place(called)
    return binds(world)


async def test_the_called_pod_gets_its_node_first_and_the_rest_are_bound():
    solo = replicas("solo", 5, anti_affinity=[b.pod_term({"app": "solo"})])
    world = batching(*nodes(4), *solo)
    (own,) = (await world.place(solo[4])).nodes
    assert list(binds(world)) == ["solo-0", "solo-1", "solo-2"]
    assert {own, *binds(world).values()} == set(world.node_names)
    assert world.stats.batch_bound == 3


async def test_each_bound_pod_gets_its_event():
    world = batching(*nodes(1), b.pod("p"))
    await bound_during(world)
    await world.engine.events.finish()
    assert [(each.reason, each.note) for each in world.api.created_events] == [
        ("Scheduled", "Successfully assigned default/p to n0")
    ]


async def test_a_call_for_a_pod_that_is_refused_serves_too():
    world = batching(*nodes(1), b.pod("p"))
    assert await bound_during(world, b.pod("huge", cpu="100")) == {"p": "n0"}


@pytest.mark.parametrize("count", [8, 200], ids=["one by one", "enough for a plan"])
async def test_scarce_room_goes_by_priority_and_then_by_age_across_classes(patient, count):
    pods = [
        aged(b.pod(f"p{second}", cpu="1", memory=f"{second % 2 + 1}Mi"), second) for second in range(count)
    ]
    vip = aged(b.pod("vip", cpu="1", priority=5), count)
    world = batching(*nodes(1, cpu=count // 2 + 1), *reversed(pods), vip)
    assert list(await bound_during(world)) == ["vip", *(f"p{second}" for second in range(count // 2))]


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        (b.pod("p", schedulingGates=[{"name": "example.com/later"}]), "gated"),
        (b.pod("p", status={"nominatedNodeName": "n0"}), "nominated"),
        (b.pod("p", claims=["unbound"]), "volumes"),
        (b.pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]), "devices"),
        (b.pod("p", fieldOfANewerRelease=True), "unknown_field"),
        (b.pod("p", labels={"team": "ml"}), "check"),
    ],
)
async def test_a_pod_that_needs_the_scheduler_or_must_wait_is_left_alone(pod, reason):
    checks = config(checks=[{"name": "budget", "selector": {"matchLabels": {"team": "ml"}}}])
    world = batching(*nodes(1), b.persistent_volume_claim("unbound"), pod, b.pod("plain"), config=checks)
    assert await bound_during(world) == {"plain": "n0"}
    assert world.engine.batch.why_not(decode(pod)) == reason


async def test_the_pods_of_another_scheduler_are_left_alone():
    assert await bound_during(batching(*nodes(1), b.pod("p", schedulerName="other"))) == {}


async def test_nothing_is_bound_without_the_schedulers_file_or_with_a_plugin_that_is_unknown():
    unknown = {"plugins": {"filter": {"enabled": [{"name": "Homemade"}]}}}
    objects = (*nodes(1), b.pod("p"))
    for world in (World(*objects), batching(*objects, batch=False), batching(*objects, profile=unknown)):
        assert await bound_during(world) == {}
        assert await world.advance(1) == []


async def test_a_higher_priority_that_needs_the_scheduler_goes_first():
    vip = b.pod("vip", priority=10, fieldOfANewerRelease=True)
    world = batching(*nodes(1), vip, b.pod("low"), b.pod("higher", priority=11))
    assert await bound_during(world) == {"higher": "n0"}


async def test_a_called_pod_does_not_wait_for_the_binds_of_lower_priorities():
    world = batching(*nodes(1), b.pod("low"), b.pod("peer", priority=10))
    assert await bound_during(world, b.pod("vip", priority=10)) == {"peer": "n0"}


async def test_room_is_left_for_a_parked_higher_priority_that_only_the_scheduler_places():
    vip = b.pod("vip", cpu="6", priority=10, fieldOfANewerRelease=True, status=UNSCHEDULABLE)
    assert len(await bound_during(batching(*nodes(1), vip, *replicas("low", 8, cpu="1")))) == 2


async def test_the_room_of_victims_is_kept_for_the_pod_that_preempted_them():
    victim, vip = (
        b.pod("victim", cpu="8", node="n0"),
        b.pod("vip", cpu="8", priority=10, status=UNSCHEDULABLE),
    )
    world = batching(*nodes(1), victim, vip, *replicas("low", 2, cpu="4"))
    assert await world.engine.preempt(decode(vip), {"n0": Victims([victim["metadata"]["uid"]])})
    world.remove(victim)
    assert set(await bound_during(world)) <= {"vip"}
    world.put(vip | {"status": UNSCHEDULABLE | {"nominatedNodeName": "n0"}})
    assert set(await bound_during(world)) <= {"vip"}


async def paused_in_a_batch(world, called=CALLED):
    """Returns a function that lets the binds that are in flight, and the call, finish."""
    world.api.failures["bind"] = answer = asyncio.Event()
    world.put(called)
    call = asyncio.create_task(world.place(called))
    while not binds(world):  # noqa: ASYNC110 (the fake only keeps a list)
        await asyncio.sleep(0)

    async def finish():
        first = set(binds(world))
        answer.set()
        world.answer = await call
        return {name: node for name, node in binds(world).items() if name not in first}

    return finish


@pytest.fixture
def patient(monkeypatch):
    """So that a slow machine gets as far in one call as a fast one."""
    monkeypatch.setattr(batch, "HOLD_SECONDS", 60)


async def test_a_higher_priority_that_arrives_overtakes_the_plan(patient):
    world = batching(*nodes(3), *replicas("low", 200))
    finish = await paused_in_a_batch(world)
    world.put(b.pod("vip", priority=10))
    later = list(await finish())
    assert later[0] == "vip"
    assert len(binds(world)) == 201


async def test_what_changes_after_the_plan_is_seen_before_each_bind(patient):
    pods = replicas("web", 200)
    world = batching(*nodes(4), *pods)
    finish = await paused_in_a_batch(world)
    world.put(b.node("n0", unschedulable=True), b.pod("web-198", node_selector={"no": "such"}))
    world.remove(b.node("n1"))
    world.remove(pods[199])
    later = await finish()
    assert set(later.values()) == {"n2", "n3"}
    assert not {"web-198", "web-199"} & set(later)


@pytest.mark.parametrize("count", [40, 200], ids=["one by one", "enough for a plan"])
async def test_a_pod_that_comes_to_need_the_scheduler_during_a_batch_is_left_alone(patient, count):
    last = b.pod("last", requests={"example.com/gpu": 1})
    world = batching(*nodes(3, resources={"example.com/gpu": 100}), *replicas("web", count), last)
    finish = await paused_in_a_batch(world)
    spec = {"extendedResourceName": "example.com/gpu"}
    world.put(b.resource("resource.k8s.io/v1", "DeviceClass", "gpu", spec=spec))
    await finish()
    assert len(binds(world)) == count
    assert "last" not in binds(world)


async def test_no_bind_is_sent_once_the_lease_is_lost(patient):
    world = batching(*nodes(3), *replicas("web", 200))
    finish = await paused_in_a_batch(world)
    world.engine.set_leading(False)
    assert await finish() == {}


async def test_a_call_that_the_scheduler_hangs_up_ends_its_binds_and_they_keep_their_room(patient):
    world = batching(*nodes(3), *replicas("web", 200), CALLED)
    world.api.failures["bind"] = asyncio.Event()
    call = asyncio.create_task(world.place(CALLED))
    while not binds(world):  # noqa: ASYNC110 (the fake only keeps a list)
        await asyncio.sleep(0)

    call.cancel()
    await asyncio.wait([call])
    await world.advance()

    phases = [each.phase for each in world.engine.pods.in_phase[Binding]]
    assert len(phases) == MAX_IN_FLIGHT
    assert not any(each.in_flight for each in phases)


async def test_the_called_pod_is_judged_again_if_its_node_changed_while_it_waited():
    world = batching(*nodes(1), b.pod("p"))
    finish = await paused_in_a_batch(world)
    world.put(b.node("n0", unschedulable=True))
    await finish()
    assert world.answer.nodes == []


async def test_the_called_pod_is_judged_again_if_the_pod_that_it_needs_left_while_it_waited():
    database = b.pod("db", node="n0", labels={"app": "db"})
    world = batching(*nodes(2), database, b.pod("p"))
    finish = await paused_in_a_batch(world, b.pod("called", pod_affinity=[b.pod_term({"app": "db"})]))
    world.remove(database)
    await finish()
    assert (world.answer.nodes, world.stats.assumed_pods) == ([], 0)


async def test_the_called_pod_stays_beside_those_that_were_bound_beside_it():
    unscored = {"plugins": {"score": {"disabled": [{"name": "InterPodAffinity"}]}}}
    web = b.pod("web", cpu="4", pod_affinity=[b.pod_term({"app": "db"})])
    world = batching(*nodes(2), web, profile=unscored)
    finish = await paused_in_a_batch(world, b.pod("db", cpu="1", labels={"app": "db"}))
    world.put(b.node("new"))
    await finish()
    assert world.answer.nodes == [binds(world)["web"]]


@pytest.fixture
def with_plugin(monkeypatch, patient):
    def build(plugin, *objects):
        monkeypatch.setattr("extender.rules.plugin.load_plugin", lambda _: plugin)
        monkeypatch.setattr(batch, "_RULE_WAIT_SECONDS", 60)
        return batching(*objects, config=config(plugins=[{"name": "own"}]))

    return build


class ForEveryPod:
    @staticmethod
    def fragment_of(pod, cluster):
        return "any"


async def test_an_answer_that_is_revoked_during_a_batch_is_not_used(with_plugin):
    revoked = set()

    class Licensed(ForEveryPod, NodePredicate):
        def check(self, node):
            return "node(s) had no licence" if node.name in revoked else None

    world = with_plugin(Licensed, *nodes(3), *replicas("web", 200))
    finish = await paused_in_a_batch(world)
    revoked.add("n0")
    world.engine.invalidate(Selection(nodes=["n0"]))
    assert "n0" not in (await finish()).values()
    assert len(await bound_during(world)) == 200


async def test_a_rule_that_depends_on_pods_sees_each_one_placed(with_plugin):
    class Alone(ForEveryPod, Predicate):
        messages = ("node(s) were in use",)
        depends_on_pods = True

        def evaluate(self, rows):
            return failing(self.nodes.used["pods"][rows] > 0)

    world = with_plugin(Alone, *nodes(4), *replicas("web", 9))
    placed = await bound_during(world)
    assert len(placed) == len(set(placed.values())) == 3


async def test_opted_out_pods_are_bound_and_use_no_cached_answer():
    pods = replicas("solo", 4, annotations={OPT_OUT_ANNOTATION: "true"}, ports=[b.host_port(80)])
    world = batching(*nodes(3), *pods)
    assert Counter((await bound_during(world, b.pod("huge", cpu="100"))).values()) == dict.fromkeys(
        world.node_names, 1
    )
    assert (world.stats.hits, world.stats.classes) == (0, 1)


@pytest.mark.parametrize(("status", "held"), [(403, 0), (429, 0), (504, 1), (0, 1)])
async def test_a_failed_bind_keeps_its_room_only_if_it_may_have_been_stored(status, held):
    world = batching(*nodes(1), b.pod("p"))
    world.api.failures["bind"] = ApiError(status, "no")
    await bound_during(world, b.pod("huge", cpu="100"))
    assert (world.stats.assumed_pods, world.stats.batch_bound) == (held, 0)
    await world.advance(6)
    assert (world.stats.assumed_pods, world.api.created_events) == (0, [])


async def test_without_the_right_to_bind_eqclass_says_so_once_and_stops_trying(caplog):
    world = batching(*nodes(1), *replicas("web", 3))
    world.api.failures["bind"] = ApiError(
        403, 'User "x" cannot create resource "pods/binding" in API group ""'
    )
    assert await bound_during(world)
    world.api.writes.clear()
    assert await bound_during(world) == {}
    assert sum("may not bind" in each for each in caplog.messages) == 1


async def test_a_bound_pod_that_the_scheduler_marked_as_unscheduled_is_mended():
    pod = b.pod("p")
    world = batching(*nodes(1), pod)
    await bound_during(world)
    world.put(bound_to(pod, "n0") | {"status": UNSCHEDULABLE})
    await world.advance()
    assert [each["status"] for each in world.api.pods["p"]["status"]["conditions"]] == ["True"]


async def test_a_mark_that_was_seen_before_we_led_is_mended_once_we_do():
    world = batching(*nodes(1))
    world.engine.set_leading(False)
    world.put(b.pod("p", node="n0", status=UNSCHEDULABLE))
    await world.advance()
    assert not world.api.writes
    world.engine.set_leading(True)
    await world.advance()
    assert [each["status"] for each in world.api.pods["p"]["status"]["conditions"]] == ["True"]


async def test_a_pod_that_was_bound_while_the_scheduler_took_it_up_preempts_nobody():
    low, vip = b.pod("low", node="n1"), b.pod("vip", priority=10, node_selector={b.HOSTNAME: "n0"})
    world = batching(*nodes(2), low, vip)
    assert await bound_during(world) == {"vip": "n0"}
    assert await world.engine.preempt(decode(vip), {"n1": Victims([low["metadata"]["uid"]])}) == {}


async def test_a_plan_that_outlasts_the_call_is_followed_by_smaller_ones(monkeypatch):
    now, solve = [0.0], batch.solve_in_slices

    async def slowly(view, demands):
        now[0] += 0.125 * sum(each.count for each in demands)
        return await solve(view, demands)

    async def has_slots(_):
        await asyncio.sleep(0)
        return True

    world = batching(*nodes(2), *replicas("web", 60))
    monkeypatch.setattr(batch, "solve_in_slices", slowly)
    monkeypatch.setattr(batch, "HOLD_SECONDS", 1.0)
    monkeypatch.setattr(batch, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(world.engine.batch.sender, "wait_for_slots", has_slots)
    assert await bound_during(world) == {}
    assert list(await bound_during(world, b.pod("next"))) == [f"web-{index}" for index in range(60)]
