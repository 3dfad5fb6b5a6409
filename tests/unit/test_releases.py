"""What newer releases decide differently. The expected values are worked out from their source."""

import pytest

from devkit import builders as b
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.server_info import ServerInfo
from extender.predicates.coverage import scheduler_must_choose, why_scheduler_only
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View
from tests.conformance.profiles import read_setup
from tests.driver import World, decode

GPU = "example.com/gpu"
GPU_CLASS = b.resource("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": GPU})
INFEASIBLE = {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}


def on(minor, *objects):
    """The version comes last, as it may from the watches."""
    world = World(*objects, scheduler=read_setup({"default-scheduler": {}}))
    world.engine.put(ServerInfo(version=(1, minor), listed=tuple(OPTIONAL_KINDS)))
    return world


def fitting(world, pod):
    return sorted(node for node, reasons in world.reasons(pod).items() if not reasons)


def cpus_taken(world):
    return 8 - max(n for n in range(9) if fitting(world, b.pod("p", cpu=str(n))))


def reported(cpus):
    return {"resources": {"requests": {"cpu": str(cpus)}}, "allocatedResources": {"cpu": str(cpus)}}


def gpu_nodes():
    return [b.node("none"), b.node("zero", resources={GPU: 0}), b.node("one", resources={GPU: 1})]


def test_a_device_class_lifts_the_limit_only_where_the_node_advertises_none():
    world, pod = on(36, *gpu_nodes()), b.pod("p", requests={GPU: 2})
    assert fitting(world, pod) == []
    world.put(GPU_CLASS)
    assert world.reasons(pod) == {"none": (), "zero": (), "one": (f"Insufficient {GPU}",)}
    world.put(b.pod("running", node="none", requests={GPU: 2}))
    assert fitting(world, pod) == ["none", "zero"]
    world.remove(GPU_CLASS)
    assert fitting(world, pod) == []


def test_a_plan_gives_an_advertised_gpu_once():
    world = on(36, GPU_CLASS, b.node("devices", cpu="3"), b.node("one", resources={GPU: 1}))
    demand = Demand(decode(b.pod("p", cpu="1", requests={GPU: 1})), 10)
    assert solve(View(world.engine.cache), [demand], scored=False).missing[demand] == 6


def test_a_device_class_can_be_asked_for_by_its_own_name():
    pod = b.pod("p", requests={"deviceclass.resource.kubernetes.io/gpus": 1})
    assert fitting(on(36, GPU_CLASS, b.node("n")), pod) == ["n"]


@pytest.mark.parametrize("minor", [36, 37])
@pytest.mark.parametrize(
    ("asked", "status", "taken"),
    [(2, reported(5), 5), (5, reported(2), 5), (5, reported(2) | INFEASIBLE, 2), (5, {}, 5)],
    ids=["shrinking", "growing", "infeasible", "not-reported"],
)
def test_a_pod_level_resize_counts(minor, asked, status, taken):
    running = b.pod("x", node="n", resources={"requests": {"cpu": str(asked)}}, status=status)
    assert cpus_taken(on(minor, b.node("n"), running)) == taken


@pytest.mark.parametrize(
    ("minor", "more", "taken"),
    [(36, {}, 6), (37, {}, 4), (37, reported(5), 5), (37, reported(3) | INFEASIBLE, 3)],
)
def test_cpus_that_move_between_containers_count_once_from_1_37(minor, more, taken):
    containers = [b.container("a", cpu="1"), b.container("b", cpu="3")]
    status = {"containerStatuses": [{"name": "a", **reported(3)}, {"name": "b", **reported(1)}]} | more
    running = b.pod("x", node="n", containers=containers, status=status)
    world = on(minor, b.node("n"), running)
    assert cpus_taken(world) == taken
    world.remove(running)
    assert cpus_taken(world) == 0
    world.put(running)
    assert cpus_taken(world) == taken


@pytest.mark.parametrize(
    ("operator", "value", "nodes"),
    [
        ("Gt", "900", ["950"]),
        ("Lt", "900", ["0", "90"]),
        ("Gt", "-1", ["0", "90", "900", "950"]),
        ("Gt", "090", []),
        ("Lt", str(2**63), []),
    ],
)
def test_tolerations_compare_numbers(operator, value, nodes):
    values = ["0", "90", "900", "950", "0950", "high", str(2**63)]
    world = on(35, *(b.node(each, taints=[b.taint("sla", each)]) for each in values))
    pod = b.pod("p", tolerations=[{"key": "sla", "operator": operator, "value": value}])
    assert fitting(world, pod) == nodes
    assert not why_scheduler_only(decode(pod), world.engine.cluster)


