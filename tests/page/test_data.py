"""The routes that the page polls."""

import re
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LocalServer
from prometheus_client import CollectorRegistry, Histogram

from devkit import builders as b
from extender.insight.batching import REASONS
from extender.model.kinds import NODE, POD
from extender.model.meta import OPT_OUT_ANNOTATION
from extender.server.extender import wire
from extender.server.ui import history as page_history
from extender.server.ui.data import PageData
from extender.server.ui.history import History
from tests.driver import batching
from tests.page import scene
from tests.page.site import engine_on, serving


def reasons_by_node(node_map):
    return {
        name: node_map["reasons"][index]["reason"]
        for zone in node_map["zones"]
        for name, index in zip(zone["nodes"], zone["reasons"], strict=True)
    }


async def read_everything(site):
    """Returns the maps."""
    await site.data("status")
    await site.data("pending")
    return [
        await site.data("nodes", **{"class": row["classId"]}) for row in (await site.data("classes"))["rows"]
    ]


async def test_the_map_says_of_each_node_what_the_scheduler_is_told():
    [pod] = scene.search([0])
    async with serving(engine_on([*scene.nodes_and_load(300), pod], rules=[scene.KERNEL_RULE])) as site:
        [node_map] = await read_everything(site)
        shown = reasons_by_node(node_map)
        told = await site.verb("filter", {"Pod": pod, "NodeNames": list(shown)})
    refused = told["FailedNodes"] | told["FailedAndUnresolvableNodes"]
    refused = {name: reason.replace("unschedulable", "cordoned") for name, reason in refused.items()}
    assert shown == dict.fromkeys(told["NodeNames"], "fits") | refused
    assert len(shown) == sum(reason["nodes"] for reason in node_map["reasons"]) == 300
    assert len(node_map["reasons"]) == 8
    assert {zone["name"] for zone in node_map["zones"]} == set(scene.ZONES)


async def test_looking_changes_no_count_and_caches_nothing():
    cached, *_ = scene.search(range(3))
    objects = [*scene.nodes_and_load(50), *scene.search(range(3)), *scene.stuck(4)]
    async with serving(engine_on(objects, rules=[scene.KERNEL_RULE])) as site:
        engine = site.engine
        assert await site.schedule(cached, [f"node-{index}" for index in range(20)])
        before = repr((engine.stats(), engine.rule_totals(), engine.cluster.ledger.version))
        assert len(await read_everything(site)) == 3
        assert repr((engine.stats(), engine.rule_totals(), engine.cluster.ledger.version)) == before


async def test_the_map_follows_a_change_that_a_rule_reads():
    old, new = (b.node("n", labels={"kernel": version}) for version in ("5.15", "6.8"))
    async with serving(engine_on([old, *scene.search([0])], rules=[scene.KERNEL_RULE])) as site:
        assert reasons_by_node(*await read_everything(site)) == {"n": "node(s) had too old a kernel (kernel)"}
        site.engine.put(NODE.decode(wire.encode(new)))
        assert reasons_by_node(*await read_everything(site)) == {"n": "fits"}


async def test_a_delegate_is_never_called_and_nodes_it_has_not_seen_are_marked():
    calls = []

    async def refuse_n1(request):
        calls.append(await request.json())
        return web.json_response({"NodeNames": ["n0"], "FailedNodes": {"n1": "no licence"}})

    app = web.Application()
    app.router.add_post("/{path:.*}", refuse_n1)
    pod = b.pod("p")
    async with LocalServer(app) as delegate:
        licences = {"name": "licences", "url": str(delegate.make_url("/filter")), "nodeCacheCapable": True}
        engine = engine_on([*(b.node(f"n{index}") for index in range(3)), pod], delegates=[licences])
        async with serving(engine) as site:
            unasked = "may fit: licences has not been asked"
            assert set(reasons_by_node(*await read_everything(site)).values()) == {unasked}
            assert "On 3 of them, licences has not" in str(
                (await site.data("pending"))["rows"][0]["sections"]
            )
            assert calls == []
            await site.verb("filter", {"Pod": pod, "NodeNames": ["n0", "n1"]})
            shown = reasons_by_node(*await read_everything(site))
            assert shown == {"n0": "fits", "n1": "no licence (licences)", "n2": unasked}
            assert len(calls) == 1
        await engine.cache.rules.by_name["licences"].close()


async def test_a_class_whose_pods_are_all_bound_keeps_its_map():
    pod = b.pod("web-0", cpu=5)
    async with serving(engine_on([b.node("n0"), b.node("n1"), pod])) as site:
        await site.schedule(pod, ["n0"])
        [row] = (await site.data("classes"))["rows"]
        assert (row["title"], row["traits"], row["pendingPods"]) == ("like default/web-0", "5 cpu", 0)
        assert reasons_by_node(*await read_everything(site)) == {"n0": "Insufficient cpu", "n1": "fits"}


