"""Work and memory grow no faster than the job. Counted in calls and bytes, never in time."""

import gc
import random
import tracemalloc

import msgspec
import numpy as np
import pytest

from devkit import builders as b
from extender.cache.size import BYTES_PER_CLASS
from extender.cluster.domains import DomainCounts
from extender.insight.caveats import not_evaluated
from extender.insight.explain import explain
from extender.model.config import DEFAULT_CONFIG, CacheConfig
from extender.model.errors import BadInput
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.selectors import Requirement, matches, parse_selector, signed_parts
from extender.model.server_info import ServerInfo
from extender.predicates.coverage import why_scheduler_only
from extender.scheduling.answers import Selection
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View
from tests.conformance.profiles import read_setup
from tests.driver import World, decode
from tests.reference.generator import reasons_among
from tests.reference.random_profiles import defaults, off, profile

WEB = {"app": "web"}


def nodes(count):
    return [b.node(f"n{index}", zone=f"z{index % 3}") for index in range(count)]


def avoiding(*expressions, **fields):
    return b.pod_term(None, labelSelector=b.selector(None, *expressions), **fields)


def tenant(number, name, *, preferred=False, **options):
    """As stored: the API server has turned `mismatchLabelKeys: [tenant]` into `NotIn`."""
    own = f"t{number}"
    term = avoiding(
        b.expression("tenant", "Exists"), b.expression("tenant", "NotIn", own), namespaceSelector={}
    )
    rule = {"preferred_anti_affinity": [(100, term)]} if preferred else {"anti_affinity": [term]}
    return b.pod(f"{own}-{name}", namespace=own, labels={"tenant": own}, **rule, **options)


def tenant_by_preference(number, name, **options):
    return tenant(number, name, preferred=True, **options)


def chart(number, name, **options):
    options |= {"anti_affinity": [b.pod_term(WEB)], "preferred_anti_affinity": [(1, b.pod_term(WEB, b.ZONE))]}
    return b.pod(
        f"{name}-{number}", namespace=f"team-{number}", labels=WEB, spread=[b.spread(WEB)], **options
    )


def running(workload, copies, node_count):
    return World(*nodes(node_count), *(workload(n, "old", node=f"n{n % node_count}") for n in range(copies)))


def judge(world, pod):
    world.reasons(pod)
    world.scores(pod, ["n0", "n1"])


def kept_bytes(action):
    gc.collect()
    tracemalloc.start()
    try:
        action()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.fixture
def comparisons(monkeypatch):
    """Gets an item whenever a label is tried against a requirement."""
    made, real = [], Requirement.accepts
    monkeypatch.setattr(Requirement, "accepts", lambda self, value: made.append(self) or real(self, value))
    return made


@pytest.mark.parametrize("workload", [tenant, tenant_by_preference, chart])
def test_a_bind_and_a_hit_compare_as_many_labels_however_many_copies_run(workload, comparisons):
    def work(copies):
        world = running(workload, copies, 20)
        for number in range(copies):
            judge(world, workload(number, "first"))
        misses = world.stats.misses
        comparisons.clear()
        world.put(workload(15, "second", node="n15"))
        judge(world, workload(15, "third"))
        assert world.stats.misses == misses
        return len(comparisons)

    assert 0 < work(200) == work(20)


@pytest.mark.parametrize("workload", [tenant, tenant_by_preference])
def test_a_tenants_memory_does_not_depend_on_the_other_tenants(workload):
    def bytes_of_ten(tenants):
        world = running(workload, tenants, 400)
        for number in range(10):
            judge(world, workload(number, "new"))
        return kept_bytes(lambda: [judge(world, workload(number, "new")) for number in range(10, 20)])

    assert bytes_of_ten(400) < 1.2 * bytes_of_ten(20)


def test_a_new_tenant_leaves_the_classes_of_the_others_alone():
    world = World(*nodes(3))
    before = world.class_id(tenant(0, "new"))
    world.put(tenant(0, "old", node="n0"), tenant(1, "old", node="n1"))
    assert world.class_id(tenant(0, "new")) == before


