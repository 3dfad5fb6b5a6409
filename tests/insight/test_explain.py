from collections import Counter

import pytest

from devkit import builders as b
from devkit import free_port
from extender.insight.capacity import capacity
from extender.insight.classes import list_classes
from extender.insight.explain import explain, explain_named, explain_pending
from extender.insight.shapes import Shape
from extender.model.errors import BadInput
from extender.model.meta import OPT_OUT_ANNOTATION
from tests.driver import World, decode
from tests.reference import Generator
from tests.unit.test_rules import DRIVER, TOO_OLD, asked, config, drivers, needs

WEB = {"app": "web"}


async def why(world, pod, **options):
    return await explain(world.engine, decode(pod), **options)


def changes(answer):
    return {each.change: each.nodes for each in answer.changes}


def details(reports):
    return {each.node: [blocker.detail for blocker in each.blockers] for each in reports}


async def test_first_reasons_are_the_references_and_add_up():
    for seed in range(25):
        generator = Generator(seed)
        world = World(*generator.objects)
        for _ in range(8):
            pod = generator.pod(node_name_chance=0.05)
            expected = {node: ", ".join(reasons) for node, reasons in generator.reasons(pod).items()}
            answer = await why(world, pod, per_node=True)
            first = {each.node: each.blockers[0].reason if each.blockers else "" for each in answer.per_node}
            assert first == expected
            counts = Counter(
                {each.reason: each.nodes for each in answer.reasons} | {"": answer.feasible_nodes}
            )
            assert counts == Counter(expected.values())
            assert "is refused" not in str(details(answer.per_node))


@pytest.mark.parametrize(
    ("options", "verdict", "summary"),
    [
        ({"cpu": 1}, "fits", "It fits on 2 of 3 nodes."),
        ({"cpu": 2}, "fragmented", "it needs 2 cpu, with 2700m cpu free in all on the 2 nodes"),
        ({"cpu": 3}, "full", "it needs 3 cpu, with 2700m cpu free"),
        ({"cpu": 5}, "too-large", "any node that it may use: it needs 5 cpu, and the largest has 4 cpu"),
        ({"cpu": 17}, "too-large", "any node: it needs 17 cpu, and the largest has 16 cpu"),
        ({"cpu": 5, "memory": "2Gi"}, "too-large", "none has 5 cpu and 2Gi memory together"),
        ({"requests": {"example.com/gpu": 1}}, "too-large", "the largest has 0 example.com/gpu"),
        ({"cpu": 1, "node_selector": {"a": "b"}}, "blocked", "2 node(s) didn't match Pod's node affinity"),
    ],
)
async def test_the_verdict(options, verdict, summary):
    world = World(
        b.node("n1", cpu=4),
        b.node("n2", cpu=4),
        b.node("tainted", cpu=16, memory="1Gi", taints=[b.taint("gpu")]),
        b.pod("r1", cpu="2300m", node="n1"),
        b.pod("r2", cpu=3, node="n2"),
    )
    answer = await why(world, b.pod("p", **options))
    assert answer.verdict == verdict
    assert summary in answer.summary


async def test_a_cluster_without_nodes():
    pod = b.pod("p", cpu=1, labels=WEB, spread=[b.spread(WEB)])
    assert (await why(World(), pod, per_node=True)).verdict == "no-nodes"


async def test_the_nearest_miss_comes_first_and_each_change_is_counted():
    world = World(
        *(b.node(name, cpu=2) for name in ("far", "near", "near2")),
        b.pod("r1", cpu="1500m", node="far"),
        *(b.pod(f"on-{name}", cpu="300m", node=name) for name in ("near", "near2")),
        b.node("one-taint", taints=[b.taint("gpu", "yes")]),
        b.node("two-taints", taints=[b.taint("gpu", "yes"), b.taint("spot")]),
        b.node("cordoned", unschedulable=True, taints=[b.taint("node.kubernetes.io/unschedulable")]),
    )
    answer = await why(world, b.pod("p", cpu=2))
    assert list(details(answer.nearest_misses).items()) == [
        ("near", ["lacks 300m cpu"]),
        ("near2", ["lacks 300m cpu"]),
        ("far", ["lacks 1500m cpu"]),
    ]
    assert changes(answer) == {
        "lower the cpu request from 2 to 1700m": 2,
        "free 300m cpu on a node that lacks no more": 2,
        "tolerate the taint gpu=yes:NoSchedule": 1,
        "uncordon the nodes": 1,
    }


