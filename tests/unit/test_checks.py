"""External checks."""

import pytest

from devkit.builders import members, node, pod
from extender.checks.reports import CheckAnswer
from extender.model.api_server import ApiError
from extender.model.errors import BadField, BadInput, Unavailable
from extender.scheduling.answers import Victims
from tests.driver import World, decode
from tests.unit.gangs import config, held, outcome, run_whole, states

ML = {"team": "ml"}
BUDGET = {"name": "budget", "selector": {"matchLabels": ML}, "backoff": "10s", "retryLimit": 2}


def checked(*objects, **check):
    return World(node("n1", pods=2), *objects, config=config(checks=[BUDGET | check]))


async def answer(world, state, pod="w", **fields):
    return await world.engine.checks.answer(CheckAnswer("budget", state, "default", pod, **fields))


async def ask(world, name="w"):
    return await outcome(world, world.api.pods[name])


def with_condition(status, reason="", **fields):
    condition = {"type": "eqclass.extender/budget", "status": status, "reason": reason, **fields}
    return pod("w", labels=ML, status={"conditions": [condition]})


@pytest.mark.parametrize(
    ("status", "reason", "expected"),
    [
        ("True", "Rejected", "n1"),
        ("False", "Retry", "check budget is Retry"),
        ("False", "Rejected", "check budget is Rejected"),
        ("False", "Ready", "check budget is Pending"),
        ("Unknown", "Retry", "check budget is Pending"),
        ("true", "", "check budget is Pending"),
    ],
)
async def test_the_condition_is_the_state(status, reason, expected):
    assert await outcome(checked(), with_condition(status, reason)) == expected


@pytest.mark.parametrize(
    ("check", "needed"),
    [
        ({}, True),
        ({"selector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["ml"]}]}}, False),
        ({"namespaces": ["default"]}, True),
        ({"namespaces": ["other"]}, False),
        ({"queues": ["gpu"]}, True),
        ({"queues": ["cpu"]}, False),
    ],
)
async def test_a_pod_needs_a_check_if_everything_given_matches(check, needed):
    queued = pod("w", labels=ML | {"kueue.x-k8s.io/queue-name": "gpu"})
    assert (await outcome(checked(**check), queued) != "n1") is needed


@pytest.mark.parametrize(
    ("checks", "cause"),
    [
        ([BUDGET, BUDGET], "already the name"),
        ([BUDGET | {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}], "needs values"),
        (
            [BUDGET | {"selector": {"matchExpressions": [{"key": "a", "operator": "in"}]}}],
            "not a label selector",
        ),
        ([BUDGET | {"maxBackoff": "1s"}], "longer than maxBackoff"),
    ],
)
async def test_a_bad_check_is_refused_and_the_old_ones_stay(checks, cause):
    world = checked(pod("w", labels=ML))
    with pytest.raises(BadField, match=cause):
        await world.engine.reconfigure(config(checks=checks))
    assert await ask(world) == "check budget is Pending"


async def test_a_check_taken_out_of_the_config_wakes_its_pods():
    world = checked(pod("w", labels=ML))
    await ask(world)
    assert await world.advance(3600) == []
    await world.engine.reconfigure(config())
    assert await world.advance() == [("nominate", "w", "n1")]


async def test_one_open_check_holds_back_the_gang_and_one_call_sets_them_all():
    gang = [*members("g", 2, 1, prefix="w", labels=ML), *members("g", 2, 1)]
    world = checked(*gang)
    assert await ask(world, "g0") == "gang g: check budget is Pending"
    assert await ask(world, "w0") == "check budget is Pending"
    assert (await states(world), world.stats.reserved_pods) == ({"g": "WaitingForChecks"}, 0)
    outcomes = await answer(world, "Ready", "", gang="g")
    assert [each.ignored_because for each in outcomes] == ["the pod does not need this check", ""]
    await run_whole(world, [world.api.pods["g0"], world.api.pods["w0"]])


async def test_retry_backs_off_twice_as_long_each_time_and_ends_in_rejected():
    world = checked(pod("w", labels=ML))
    for backoff in (10, 20):
        await answer(world, "Retry")
        await world.advance()
        await world.advance(backoff - 1)
        assert await ask(world) == "check budget is Retry"
        world.put(world.api.pods["w"])
        await world.advance(1)
        assert await ask(world) == "check budget is Pending"
    await answer(world, "Retry")
    await world.advance()
    await world.advance(10**6)
    assert not (await answer(world, "Ready"))[0].changed
    assert await ask(world) == "check budget is Rejected"
    assert (await answer(world, "Pending"))[0].attempt == 1
    await answer(world, "ready")
    assert await ask(world) == "n1"


async def test_a_back_off_that_ran_out_before_a_restart_is_not_served_again():
    world = checked(with_condition("False", "Retry", lastTransitionTime="2020-01-01T00:00:00Z"))
    await world.advance()
    assert await ask(world) == "check budget is Pending"


@pytest.mark.parametrize(
    ("earlier", "state", "fields", "cause"),
    [
        ("Retry", "Retry", {}, "already Retry"),
        ("Ready", "Retry", {}, "already Ready"),
        ("Rejected", "Retry", {}, "until it is reset"),
        ("Pending", "Retry", {"attempt": 2}, "meant for attempt 2"),
        ("Pending", "Ready", {"uids": frozenset(["earlier"])}, "another pod of this name"),
    ],
)
async def test_a_late_repeated_or_misdirected_answer_changes_nothing(earlier, state, fields, cause):
    world = checked(pod("w", labels=ML))
    await answer(world, earlier)
    world.api.writes.clear()
    (result,) = await answer(world, state, **fields)
    assert cause in result.ignored_because
    assert (result.state, result.changed, world.api.writes) == (earlier, False, [])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"check": "quota"}, "unknown check 'quota'; the config has: budget"),
        ({"state": "Yes"}, "unknown state 'Yes'"),
        ({"pod": "x"}, "no pod 'x'"),
        ({"pod": "", "gang": "x"}, "no gang 'x'"),
        ({"gang": "x"}, "either a pod or a gang"),
        ({"message": "x" * 2000}, "longer than 1024"),
    ],
)
async def test_a_bad_answer_names_the_cause(fields, cause):
    world = checked(pod("w", labels=ML))
    good = {"check": "budget", "state": "Ready", "namespace": "default", "pod": "w"}
    with pytest.raises(BadInput, match=cause):
        await world.engine.checks.answer(CheckAnswer(**good | fields))
    assert world.api.writes == []