def test_terms_that_cannot_be_shared_still_take_one_array_per_topology_key():
    hermits = [
        b.pod(f"h{n}", node=f"n{n}", anti_affinity=[avoiding(b.expression(f"k{n}", "DoesNotExist"))])
        for n in range(50)
    ]
    world = World(*nodes(51), *hermits)
    assert [node for node, why in world.reasons(b.pod("p")).items() if not why] == ["n50"]
    arrays = [each for each in gc.get_objects() if isinstance(each, DomainCounts)]
    assert sum(each._nodes is world.engine.cluster.nodes for each in arrays) == 1


def test_signed_parts_add_up_to_the_selector():
    dice = random.Random(1)
    for _ in range(500):
        text = ",".join(
            dice.choice("abc") + dice.choice(["", "=1", "!=1", "!=2", " notin (1,2)"]) for _ in range(5)
        )
        selector, labels = parse_selector(text), {key: dice.choice("123") for key in dice.sample("abc", 2)}
        assert sum(sign * matches(part, labels) for part, sign in signed_parts(selector)) == matches(
            selector, labels
        )


@pytest.mark.parametrize("fresh", [False, True])
def test_a_plan_keeps_tenants_apart_and_sees_one_leave(fresh):
    old = [tenant(number, "old", node=f"n{number}", cpu="1") for number in range(3)]
    world = World(*nodes(4), *old)
    view = View(world.engine.cache, without=[old[2]["metadata"]["uid"]])
    demands = [
        Demand(decode(tenant(n, "new", cpu="1")), count, fresh=fresh)
        for n, count in ((7, 99), (0, 99), (8, 1))
    ]
    plan = solve(view, demands)
    used = [{node for step in plan.steps if step.demand is each for node in step.nodes} for each in demands]
    assert used == [{"n2", "n3"}, {"n0"}, set()]


def test_only_other_tenants_are_in_a_tenants_way():
    world = World(*nodes(2), tenant(0, "old", node="n0"), tenant(1, "old", node="n1"))
    view = View(world.engine.cache)
    results = view.verdicts(view.key_of(decode(tenant(0, "new")))).results
    tallies = [tally for each in results for tally in each.predicate.obstacles()]
    assert {group.labels["tenant"] for tally in tallies for group in tally.lookalikes()} == {"t1"}


async def test_explain_names_another_tenants_whole_term():
    world = World(*nodes(1), tenant(1, "old", node="n0"))
    (miss,) = (await explain(world.engine, decode(b.pod("p", labels={"tenant": "t0"})))).nearest_misses
    assert [each.detail for each in miss.blockers] == [
        "has 1 pod with anti-affinity to tenant,tenant!=t1 in kubernetes.io/hostname=n0"
    ]


def with_many_counts(number):
    own = {"app": f"app-{number}"}
    spread = [b.spread(own, b.HOSTNAME, skew, hard=bool(skew % 2)) for skew in range(1, 41)]
    return b.pod(f"p{number}", labels=own, spread=spread)


@pytest.mark.parametrize("nodes_at_first", [1000, 2], ids=["large", "grown"])
def test_large_classes_count_as_several(nodes_at_first):
    config = msgspec.structs.replace(DEFAULT_CONFIG, cache=CacheConfig(max_classes=20))
    every_node = nodes(1000)
    world = World(*every_node[:nodes_at_first], config=config)
    for number in range(20):
        judge(world, with_many_counts(number))
    world.put(*every_node)
    kept = kept_bytes(lambda: [judge(world, with_many_counts(number)) for number in range(20)])
    assert 5 <= world.stats.classes <= 10
    # Once for the filters' results and once for the scorers.
    assert kept < 2 * 20 * BYTES_PER_CLASS


def test_a_class_larger_than_the_whole_cache_is_still_a_hit():
    config = msgspec.structs.replace(DEFAULT_CONFIG, cache=CacheConfig(max_classes=2))
    world, pod = World(*nodes(1), config=config), b.pod("p", orbit="x" * 100_000)
    for name in "abc":
        world.reasons(pod | {"metadata": b.pod(name)["metadata"]})
    assert (world.stats.classes, world.stats.hits) == (1, 2)


def labels(count):
    return {f"k{index}": "v" for index in range(count)}


def terms(count):
    return [b.pod_term({"app": f"app-{index}"}) for index in range(count)]