async def test_pending_pods_are_searched_one_by_one():
    async with serving(engine_on([b.node("n"), *scene.stuck(30)])) as site:
        train, warehouse = (await site.data("pending"))["rows"]
        assert (train["pods"], warehouse["pods"]) == (30, 3)
        assert 47 * 60 <= train["oldestSeconds"] < 57 * 60
        [found] = (await site.data("pending", search="TRAIN-17", offset=500))["rows"]
        assert (found["names"], found["classId"]) == (["ml/train-17"], train["classId"])
        assert (await site.data("classes", search="statefulset/data"))["total"] == 1


async def test_bad_requests_are_named():
    async with serving(engine_on([b.node("n")])) as site:
        for offset in ("-1", "x", "9" * 5000):
            assert (
                "offset must be a whole number" in (await site.data("classes", 400, offset=offset))["message"]
            )
        assert (await site.data("nodes", 404, **{"class": "0" * 32}))["message"].startswith(
            "There is no class"
        )
        for method, path, status in [("POST", "ui/data/status", 405), ("GET", "ui/static/..%2Fpage.py", 404)]:
            async with site.session.request(method, site.url + path, json={}) as response:
                assert response.status == status


async def test_each_sample_holds_only_what_happened_since_the_last(monkeypatch):
    monkeypatch.setattr(page_history, "MAX_SAMPLES", 3)
    engine = engine_on([b.node("n")])
    seconds = Histogram("seconds", "", ["verb"], buckets=(0.001, 0.002, 1), registry=CollectorRegistry())
    history = History(engine, seconds)
    history.sample()
    for name in "abc":
        await engine.filter(POD.decode(wire.encode(b.pod(name))), ["n"])
    for duration in [0.0015] * 100:
        seconds.labels("place").observe(duration)
    history.sample()
    history.sample()
    seconds.labels("place").observe(30)
    history.sample()
    busy, idle, slow = history.samples
    assert (busy.hits, busy.misses, idle.hits, idle.misses, idle.verbs) == (2, 1, 0, 0, {})
    place = busy.verbs["place"]
    assert (place.calls, place.p50, place.p99) == pytest.approx((100, 0.0015, 0.00199))
    assert slow.verbs["place"] == page_history.Latency(1, 1, 1)


def marked(reason):
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": "no"}
    return {"status": {"conditions": [condition]}}


GATE = {"schedulingGates": [{"name": "example.com/hold"}]}
VOLUME = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}


@pytest.mark.parametrize(
    ("minutes_old", "cpu", "spec", "status", "at_once", "later"),
    [
        pytest.param(5, 1, {}, {}, True, True, id="never tried"),
        pytest.param(5, 99, {}, {}, True, True, id="never tried, and too large"),
        pytest.param(5, 1, {}, marked("SchedulerError"), True, True, id="the call did not arrive"),
        pytest.param(5, 1, {}, marked("Unschedulable"), False, True, id="fits again"),
        pytest.param(5, 1, {}, marked("SchedulingGated"), False, True, id="no longer gated"),
        pytest.param(0, 1, {}, {}, False, False, id="new"),
        pytest.param(
            5, 99, {}, marked("Unschedulable"), False, False, id="refused by the scheduler's filters"
        ),
        pytest.param(5, 1, GATE, marked("SchedulingGated"), False, False, id="gated"),
        pytest.param(5, 1, CLAIM, {}, False, False, id="its device claim may be missing"),
        pytest.param(5, 1, VOLUME, {}, False, False, id="its volume may be being provisioned"),
        pytest.param(5, 1, {"schedulerName": "other"}, {}, False, False, id="another scheduler's"),
    ],
)
async def test_silence_is_a_fault_only_if_a_call_is_due(minutes_old, cpu, spec, status, at_once, later):
    [pod] = scene.replicas("Job", "default/job", [0], minutes_old, cpu=cpu)
    storage = b.storage_class("slow"), b.persistent_volume_claim("data", storage_class="slow")
    world = batching(b.node("n"), *storage, pod | {"spec": pod["spec"] | spec} | status)
    data = PageData(world.engine)
    for world.now, overdue in [(119, False), (120, at_once), (149, at_once), (150, later)]:
        assert await data.uncalled() == ({"pods": 1, "seconds": world.now} if overdue else None)
    world.engine.set_leading(False)
    assert await data.uncalled() is None


async def test_a_pod_says_what_explain_says_of_it_beside_the_remedies():
    pod = b.pod("p", annotations={OPT_OUT_ANNOTATION: "true"}) | marked("Unschedulable")
    async with serving(engine_on([b.node("n"), pod])) as site:
        [row] = (await site.data("pending"))["rows"]
    sections = {each["heading"]: each["lines"] for each in row["sections"]}
    assert sections["The scheduler's last message"] == ["no"]
    assert sections["Opted out through"] == ["Pod/default/p"]


def test_each_reason_for_not_batching_in_the_manual_has_a_sentence():
    manual = (Path(__file__).parents[2] / "docs/modes.md").read_text()
    table = manual.partition("| Reason | The pod |")[2].partition("\n\n")[0]
    labels = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]+", table, re.MULTILINE)))
    assert set(labels) == set(REASONS)