async def test_a_write_that_fails_is_reported():
    world = checked(pod("w", labels=ML))
    world.api.failures["set_conditions"] = ApiError(409, "changed")
    with pytest.raises(Unavailable, match="cannot set the check on the pod 'w': changed"):
        await answer(world, "Ready")


async def test_an_approval_that_is_withdrawn_frees_the_room_and_stops_the_bind():
    world = checked(*members("g", 2, labels=ML))
    await answer(world, "Ready", "", gang="g")
    assert await ask(world, "g0") == "n1"
    await answer(world, "Rejected", "g0")
    with pytest.raises(Unavailable, match="check budget is Rejected"):
        await world.bind(world.api.pods["g0"], "n1")
    await world.advance()
    assert world.engine.cluster.ledger.uids() == {}


async def test_a_placed_member_whose_check_reopens_gives_its_room_up_though_its_gang_goes_on():
    gang = members("g", 2, 3, labels=ML)
    world = World(node("n1", pods=3), *gang, config=config(checks=[BUDGET]))
    await answer(world, "Ready", "", gang="g")
    assert [await ask(world, "g0"), await ask(world, "g1")] == ["n1", "n1"]
    await answer(world, "Rejected", "g0")
    await world.advance()
    assert (await ask(world, "g0")).startswith("check budget is Rejected")
    await world.advance()
    assert [held(world, [each]) for each in gang] == [[], ["n1"], ["n1"]]


async def test_a_waiting_pod_evicts_nobody_and_loses_a_nomination():
    low = pod("low", node="n1", cpu="8")
    waiting = pod("w", labels=ML, cpu="1", priority=9, status={"nominatedNodeName": "n1"})
    world = checked(low, waiting)
    assert await world.engine.preempt(decode(waiting), {"n1": Victims([low["metadata"]["uid"]])}) == {}
    assert [write for _ in range(2) for write in await world.advance(1)] == [("nominate", "w", "")]
    assert world.stats.reserved_pods == 0