def node_terms(count):
    return [b.node_term(b.expression(b.HOSTNAME, "In", f"n{index}")) for index in range(count)]


LIMITS = {
    "anti-affinity": (100, lambda n: {"anti_affinity": terms(n)}),
    "mixed": (
        100,
        lambda n: {"preferred_anti_affinity": [(1, t) for t in terms(n - 1)], "spread": [b.spread(WEB)]},
    ),
    "pod selector": (100, lambda n: {"anti_affinity": [b.pod_term(labels(n))]}),
    "namespace selector": (
        100,
        lambda n: {"anti_affinity": [b.pod_term(WEB, namespaceSelector=b.selector(labels(n)))]},
    ),
    "spread selector": (100, lambda n: {"spread": [b.spread(labels(n))]}),
    "node selector": (100, lambda n: {"node_selector": labels(n)}),
    "node affinity": (5000, lambda n: {"node_affinity": node_terms(n)}),
    "preferred nodes": (5000, lambda n: {"preferred_nodes": [(1, term) for term in node_terms(n)]}),
}


def behind_scheduler(settings, *objects):
    ours = {"urlPrefix": "http://127.0.0.1:8888", "filterVerb": "place"}
    world = World(*objects, scheduler=read_setup({"default-scheduler": settings}, [ours]))
    world.engine.put(ServerInfo(version=(1, 34), listed=tuple(OPTIONAL_KINDS)))
    return world


@pytest.mark.parametrize(("limit", "options"), LIMITS.values(), ids=LIMITS)
async def test_a_pod_is_placed_up_to_a_limit_and_left_to_the_scheduler_past_it(limit, options):
    world = behind_scheduler({}, *(b.node(name, zone="z", labels=labels(100)) for name in ("n0", "n1")))
    within, past = b.pod("within", **options(limit)), b.pod("past", **options(limit + 1))

    assert f" {limit + 1:,} " in decode(past).over_limit
    assert decode(past).over_limit.endswith(f"eqclass's limit is {limit:,}")
    assert why_scheduler_only(decode(past), world.engine.cluster) == "term_limits"
    assert (await world.place(past)).nodes == ["n0", "n1"]
    assert why_scheduler_only(decode(within), world.engine.cluster) == ""
    assert len((await world.place(within)).nodes) == 1


async def test_a_pod_past_a_limit_gets_no_default_spreading_and_a_caveat():
    settings = profile(PodTopologySpread=defaults(b.spread(None)))
    service = b.resource("v1", "Service", "web", "default", spec={"selector": WEB})
    world = behind_scheduler(settings, *nodes(2), service, b.pod("old", node="n0", labels=WEB))
    assert world.reasons(b.pod("usual", labels=WEB))["n0"]
    pod = b.pod("p", labels=WEB, spread=[b.spread(WEB, b.ZONE, 9)], anti_affinity=terms(100))
    assert (await world.filter(pod)).nodes == ["n0", "n1"]
    (caveat,) = not_evaluated(world.engine, decode(pod), world.engine.cluster)
    assert "101 pod affinity terms and spread constraints" in caveat


async def test_assist_mode_passes_a_pod_past_a_limit_without_the_scheduler_config():
    world, pod = World(*nodes(2), b.node("small", cpu="1")), b.pod("p", cpu="2", anti_affinity=terms(101))
    assert (await world.filter(pod)).nodes == ["n0", "n1"]
    await world.bind(pod, "n1")
    assert world.stats.bound_pods == 1


async def test_a_pod_past_a_limit_repels_others_as_soon_as_it_is_placed():
    world = behind_scheduler({}, *nodes(2))
    assert (await world.place(b.pod("p", anti_affinity=terms(200)), ["n0"])).nodes == ["n0"]
    assert (await world.filter(b.pod("q", labels={"app": "app-199"}))).nodes == ["n1"]