@pytest.mark.parametrize(("minor", "empty", "lopsided"), [(35, 75, 100), (36, 62, 87)])
def test_balance_is_scored_by_its_change_from_1_36(minor, empty, lopsided):
    world = on(minor, b.node("empty"), b.node("lopsided"), b.pod("x", node="lopsided", memory="16Gi"))
    scores = world.scores(b.pod("p", cpu="4"), ["empty", "lopsided"])["NodeResourcesBalancedAllocation"]
    assert scores == {"empty": empty, "lopsided": lopsided}


@pytest.mark.parametrize(("minor", "scores"), [(35, None), (36, {"has": 48, "lacks": 0})])
def test_an_image_volume_draws_its_pod_from_1_36(minor, scores):
    has = b.node("has")
    has["status"]["images"] = [{"names": ["weights:1"], "sizeBytes": 1000 * 2**20}]
    pod = b.pod("p", volumes=[{"name": "model", "image": {"reference": "weights:1"}}])
    world = on(minor, has, b.node("lacks"))
    assert world.scores(pod, ["has", "lacks"]).get("ImageLocality") == scores
    assert not why_scheduler_only(decode(pod), world.engine.cluster)


@pytest.mark.parametrize(("minor", "nodes"), [(37, ["a", "b"]), (38, ["b"])])
def test_an_empty_spread_selector_counts_every_pod_from_1_38(minor, nodes):
    elsewhere = b.pod("y", node="b", namespace="other")
    world = on(minor, b.node("a", zone="a"), b.node("b", zone="b"), b.pod("x", node="a"), elsewhere)
    assert fitting(world, b.pod("p", spread=[b.spread(None)])) == nodes


def test_eviction_responders_split_no_class():
    world, pod = on(37, b.node("n")), b.pod("p", evictionResponders=[{"name": "example.com/drain"}])
    assert world.class_id(pod) == world.class_id(b.pod("q"))
    assert not why_scheduler_only(decode(pod), world.engine.cluster)


CLAIMED_IN_LISTS = {
    "mapping": [{"name": "cpu", "quantity": "2"}],
    "overhead": [{"name": "cpu", "perPod": "1", "perContainer": "500m"}],
}


@pytest.mark.parametrize(("minor", "claimed"), [(36, {"resources": {"cpu": "4"}}), (37, CLAIMED_IN_LISTS)])
def test_cpus_that_a_device_claim_took_are_not_given_out_again(minor, claimed):
    status = {"nodeAllocatableResourceClaimStatuses": [{"containers": ["a", "b"], **claimed}]}
    containers = [b.container("a", cpu="1"), b.container("b")]
    running = b.pod("x", node="n", containers=containers, status=status)
    assert cpus_taken(on(minor, b.node("n"), running)) == 5


@pytest.mark.parametrize(
    ("minor", "source", "left_to_scheduler"),
    [(37, "reported", True), (37, "free", True), (37, "plain", False), (36, "reported", False)],
)
def test_the_scheduler_chooses_by_free_storage_from_1_37(minor, source, left_to_scheduler):
    driver = b.resource("storage.k8s.io/v1", "CSIDriver", "reported", spec={"storageCapacity": True})
    free = b.persistent_volume("free", storage_class="free") | {"status": {"phase": "Available"}}
    claim = b.persistent_volume_claim("data", storage_class=source)
    world = on(minor, driver, free, b.storage_class(source, provisioner=source), claim)
    pod, cluster = decode(b.pod("p", claims=["data"])), world.engine.cluster
    assert scheduler_must_choose(pod, cluster) == left_to_scheduler
    world.put(
        b.persistent_volume("own"), b.persistent_volume_claim("data", volume="own", storage_class=source)
    )
    assert not scheduler_must_choose(pod, cluster)


@pytest.mark.parametrize(("minor", "nodes"), [(33, ["n"]), (34, [])])
def test_a_namespace_selector_that_only_excludes_selects_every_namespace_from_1_34(minor, nodes):
    running = b.pod("x", node="n", namespace="red", labels={"app": "db"})
    world = on(minor, b.node("n"), b.namespace("red", labels={"team": "red"}), running)
    others = b.selector(None, b.expression("team", "NotIn", "red"))
    term = b.pod_term({"app": "db"}, b.HOSTNAME, namespaceSelector=others)
    assert fitting(world, b.pod("p", anti_affinity=[term])) == nodes
