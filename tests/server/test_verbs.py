"""The extender protocol, over HTTP, with the real engine behind it."""

import dataclasses
import io
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from devkit import builders as b
from extender.scheduling.answers import Stats
from extender.server.transport import limits

POD = b.pod("p", cpu=1)


def offer(*names, pod=POD):
    return {"Pod": pod, "Nodes": None, "NodeNames": list(names)}


def binding(name, node):
    return {"PodName": name, "PodNamespace": "default", "PodUID": name, "Node": node}


async def test_names_are_answered_with_names(server):
    status, answer = await server.verb("filter", offer("n1", "small"))
    assert (status, answer["NodeNames"], answer["Nodes"], answer["Error"]) == (200, ["n1"], None, "")


@pytest.mark.parametrize("verb", ["filter", "place"])
async def test_whole_nodes_are_answered_with_the_same_objects(server, verb):
    nodes = [b.node("small", cpu=1), b.node("n1") | {"unknownToUs": [1, 2**63 - 1]}]
    request = {"Pod": POD, "Nodes": {"metadata": {}, "items": nodes}, "NodeNames": None}
    _, answer = await server.verb(verb, request)
    assert (answer["Nodes"], answer["NodeNames"]) == ({"items": [nodes[1]]}, None)


async def test_five_thousand_whole_nodes_are_within_the_limit(server):
    nodes = [b.node(f"n{index}") | {"padding": "x" * 10_000} for index in range(5000)]
    body = io.BytesIO(json.dumps({"Pod": POD, "Nodes": {"items": nodes}}).encode())
    _, answer = await server.verb("filter", body)
    assert [node["metadata"]["name"] for node in answer["Nodes"]["items"]] == ["n1", "n2"]


@pytest.mark.parametrize("verb", ["filter", "place"])
async def test_empty_in_empty_out(server, verb):
    before = server.engine.stats()
    _, names = await server.verb(verb, offer())
    _, objects = await server.verb(verb, {"Pod": POD, "Nodes": {"items": None}, "NodeNames": None})

    assert (names["NodeNames"], names["Error"]) == ([], "")
    assert (objects["Nodes"], objects["Error"]) == ({"items": []}, "")
    assert server.engine.stats() == before


async def test_an_unknown_node_is_refused_and_not_learned(server):
    assert "ghost" in (await server.verb("filter", offer("ghost")))[1]["Error"]
    _, answer = await server.verb("filter", offer("ghost", "n1"))
    assert answer["NodeNames"] == ["n1"]
    assert "ghost" in answer["FailedNodes"] | answer["FailedAndUnresolvableNodes"]
    request = binding("p", "ghost") | {"PodUID": POD["metadata"]["uid"]}
    assert "ghost" in (await server.verb("bind", request))[1]["Error"]
    assert server.engine.stats().nodes == 3


async def test_a_placed_and_bound_pod_keeps_its_room(server):
    first, second = (b.pod(name, cpu=8, uid=name) for name in ("first", "second"))
    assert (await server.verb("place", offer("n1", pod=first)))[1]["NodeNames"] == ["n1"]
    assert await server.verb("bind", binding("first", "n1")) == (200, {"Error": ""})
    assert (await server.verb("place", offer("n1", "n2", pod=second)))[1]["NodeNames"] == ["n2"]


async def test_prioritize_gives_a_bare_list_of_scores(server):
    status, answer = await server.verb("prioritize", offer("n1", "n2"))
    assert status == 200
    assert [entry["Host"] for entry in answer] == ["n1", "n2"]
    assert all(type(entry["Score"]) is int and 0 <= entry["Score"] <= 10 for entry in answer)


@pytest.mark.parametrize(
    ("field", "victim"),
    [("NodeNameToMetaVictims", {"UID": "filler"}), ("NodeNameToVictims", b.pod("filler", uid="filler"))],
)
async def test_both_forms_of_preempt_are_answered_with_uids(server, field, victim):
    async def preempt(pod):
        unused = {"NodeNameToMetaVictims": None, "NodeNameToVictims": None}
        candidates = {field: {"small": {"Pods": [victim], "NumPDBViolations": 1}}}
        return (await server.verb("preempt", {"Pod": pod} | unused | candidates))[1]["NodeNameToMetaVictims"]

    pinned = b.pod("pinned", cpu=1, priority=9, node_selector={b.HOSTNAME: "small"})
    assert await preempt(pinned) == {"small": {"Pods": [{"UID": "filler"}], "NumPDBViolations": 1}}
    assert await preempt(b.pod("fits-elsewhere", cpu=1, priority=9)) == {}


