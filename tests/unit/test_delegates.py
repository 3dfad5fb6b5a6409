import asyncio

import pytest
from aiohttp import web

from devkit import builders as b
from extender.model.errors import BadField, Unavailable
from extender.model.meta import OPT_OUT_ANNOTATION
from extender.scheduling.answers import Selection
from tests.driver import World
from tests.unit.test_rules import config, writes


class Extender:
    """Passes the licensed nodes, as they were when the request came."""

    def __init__(self):
        self.licensed = {"n1"}
        self.refused_pods = set()
        self.requests = []
        self.asked = []
        self.arrived = asyncio.Event()
        self.gate = None
        self.canned = None
        self.worlds = []

    async def filter(self, request):
        body = await request.json()
        nodes = body["Nodes"] and {node["metadata"]["name"]: node for node in body["Nodes"]["items"]}
        names = list(nodes) if nodes else body["NodeNames"]
        refused = body["Pod"]["metadata"]["name"] in self.refused_pods
        passed = [name for name in names if name in self.licensed and not refused]
        self.requests.append(body)
        self.asked += names
        self.arrived.set()
        if self.gate:
            await self.gate.wait()
        if self.canned:
            return web.Response(**self.canned)
        survivors = {"nodes": {"items": [nodes[name] for name in passed]}} if nodes else {"NodeNames": passed}
        return web.json_response(
            survivors | {"failedNodes": dict.fromkeys(set(names) - {*passed}, "no licence")}
        )

    def world(self, audit_fraction=0.0, **fields):
        delegate = {
            "name": "licences",
            "url": self.url,
            "nodeCacheCapable": True,
            "pod": {"labels": ["product"]},
        }
        settings = config(delegates=[delegate | fields])
        self.worlds.append(World(b.node("n1"), b.node("n2"), config=settings, audit_fraction=audit_fraction))
        return self.worlds[-1]


@pytest.fixture
async def extender():
    extender, app = Extender(), web.Application()
    app.router.add_post("/filter", extender.filter)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    extender.url = f"http://127.0.0.1:{runner.addresses[0][1]}/filter"
    yield extender
    for world in extender.worlds:
        await world.engine.reconfigure(config())
    await runner.cleanup()


def pod(name="p", product="cad", **options):
    return b.realistic_pod(name, labels={"product": product, "own": name}, **options)


@pytest.mark.parametrize("by_name", [True, False])
async def test_it_is_asked_once_per_class_and_node_in_either_form(extender, by_name):
    world = extender.world(nodeCacheCapable=by_name)
    for name in "abc":
        result = await world.filter(pod(name))
        assert (result.nodes, result.unresolvable) == (["n1"], {"n2": "no licence (licences)"})
    (request,) = extender.requests
    assert request["Pod"] == pod("a")
    assert by_name or request["Nodes"]["items"] == [b.node("n1"), b.node("n2")]
    await world.filter(pod(product="other"))
    assert len(extender.requests) == 2


async def test_concurrent_misses_share_one_call(extender):
    world = extender.world()
    results = await asyncio.gather(*(world.filter(pod(name)) for name in "abcd"))
    assert ([result.nodes for result in results], len(extender.requests)) == ([["n1"]] * 4, 1)


@pytest.mark.parametrize("annotations", [None, {OPT_OUT_ANNOTATION: "true"}], ids=["cached", "opted out"])
@pytest.mark.parametrize("overtaken_by", ["invalidation", "node change"])
async def test_an_answer_that_was_under_way_is_neither_stored_nor_used(extender, overtaken_by, annotations):
    world, extender.gate = extender.world(), asyncio.Event()
    call = asyncio.create_task(world.filter(pod(annotations=annotations)))
    await extender.arrived.wait()
    extender.licensed = {"n2"}
    if overtaken_by == "invalidation":
        world.engine.invalidate(Selection(class_ids=(world.class_id(pod()),)))
    else:
        world.put(b.node("n1", zone="a"), b.node("n2", zone="a"), *(b.node(f"more-{i}") for i in range(30)))
    extender.gate.set()
    assert (await call).nodes == (await world.filter(pod())).nodes == ["n2"]


async def test_an_answer_ends_with_its_ttl_and_the_waiting_pod_is_woken(extender):
    world, extender.licensed = extender.world(ttl="1m"), set()
    await world.place(pod())
    extender.licensed = {"n2"}
    assert (await world.advance(59), len(extender.requests)) == ([], 1)
    world.now += 2
    assert await writes(world) == [("nominate", "p", "n2")]


@pytest.mark.parametrize(("depends", "again"), [(True, ["n2"]), (False, [])])
async def test_a_pod_that_comes_or_goes_ends_the_nodes_answer_if_so_declared(extender, depends, again):
    world, neighbour = extender.world(dependsOnPods=depends), b.pod("neighbour", node="n2")
    await world.filter(pod())
    for event, expected in [(world.put, again), (world.put, []), (world.remove, again)]:
        extender.asked.clear()
        event(neighbour)
        await world.filter(pod())
        assert extender.asked == expected


