"""A backlog that eqclass binds itself, so that no filter of the scheduler checks its limits and profiles."""

import json
from collections import Counter

import pytest

from devkit import ControlPlane, start_scheduler, wait_for
from devkit import builders as b
from devkit.stack import start_extender
from tests.reference.matching import REQUIRED, dig, name_of
from tests.reference.random_profiles import defaults, profile, strategy
from tests.reference.random_storage import csi_node

GPU = "example.com/gpu"
SLOTS = {"n0": 1, "n1": 2, "n2": 5, "n3": 0}
IN_ZONE_A = {REQUIRED: {"nodeSelectorTerms": [b.node_term(b.expression(b.ZONE, "In", "a"))]}}
PROFILES = {
    "default-scheduler": profile(),
    "packing": profile(NodeResourcesFit=strategy("MostAllocated", {GPU: 1})),
    "pooled": profile(NodeAffinity={"addedAffinity": IN_ZONE_A}),
    "spreading": profile(PodTopologySpread=defaults(b.spread(None, b.ZONE))),
}


def cluster():
    for name, zone, cpu in zip(SLOTS, "aabb", ("4", "4", "64", "64"), strict=True):
        yield b.node(name, zone=zone, cpu=cpu, resources={GPU: 4})
        yield csi_node(name, {b.CSI_DRIVER: SLOTS[name], "unlimited.example.com": None})
    for name in ["exclusive", *(f"disk{index}" for index in range(12))]:
        volume, claim = b.persistent_volume(name, claim=name), b.persistent_volume_claim(name, volume=name)
        if name == "exclusive":
            volume["spec"]["csi"]["driver"] = "unlimited.example.com"
            volume["spec"]["accessModes"] = claim["spec"]["accessModes"] = ["ReadWriteOncePod"]
        yield from (volume, claim)
    spec = {"clusterIP": "None", "selector": {"app": "web"}}
    yield b.resource("v1", "Service", "web", "default", spec=spec)


def backlog():
    yield from (b.pod(f"db-{index}", claims=[f"disk{index}"]) for index in range(12))
    yield from (b.pod(f"writer-{index}", claims=["exclusive"]) for index in range(4))
    for index in range(8):
        yield b.pod(f"gpu-{index}", requests={GPU: 1}, schedulerName="packing")
        yield b.pod(f"pooled-{index}", cpu="100m", schedulerName="pooled")
        yield b.pod(f"web-{index}", cpu="500m", labels={"app": "web"}, schedulerName="spreading")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Each pod's node, the scheduler's message for each that has none, and how many a batch bound."""
    own = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": name, **each} for name, each in PROFILES.items()],
    }
    (path := tmp_path_factory.mktemp("batches") / "own.json").write_text(json.dumps(own))
    with ControlPlane() as plane:
        api = plane.api
        api.create_many([*cluster(), *backlog()])
        eqclass, config = start_extender(plane, "place", config_flags=["--from", path])
        eqclass.wait_ready()
        start_scheduler(plane, config)

        def settled():
            pods = api.list("Pod")
            return pods if all(dig(each, "status", "conditions") for each in pods) else None

        pods = wait_for(settled, 60, "every pod to be bound or refused")
        nodes = {name_of(each): each["spec"].get("nodeName") for each in pods}
        messages = {name_of(each): each["status"]["conditions"][0].get("message") for each in pods}
        return nodes, messages, eqclass.admin("/v1/stats")["batchBound"]


def nodes_of(outcome, workload):
    return Counter(node for name, node in outcome[0].items() if node and name.startswith(workload))


def refusals_of(outcome, workload):
    nodes, messages, _ = outcome
    return [messages[name] for name, node in nodes.items() if not node and name.startswith(workload)]


def test_no_workload_was_left_to_the_scheduler(outcome):
    nodes, _, batched = outcome
    # Every workload but the writers has 8 bound pods.
    assert sum(map(bool, nodes.values())) - batched < 8


def test_attach_limits_are_filled_and_not_passed(outcome):
    assert nodes_of(outcome, "db") == +Counter(SLOTS)
    assert ["4 node(s) exceed max volume count" in each for each in refusals_of(outcome, "db")] == [True] * 4


def test_one_pod_gets_an_exclusive_claim(outcome):
    assert nodes_of(outcome, "writer").total() == 1
    assert ["ReadWriteOncePod" in each for each in refusals_of(outcome, "writer")] == [True] * 3


def test_each_pod_is_placed_by_its_own_profile(outcome):
    assert sorted(nodes_of(outcome, "gpu").values()) == [4, 4]
    pooled, web = nodes_of(outcome, "pooled"), nodes_of(outcome, "web")
    assert pooled["n0"] + pooled["n1"] == 8
    assert (web["n0"] + web["n1"], web["n2"] + web["n3"]) == (4, 4)