BAD_REQUESTS = {
    "empty": (b"", "invalid request"),
    "broken JSON": (b'{"Pod": {', "invalid request"),
    "not an object": (b"[]", "Expected `object`"),
    "not UTF-8": (b'{"NodeNames": ["\xff"]}', "invalid request"),
    "nested": (b'{"Pod": ' + b"[" * 100_000, "nested too deeply"),
    "no pod": ({"NodeNames": ["n1"]}, "`Pod` is missing"),
    "null pod": (offer("n1", pod=None), "`Pod` is missing"),
    "nameless pod": (offer("n1", pod={"spec": {}}), "`metadata.name` is missing"),
    "no lists": ({"Pod": POD, "Nodes": None, "NodeNames": None}, "one of `NodeName"),
    "not a quantity": (offer("n1", pod=b.pod("p", cpu="lots")), "lots"),
    "negative quantity": (offer("n1", pod=b.pod("p", cpu="-1")), "-1"),
}


@pytest.mark.parametrize("verb", ["filter", "place", "prioritize", "preempt"])
async def test_bad_requests_get_a_clear_error_and_change_nothing(server, verb):
    before = server.engine.stats()
    for case, (body, message) in BAD_REQUESTS.items():
        if (verb, case) == ("preempt", "not UTF-8"):
            continue  # It does not read that field.
        status, answer = await server.verb(verb, body)
        assert status == (200 if verb in ("filter", "place") else 400), case
        assert message in answer["Error"], case
    assert server.engine.stats() == before
    assert (await server.verb("place", offer("n1")))[1]["NodeNames"] == ["n1"]


@pytest.mark.parametrize(
    "amount", ["1e999999999", "9" * 5000, "99999Ei"], ids=["exponent", "digits", "suffix"]
)
async def test_an_absurd_quantity_is_never_placed(server, amount):
    status, answer = await server.verb("place", offer("n1", pod=b.pod("absurd", memory=amount)))
    assert (status, answer.get("NodeNames") or []) == (200, [])
    assert answer["Error"] or "n1" in answer["FailedNodes"] | answer["FailedAndUnresolvableNodes"]
    assert server.engine.stats().assumed_pods == 0
    assert (await server.verb("place", offer("n1")))[1]["NodeNames"] == ["n1"]


@pytest.mark.parametrize("body", [b"{", {}, binding("p", "n1") | {"PodUID": ""}, binding("p", 7)])
async def test_a_bad_bind_gets_an_error(server, body):
    status, answer = await server.verb("bind", body)
    assert status == 200
    assert answer["Error"].startswith("invalid request")


@pytest.fixture
def small_limit(monkeypatch):
    smaller = dataclasses.replace(limits.PORT_LIMITS["listen"], body_bytes=2**19)
    monkeypatch.setitem(limits.PORT_LIMITS, "listen", smaller)


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_body_over_the_limit_is_refused(small_limit, server, chunked):
    body = json.dumps(offer("n1")).encode() + b" " * 2**19

    async def chunks():
        yield body

    for verb, status in (("place", 200), ("preempt", 413)):
        answer = await server.verb(verb, chunks() if chunked else body)
        assert answer == (status, {"Error": "the request body is over the limit of 0.5 MiB"})
    assert server.engine.stats().assumed_pods == 0
    assert (await server.verb("place", offer("n1")))[1]["NodeNames"] == ["n1"]


async def test_out_of_sync_every_verb_is_an_error_and_never_a_refusal(server):
    assert (await server.page("readyz"))[0] == 200
    server.engine.set_synced(False)
    assert [(await server.page(name))[0] for name in ("healthz", "readyz", "metrics")] == [200, 503, 200]

    for verb, body, expected in [
        ("filter", offer("n1"), 200),
        ("place", offer(), 200),
        ("bind", binding("p", "n1"), 200),
        ("prioritize", offer("n1"), 503),
        ("preempt", {"Pod": POD, "NodeNameToMetaVictims": {}}, 503),
    ]:
        status, answer = await server.verb(verb, body)
        assert (status, list(answer)) == (expected, ["Error"])
        assert answer["Error"]


async def test_metrics_cover_every_statistic(server):
    for name in "abc":
        await server.verb("filter", offer("n1", pod=b.pod(name)))
    families = {
        each.name: each.samples for each in text_string_to_metric_families((await server.page("metrics"))[1])
    }

    for field in dataclasses.fields(Stats):
        assert families[f"eqclass_{field.name}"][0].value == getattr(server.engine.stats(), field.name)
    assert families["eqclass_hits"][0][:3] == ("eqclass_hits_total", {}, 2)
    assert families["eqclass_api_requests"][0][1:3] == ({"method": "GET", "code": "200"}, 6)
    count = ("eqclass_verb_duration_seconds_count", {"verb": "filter"}, 3)
    assert count in [sample[:3] for sample in families["eqclass_verb_duration_seconds"]]