async def test_a_change_that_would_upset_the_spread_is_not_offered():
    """Without the selector, zone b and its pods count too."""
    objects = [
        b.node("a", zone="a", cpu=1, labels={"pool": "x"}),
        b.node("b", zone="b"),
        b.pod("running", labels=WEB, node="b"),
    ]
    pod = b.pod("p", labels=WEB, cpu=2, node_selector={"pool": "x"}, spread=[b.spread(WEB)])
    assert "drop pool=x from the node selector" not in changes(await why(World(*objects), pod))
    assert changes(await why(World(*objects[:2]), pod))["drop pool=x from the node selector"] == 1


@pytest.mark.parametrize(
    ("options", "change", "detail"),
    [
        ({"ports": [b.host_port(80)]}, "drop the host ports", "has the port 80/TCP in use"),
        ({"node": "ghost"}, "drop spec.nodeName", "is not ghost"),
        ({"claims": ["data"]}, "use volumes that other", f"has {b.ZONE}=a, but a volume needs {b.ZONE}=b"),
        ({"anti_affinity": [b.pod_term(WEB)]}, "make the pod anti-affinity", "has 1 pod with"),
        ({"pod_affinity": [b.pod_term({"app": "db"})]}, "make the pod affinity", "has no pod with"),
        ({"labels": {"app": "noisy"}}, "change the labels", "has 1 pod with anti-affinity to app=noisy"),
        (
            {"labels": WEB, "spread": [b.spread(WEB, minDomains=2)]},
            "make the spread",
            "1 too many for maxSkew 1",
        ),
        (
            {"node_affinity": [b.node_term(b.expression("x", "Exists"))]},
            "drop the required",
            "has no label x",
        ),
        ({"memory": "33Gi"}, "lower the memory request from 33Gi to 32Gi", "lacks 1Gi memory"),
    ],
)
async def test_each_blocker_has_a_detail_and_a_cure(options, change, detail):
    repelling = [b.pod_term({"app": "noisy"})]
    world = World(
        b.node("n", zone="a"),
        b.pod("running", labels=WEB, node="n", ports=[b.host_port(80)], anti_affinity=repelling),
        b.persistent_volume("disk", zone="b", claim="data"),
        b.persistent_volume_claim("data", volume="disk"),
    )
    answer = await why(world, b.pod("p", **options))
    (only,) = answer.changes
    assert only.change.startswith(change)
    assert detail in details(answer.nearest_misses)["n"][0]


async def test_rules_are_reasons_and_show_behind_other_blockers():
    world = drivers(b.node("small", cpu=1, labels={"driver": "1"}))
    answer = await why(world, needs(10, cpu=2), per_node=True)
    assert [(each.predicate, each.reason, each.nodes) for each in answer.reasons] == [
        ("driver-version", TOO_OLD, 2),
        ("NodeResourcesFit", "Insufficient cpu", 1),
    ]
    assert details(answer.per_node)["small"] == ["lacks 1 cpu", f"is refused: {TOO_OLD}"]
    assert changes(answer) == {"satisfy the rule driver-version": 2}


async def test_a_rule_is_not_asked_what_it_has_answered():
    world = drivers()
    await world.filter(needs(5))
    before = asked(world)
    assert (await why(world, needs(5, "other"))).feasible_nodes == 1
    assert asked(world) == before


@pytest.mark.parametrize(("on_error", "feasible"), [("fail", 0), ("pass", 1)])
async def test_a_delegate_that_is_down(on_error, feasible):
    delegate = {"name": "licences", "url": f"http://127.0.0.1:{free_port()}/filter", "onError": on_error}
    world = World(b.node("n"), config=config(delegates=[delegate]))
    answer = await why(world, b.pod("p"))
    await world.engine.cache.rules.by_name["licences"].close()
    assert answer.feasible_nodes == feasible
    assert any("licences gave no answer" in each for each in answer.not_evaluated) == (not feasible)


async def test_what_holds_a_pod_back_everywhere():
    first, _ = members = b.members("train", 3, 2)
    checks = [{"name": "budget", "selector": {"matchLabels": WEB}}]
    world = World(b.node("n"), *members, b.persistent_volume_claim("unbound"), config=config(checks=checks))
    for pod, expected in [
        (first, "train"),
        (b.pod("p", labels=WEB), "budget"),
        (b.pod("p", schedulingGates=[{"name": "quota"}]), "1 scheduling gate"),
        (b.pod("p", claims=["missing"]), "The claim missing does not exist"),
        (b.pod("p", claims=["unbound"]), "The claim unbound is not bound"),
    ]:
        answer = await why(world, pod)
        assert (answer.verdict, answer.feasible_nodes) == ("waiting", 1)
        assert expected in "".join(answer.waiting)