@pytest.mark.parametrize(
    ("canned", "message"),
    [
        ({"status": 500}, "HTTP 500"),
        ({"status": 307, "headers": {"Location": "/filter"}}, "HTTP 307"),
        ({"text": "<html>"}, "not a filter result"),
        ({"text": '{"Error": "database down"}'}, "database down"),
        ({"text": '{"NodeNames": ["n9"]}'}, "not asked about"),
    ],
)
async def test_an_error_fails_or_passes_and_is_never_cached(extender, canned, message):
    failing, passing, extender.canned = extender.world(), extender.world(onError="pass"), canned
    with pytest.raises(Unavailable, match=f"licences gave no answer: .*{message}"):
        await failing.place(pod())
    assert (await passing.filter(pod())).nodes == ["n1", "n2"]
    extender.canned = None
    assert (await failing.filter(pod())).nodes == (await passing.filter(pod())).nodes == ["n1"]
    assert failing.engine.rule_totals()["licences"].errors == 1


@pytest.mark.parametrize("annotations", [None, {OPT_OUT_ANNOTATION: "true"}], ids=["cached", "opted out"])
async def test_after_a_timeout_the_class_fails_unasked_for_a_growing_pause(extender, annotations):
    world, extender.gate = extender.world(timeout="20ms"), asyncio.Event()

    async def calls_for(*names):
        totals = world.engine.rule_totals()["licences"].calls
        for name in names:
            with pytest.raises(Unavailable, match="did not answer within"):
                await world.filter(pod(name, annotations=annotations))
        return world.engine.rule_totals()["licences"].calls - totals

    for pause in (5, 10, 20, 40, 60, 60):
        assert await calls_for(*"abc") == 1
        world.now += pause - 0.5
        assert await calls_for("d") == 0
        world.now += 1


async def test_a_pause_spares_other_classes_and_an_answer_ends_its_growth(extender):
    world, extender.gate = extender.world(timeout="500ms", onError="pass"), asyncio.Event()
    for _ in range(2):
        extender.gate.clear()
        assert (await world.filter(pod())).nodes == ["n1", "n2"]
        extender.gate.set()
        assert (await world.filter(pod())).nodes == ["n1", "n2"]
        assert (await world.filter(pod("q", product="other"))).nodes == ["n1"]
        world.now += 6
        assert (await world.filter(pod())).nodes == ["n1"]
        world.engine.invalidate(Selection(all=True))


async def test_an_opted_out_pod_always_goes_through_but_not_while_it_waits(extender):
    world, extender.licensed = extender.world(), set()
    await world.filter(pod("cached"))
    for _ in range(2):
        await world.filter(pod(annotations={OPT_OUT_ANNOTATION: "true"}))
    assert (await world.advance(5), len(extender.requests)) == ([], 3)


async def test_the_audit_shows_a_wrong_declaration(extender, caplog):
    world = extender.world(audit_fraction=1.0)
    await world.filter(pod("a"))
    await world.filter(pod("b"))
    assert world.stats.audit_mismatches == 0
    extender.licensed = {"n2"}
    assert ((await world.filter(pod("c"))).nodes, world.stats.audit_mismatches) == (["n2"], 1)
    assert "licences" in caplog.text


async def test_a_reason_per_node_does_not_make_the_message_grow_with_the_cluster(extender):
    world, names = extender.world(), [f"m{i}" for i in range(400)]
    world.put(*map(b.node, names))
    extender.canned = {
        "text": str({"FailedNodes": {name: f"{name} is taken" for name in names}}).replace("'", '"')
    }
    assert len(set((await world.filter(pod(), names)).unresolvable.values())) < 20


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "licences:9000"}, "not the address"),
        ({"timeout": "30s"}, r"delegates\[0\].timeout"),
        ({"ttl": "10ms"}, r"delegates\[0\].ttl"),
        ({"tls": {}}, "needs an https"),
        ({"url": "https://127.0.0.1:1", "tls": {"caFile": "missing.pem"}}, "cannot use missing.pem"),
    ],
)
async def test_a_bad_delegate_is_a_load_error(extender, fields, message):
    with pytest.raises(BadField, match=message):
        extender.world(**fields)


@pytest.mark.parametrize("refused", [set(), {"g1"}])
async def test_each_member_of_an_opted_out_gang_is_asked_about(extender, refused):
    world, gang = extender.world(), b.members("g", 2, annotations={OPT_OUT_ANNOTATION: "true"})
    extender.refused_pods = refused
    world.put(*gang)
    assert [(await world.place(each)).nodes for each in gang] == [[] if refused else ["n1"]] * 2
    assert {each["Pod"]["metadata"]["name"] for each in extender.requests} == {"g0", "g1"}