@pytest.mark.parametrize("known", [True, False], ids=["filters off", "no scheduler config"])
async def test_a_pod_past_a_limit_is_refused_where_nobody_would_check_its_terms(known, comparisons):
    pod = b.pod("p", anti_affinity=terms(2000), spread=[b.spread(WEB)])
    filters_off = profile({"multiPoint": off("PodTopologySpread", "InterPodAffinity"), "score": off("*")})
    world = behind_scheduler(filters_off, *nodes(2), pod) if known else World(*nodes(2), pod)
    why = "the pod has 2,001 pod affinity terms and spread constraints, and eqclass's limit is 100"

    answer = await world.place(pod)
    assert (answer.nodes, answer.unresolvable) == ([], {"n0": why, "n1": why})
    assert not solve(View(world.engine.cache), [Demand(decode(pod))]).steps
    assert why in (await explain(world.engine, decode(pod))).summary
    assert len(comparisons) < 10


@pytest.mark.parametrize(
    "held", [{"node": "n0"}, {"status": {"nominatedNodeName": "n0"}}], ids=["bound", "nominated"]
)
def test_a_pod_past_a_limit_keeps_its_room_and_its_anti_affinity(held):
    by_zone = avoiding(
        b.expression("tenant", "Exists"), b.expression("tenant", "NotIn", "t0"), topologyKey=b.ZONE
    )
    large = b.pod("large", cpu="8", anti_affinity=[*terms(200), by_zone], **held)
    # It shares a term with the large pod, and outlasts it.
    small = b.pod("small", node="n1", anti_affinity=terms(1))
    world = World(*nodes(4), large, small)
    probes = [b.pod("p", cpu="1")]
    probes += [
        b.pod("p", labels=each)
        for each in ({"app": "app-0"}, {"app": "app-199"}, {"tenant": "t0"}, {"tenant": "t1"})
    ]
    placed = large | {"spec": large["spec"] | {"nodeName": "n0"}}
    for pod in probes:
        assert world.reasons(pod) == reasons_among([*nodes(4), placed, small], pod)
        view = View(world.engine.cache, without=[large["metadata"]["uid"]])
        fits = view.verdicts(view.key_of(decode(pod))).fits()
        assert np.count_nonzero(fits) == 4 - (pod is probes[1])
    world.remove(large)
    for pod in probes:
        assert world.reasons(pod) == reasons_among([*nodes(4), small], pod)


def test_a_bound_pod_past_a_limit_is_no_lasting_cost_to_the_pods_that_it_repels(comparisons):
    every_pod = [avoiding(b.expression(f"k{index}", "DoesNotExist")) for index in range(2000)]
    world = World(*nodes(2), b.pod("large", node="n0", anti_affinity=every_pod))
    world.reasons(b.pod("first"))
    comparisons.clear()
    second = b.pod("second", labels={"index": "2"})
    assert [node for node, why in world.reasons(second).items() if not why] == ["n1"]
    assert len(comparisons) < 10
    assert len(repr(world.engine.cache.key_of(decode(second)))) < 1000


@pytest.mark.parametrize(
    ("count", "message"),
    [(101, "more terms than the limit of 100"), (100_000, "888,889 characters, and the limit is 65,536")],
)
def test_an_invalidation_with_too_long_a_selector_changes_nothing(count, message):
    world = World(b.node("n0", labels=labels(100)))
    world.reasons(b.pod("p"))

    def invalidate(terms):
        return world.engine.invalidate(Selection(node_selector=",".join(f"{key}=v" for key in labels(terms))))

    with pytest.raises(BadInput, match=message):
        invalidate(count)
    assert world.stats.generation == 0
    assert invalidate(100).invalidated == 1


def test_catching_up_on_many_pods_at_once_equals_a_fresh_answer():
    world = World(*nodes(150), b.node("unlabelled"))
    probes = [
        b.pod("apart", anti_affinity=[b.pod_term(WEB)]),
        b.pod("near", pod_affinity=[b.pod_term(WEB)]),
        b.pod("spread", labels=WEB, spread=[b.spread(WEB, b.ZONE, 34)]),
    ]
    before = [world.reasons(pod) for pod in probes]
    world.put(b.pod("aside", labels=WEB, node="unlabelled"))
    world.put(*(b.pod(f"bound-{n}", labels=WEB, node=f"n{3 * n}") for n in range(40)))
    world.put(
        *(b.pod(f"held-{n}", labels=WEB, status={"nominatedNodeName": f"n{3 * n + 1}"}) for n in range(40))
    )
    for pod, old in zip(probes, before, strict=True):
        assert old != world.reasons(pod) == world.reasons(pod, fresh=True)
