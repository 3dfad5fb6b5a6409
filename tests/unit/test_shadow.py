"""Shadow verdicts, with events in the orders that watch lag produces."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from devkit import builders as b
from extender.model.api_server import ApiError, ClusterApi
from extender.model.kinds import POD
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from extender.shadow import observer as shadow_module
from extender.shadow.observer import Shadow
from extender.shadow.read_only import ReadOnly
from tests.driver import FakeApi, decode
from tests.kube.fakes import background, eventually
from tests.unit.test_rules import DRIVER, MIN_DRIVER, config

WEB = {"app": "web"}
SPREAD = {"labels": WEB, "spread": [b.spread(WEB)]}
APART = {"labels": WEB, "anti_affinity": [b.pod_term(WEB)]}
FOLLOWER = {"pod_affinity": [b.pod_term(WEB)]}
A, B = b.node("a", zone="a", cpu=2), b.node("b", zone="b")
TAINTED_A = b.node("a", zone="a", cpu=2, taints=[b.taint("t")])


class Gone(dict):
    pass


def placed(name, node, **options):
    return [b.pod(name, **options), b.pod(name, node=node, **options)]


@asynccontextmanager
async def shadowing(existing, **settings):
    """An hour passes after the first list, and a millisecond with each look at the clock."""
    now = 0.0

    def clock():
        nonlocal now
        return (now := now + 0.001)

    shadow = Shadow(engine := Engine(ReadOnly(FakeApi()), Settings(**settings), clock))
    for obj in existing:
        shadow.put(decode(obj))
    shadow.set_synced(True)
    now += 3600
    async with background(shadow.run()):
        yield shadow, engine


@pytest.fixture(autouse=True)
def short_lag(monkeypatch):
    monkeypatch.setattr(shadow_module, "LAG_SECONDS", 0.02)


FULL, WEB_ON_A = b.pod("full", node="a", cpu=2), b.pod("w", node="a", labels=WEB)
WEB_ON_B = b.pod("v", node="b", labels=WEB)
FAR_DISK, CLAIM = b.persistent_volume("v", zone="b", claim="c"), b.persistent_volume_claim("c", volume="v")
CASES = {
    "it fits": ([A], placed("p", "a", cpu=2), "agreed"),
    "no room": ([A, FULL], placed("p", "a", cpu=1), "refused"),
    "room only afterwards": ([A, FULL], [*placed("p", "a", cpu=1), Gone(FULL)], "refused"),
    "an old taint": ([TAINTED_A], [*placed("p", "a"), B], "refused"),
    "anti-affinity": ([A, WEB_ON_A], [*placed("p", "a", **APART), WEB_ON_B], "refused"),
    "skew": ([A, B, WEB_ON_A], [*placed("p", "a", **SPREAD), b.pod("other", node="b")], "refused"),
    "a disk in another zone": ([A, FAR_DISK, CLAIM], placed("p", "a", claims=["c"]), "refused"),
    "the node is seen late": ([], [*placed("p", "a"), A], "agreed"),
    "the node is gone": ([A], [Gone(A), *placed("p", "a")], "unsure"),
    "the taint's end is seen late": ([TAINTED_A], [*placed("p", "a"), A], "agreed"),
    "the scheduler saw the taint late": ([A], [TAINTED_A, *placed("p", "a")], "unsure"),
    "binds land out of order": ([A, B, WEB_ON_A], [*placed("p", "a", **SPREAD), WEB_ON_B], "agreed"),
    "a peer is still binding": (
        [A, B, WEB_ON_A, b.pod("v", labels=WEB)],
        placed("p", "a", **SPREAD),
        "unsure",
    ),
    "a peer just left": ([A, B, WEB_ON_A, WEB_ON_B], [Gone(WEB_ON_B), *placed("p", "a", **SPREAD)], "unsure"),
    "it lands before its leader": ([A], [*placed("p", "a", **FOLLOWER), WEB_ON_A], "agreed"),
    "it has no leader": ([A], placed("p", "a", **FOLLOWER), "refused"),
    "a neighbour was relabelled": (
        [A, b.pod("w", node="a")],
        [WEB_ON_A, *placed("p", "a", **APART)],
        "unsure",
    ),
    "its disk's change is seen late": (
        [A, FAR_DISK, CLAIM],
        [*placed("p", "a", claims=["c"]), b.persistent_volume("v", zone="a", claim="c")],
        "agreed",
    ),
}


@pytest.mark.parametrize("case", CASES)
async def test_verdicts(case, caplog):
    existing, events, expected = CASES[case]
    async with shadowing(existing) as (shadow, _):
        for event in events:
            (shadow.remove if isinstance(event, Gone) else shadow.put)(decode(event))
        await eventually(lambda: any(shadow.verdicts.values()))
    assert shadow.verdicts == {"agreed": 0, "refused": 0, "unsure": 0} | {expected: 1}
    assert ("would have refused 'default/p' on 'a'" in caplog.text) == (expected == "refused")


async def test_rules_are_asked_and_only_our_schedulers_placements_count(caplog):
    needs = {"annotations": {MIN_DRIVER: "5"}}
    nodes = [b.node("old", labels={"driver": "1"}), b.node("new", labels={"driver": "9"})]
    async with shadowing(nodes, config=config(rules=[DRIVER])) as (shadow, engine):
        for event in [
            *placed("foreign", "old", schedulerName="other", **needs),
            b.pod("static", node="old", **needs),
            *placed("good", "new", **needs),
            *placed("bad", "old", **needs),
        ]:
            shadow.put(decode(event))
        await eventually(lambda: shadow.verdicts["refused"])
    stats = engine.stats()
    assert shadow.verdicts == {"agreed": 1, "refused": 1, "unsure": 0}
    assert (stats.misses, stats.hits, stats.bound_pods) == (1, 1, 4)
    assert "too old a driver" in caplog.text


async def test_a_placement_seen_in_a_relist_is_not_judged():
    pending, bound = map(decode, placed("p", "a", cpu=1))
    async with shadowing([A, FULL]) as (shadow, engine):
        shadow.put(pending)
        shadow.set_synced(False)
        shadow.put(bound)
        shadow.retain(POD, {bound.uid})
        shadow.set_synced(True)
        await eventually(lambda: any(shadow.verdicts.values()))
    assert (shadow.verdicts["unsure"], engine.stats().bound_pods, engine.synced) == (1, 1, True)


async def test_the_summary_includes_a_dispute_that_is_still_open(monkeypatch, caplog):
    caplog.set_level("INFO", "extender")
    monkeypatch.setattr(shadow_module, "LAG_SECONDS", 600)
    async with shadowing([A, FULL]) as (shadow, engine), background(shadow.report()):
        for event in placed("p", "a", cpu=1):
            shadow.put(decode(event))
        await eventually(lambda: engine.stats().bound_pods == 2)
    assert "Insufficient cpu" in caplog.text
    assert "shadow summary: 1 placements: 0 agreed, 0 refused, 1 unsure" in caplog.text


async def test_every_method_of_the_api_is_a_read_or_refused():
    methods = {name: each for name, each in vars(ClusterApi).items() if asyncio.iscoroutinefunction(each)}
    writes = [name for name in methods if not name.startswith(("read_", "list_"))]
    assert {"bind", "evict"} < set(writes)
    assert all(hasattr(ReadOnly, name) for name in methods)
    for name in writes:
        with pytest.raises(ApiError, match="--shadow"):
            await getattr(ReadOnly(None), name)(*[None] * (methods[name].__code__.co_argcount - 1))
