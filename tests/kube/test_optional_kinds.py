"""The kinds that eqclass can do without: followed where it may, and else unknown rather than absent."""

import logging
from dataclasses import replace

import pytest

from devkit import builders as b
from extender.kube import optional_kinds
from extender.kube.client import Client
from extender.kube.credentials import Credentials
from extender.kube.memory import MemoryCluster
from extender.kube.sync import follow_cluster
from extender.manifests.snapshot import read_snapshot
from extender.model import kinds
from extender.model.selectors import Requirement, equalities
from extender.scheduling.engine import Engine
from tests.driver import FakeApi, World, decode
from tests.kube.fakes import background, eventually
from tests.kube.test_capture import kubeconfig_allowing
from tests.surface.test_saved_files import DATA


def service(name, **selector):
    return b.resource("v1", "Service", name, "default", spec={"selector": selector, "ports": [{"port": 80}]})


def replica_set(name, selector):
    obj = b.deployment(name, 1, labels={"app": "web"}) | {"kind": "ReplicaSet"}
    obj["spec"]["selector"] = selector
    return obj


async def test_they_are_followed_and_one_that_the_server_lacks_has_no_objects(cluster, client, monkeypatch):
    lacking = replace(kinds.DEVICE_CLASS, path="/apis/resource.k8s.io/v0/deviceclasses")
    monkeypatch.setitem(kinds.OPTIONAL_KINDS, lacking.name, lacking)
    owner = cluster.api.create(replica_set("web", {"matchLabels": {"app": "web"}}))
    pod = decode(b.pod("p", labels={"app": "web", "tier": "front"}, owner=owner)).metadata
    engine = Engine(FakeApi())
    state = engine.cluster
    async with background(follow_cluster(client, engine)):
        await eventually(lambda: engine.synced)
        assert state.knows(*kinds.OPTIONAL_KINDS.values())
        assert state.server_version >= (1, 30)
        assert not state.supplied_by_devices("example.com/gpu")
        cluster.api.create(service("front", tier="front"))
        cluster.api.create(b.resource("policy/v1", "PodDisruptionBudget", "db", "default", spec={}))
        await eventually(lambda: state.spread_selectors.of(pod) == equalities(pod.labels))
        await eventually(lambda: state.budgets.in_namespace("default"))
        cluster.api.delete("Service", "front")
        await eventually(lambda: state.spread_selectors.of(pod) == equalities({"app": "web"}))


async def test_the_earlier_rights_are_enough_to_become_ready(cluster, caplog, monkeypatch):
    monkeypatch.setattr(optional_kinds, "LOOK_AGAIN_SECONDS", 0.05)
    core = [kind.path.rpartition("/")[2] for kind in kinds.REQUIRED_KINDS.values()]
    kubeconfig = kubeconfig_allowing(cluster, "earlier-rights", ("list", core), ("watch", core))
    engine = Engine(FakeApi())
    async with Client(await Credentials.find(kubeconfig)) as api, background(follow_cluster(api, engine)):
        await eventually(lambda: engine.synced)
        assert not any(map(engine.cluster.knows, kinds.OPTIONAL_KINDS.values()))
        assert engine.cluster.supplied_by_devices("example.com/gpu")
        rule = {"apiGroups": ["*"], "resources": [*core, "csinodes"], "verbs": ["list", "watch"]}
        cluster.api.patch("ClusterRole", "earlier-rights", {"rules": [rule]})
        await eventually(lambda: engine.cluster.knows(kinds.CSI_NODE))
    warned = [each.args[0] for each in caplog.records if each.levelno >= logging.WARNING]
    assert sorted(warned) == sorted(kinds.OPTIONAL_KINDS)


def test_a_snapshot_that_does_not_say_what_it_lists_knows_only_the_kinds_in_it():
    memory = MemoryCluster(read_snapshot([DATA / "snapshot.json"]))
    memory.feed(engine := Engine(memory))
    known = {name for name, kind in kinds.OPTIONAL_KINDS.items() if engine.cluster.knows(kind)}
    assert known <= {"PodDisruptionBudget"}
    assert (engine.cluster.server_version, len(engine.cluster.nodes)) == (None, 8)


@pytest.mark.parametrize("change", ["unread controller", "status", "service elsewhere", "quota"])
def test_classes_are_not_worked_out_again_for_a_change_that_no_pod_reads(change):
    expression = {"key": "app", "operator": "Exists"}
    owner = replica_set("web", {"matchExpressions": [expression]})
    world = World(owner)
    state, pod = world.engine.cluster, decode(b.pod("p", labels={"app": "web"}, owner=owner)).metadata
    assert state.spread_selectors.of(pod) == (Requirement("app", "Exists"),)
    before, elsewhere = state.spread_selectors.readings.version, service("web", app="web")
    elsewhere["metadata"]["namespace"] = "other"
    changes = {
        "unread controller": replica_set("other", {"matchLabels": {"app": "web"}}),
        "status": owner | {"status": {"replicas": 1}},
        "service elsewhere": elsewhere,
        "quota": b.resource("v1", "ResourceQuota", "all", "default", spec={"hard": {"pods": "1"}}),
    }
    world.put(changes[change])
    assert state.spread_selectors.readings.version == before
    world.engine.retain(kinds.REPLICA_SET, set())
    assert state.spread_selectors.readings.version > before
    assert state.spread_selectors.lacks_controller(pod)