async def test_it_says_what_it_does_not_evaluate():
    pod = b.pod("p", resourceClaims=[{"name": "gpu"}], futureField=1, schedulerName="other")
    said = " ".join((await why(World(b.node("n")), pod)).not_evaluated)
    assert all(each in said for each in ("resource claims", "spec.futureField", "scheduler other"))
    assert (await why(World(b.node("n")), b.realistic_pod("p"))).not_evaluated == []
    odd = World(b.node("n", taints=[b.taint("new", effect="NoFuture")]))
    assert (await why(odd, b.pod("p"))).verdict == "unsure"


async def test_pods_by_name():
    placed = b.pod("placed", cpu=8)
    world = World(b.node("n"), b.node("m", cpu=1), placed, b.pod("running", node="m"))
    await world.place(placed)
    # The room that it holds is not in its own way.
    assert (
        "1 of 2 nodes, and room is held for it on n"
        in (await explain_named(world.engine, "default/placed")).summary
    )
    bound = await explain_named(world.engine, "default/running")
    assert bound.summary == "It is already bound to m. There is no record of who chose that node."
    for name, message in [("other/running", "no pod 'other/running'"), ("running", "NAMESPACE/NAME")]:
        with pytest.raises(BadInput, match=message):
            await explain_named(world.engine, name)


async def test_pending_pods_are_grouped_by_class():
    owner = b.resource("apps/v1", "ReplicaSet", "web")
    world = World(
        b.node("n"),
        *(b.pod(f"web-{index}", cpu=9, owner=owner) for index in range(3)),
        b.pod("free", namespace="other"),
        b.pod("gated", namespace="other", schedulingGates=[{"name": "quota"}]),
    )
    web, other = (await explain_pending(world.engine)).classes
    assert (len(web.pods), web.owners, web.explanation.verdict) == (
        3,
        ["ReplicaSet/default/web"],
        "too-large",
    )
    assert (other.explanation.pod, other.explanation.verdict) == ("other/gated", "waiting")
    assert (await explain_pending(world.engine, "other")).pending_pods == 2
    limited = await explain_pending(world.engine, limit=1)
    assert (limited.classes, limited.pending_pods, limited.omitted_classes) == ([web], 5, 1)


async def test_pending_classes_share_a_rules_answers_unless_they_opted_out():
    pods = [needs(5, f"p{cpu}", cpu=cpu) for cpu in (1, 2, 3)]
    pods[2]["metadata"]["annotations"][OPT_OUT_ANNOTATION] = "true"
    world = drivers(*pods)
    assert [each.explanation.feasible_nodes for each in (await explain_pending(world.engine)).classes] == [
        1
    ] * 3
    assert asked(world) == 4


async def test_questions_change_nothing():
    world = World(
        b.node("n", labels={"driver": "9"}),
        *b.members("train", 2),
        config=config(rules=[DRIVER], cache={"maxClasses": 2}),
    )
    for pod in (needs(1, "a", cpu=1), needs(2, "b", cpu=2)):
        await world.place(pod)
    stats, version = world.stats, world.engine.cluster.ledger.version
    for size in range(3, 12):
        await why(world, needs(size, cpu=size), per_node=True)
        await capacity(world.engine, [Shape("p", decode(needs(size, cpu=size)))])
    await explain_pending(world.engine)
    await list_classes(world.engine)
    assert (world.stats, world.engine.cluster.ledger.version, world.api.writes) == (stats, version, [])

    answered = asked(world)
    await world.place(needs(1, "c", cpu=1))
    assert (world.stats.hits, asked(world)) == (stats.hits + 1, answered)


async def test_a_bound_pod_is_told_who_chose_its_node_and_by_which_scores(monkeypatch):
    monkeypatch.setattr("extender.scheduling.choices.KEPT", 1)
    world = World(b.node("plain"), b.node("liked", labels={"disk": "ssd"}))
    likes = [(10, b.node_term(b.expression("disk", "In", "ssd")))]

    async def land(name, verb):
        world.put(pod := b.pod(name, preferred_nodes=likes))
        await verb(pod)
        world.put(b.pod(name, uid=pod["metadata"]["uid"], preferred_nodes=likes, node="liked"))
        return (await explain_named(world.engine, f"default/{name}")).choice

    ours = await land("first", world.place)
    assert (ours.chosen_by, ours.node, ours.runner_up) == ("eqclass", "liked", "plain")
    assert [
        (each.scorer, each.node, each.runner_up) for each in ours.scores if each.node != each.runner_up
    ] == [("NodeAffinity", 200, 0)]
    assert (await land("assisted", world.filter)).chosen_by == "scheduler"
    await land("second", world.place)
    old = (await explain_named(world.engine, "default/first")).choice
    assert (old.chosen_by, old.scores) == ("eqclass", [])
