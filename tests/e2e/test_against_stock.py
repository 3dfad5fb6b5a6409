"""Cases in which place mode must do as well as the scheduler alone. Each counts placements or attempts."""

import json
from collections import Counter

import pytest

from bench.cluster.violations import Checker
from devkit import builders as b
from tests.e2e.scenery import HIGH, nodes, replicas, running, zone_of
from tests.e2e.test_batch import backlog

GPU = "example.com/gpu"
LICENCE = "example.com/licence"
POOL = {"pool": "yes"}
IN_POOL = b.node_term(b.expression("pool", "Exists"))
MOST_GPUS = {"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 1}, {"name": GPU, "weight": 5}]}
HARD_SPREAD = {"maxSkew": 1, "topologyKey": b.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
PREFERS_POOL = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": IN_POOL}]}
NEEDS_POOL = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [IN_POOL]}}
PROFILES = {
    "spreading": ("PodTopologySpread", {"defaultingType": "List", "defaultConstraints": [HARD_SPREAD]}),
    "preferring": ("NodeAffinity", {"addedAffinity": PREFERS_POOL}),
    "requiring": ("NodeAffinity", {"addedAffinity": NEEDS_POOL}),
    "ignoring": ("NodeResourcesFit", {"ignoredResources": [LICENCE]}),
    "packing": ("NodeResourcesFit", {"scoringStrategy": MOST_GPUS}),
}
SCHEDULER_CONFIG = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "leaderElection": {"leaderElect": False},
    "profiles": [
        {"schedulerName": "default-scheduler"},
        *(
            {"schedulerName": name, "pluginConfig": [{"name": plugin, "args": args}]}
            for name, (plugin, args) in PROFILES.items()
        ),
    ],
}
CHECKED = {"team": "ml"}
CONFIG = {
    "apiVersion": "eqclass.extender/v1",
    "kind": "Config",
    "checks": [{"name": "budget", "selector": b.selector(CHECKED)}],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("against-stock")
    slow = SCHEDULER_CONFIG | {"clientConnection": {"qps": 10, "burst": 20}}
    for name, content in {"scheduler": SCHEDULER_CONFIG, "slow": slow, "config": CONFIG}.items():
        (directory / name).write_text(json.dumps(content))
    return directory


@pytest.fixture
def start(rig, files):
    """The same processes serve most tests. A pod that names no profile and no team meets only defaults."""
    flags = {"serve": ["--config", str(files / "config")], "config": ["--from", str(files / "scheduler")]}
    return lambda *objects: rig.start(objects, "place", **flags)


def zoned(*sizes, **options):
    return [
        b.node(f"{zone}{index}", zone=zone, **options)
        for zone, size in zip("abc", sizes, strict=True)
        for index in range(size)
    ]


def with_a_pool(count, pool):
    """The pool's nodes lie together in the scheduler's order, so that most of its offers lack them."""
    return [b.node(f"n{i:03}", labels=POOL if i < pool else None) for i in range(count)]


def in_pool(placements, pool):
    return sum(int(node[1:]) < pool for node in placements.values())


def wait_until_tried(rig, labels, count):
    def tried():
        return sum("conditions" in each["status"] for each in rig.api.list("Pod", labels=labels)) == count

    rig.wait(tried, f"{count} pods to be bound or refused", 0.2)


def test_no_deployment_lands_wholly_in_the_large_zone(rig, start):
    rig.start_controllers()
    start(*zoned(340, 30, 30))

    for index in range(10):
        app = f"app{index}"
        soft = [b.spread({"app": app}, hard=False)] if index % 2 else None
        rig.api.create(b.deployment(app, 3, cpu="100m", spread=soft))
        rig.wait(lambda app=app: len(rig.api.placements(f"app={app}")) == 3, f"{app} to be bound")
        assert len({node[0] for node in rig.api.placements(f"app={app}").values()}) > 1, app


def test_replicas_reach_a_small_pool_that_they_or_their_profile_prefer(rig, start):
    start(*with_a_pool(400, 12))
    prefers = {"cpu": "100m", "preferred_nodes": [(100, IN_POOL)]}

    backlog(rig, replicas("own", 60, **prefers))
    # Alone, the scheduler gets half of them there. A pod that it calls about keeps to the offered nodes.
    assert in_pool(rig.bound(60, "app=own"), 12) >= 55
    backlog(rig, replicas("added", 30, cpu="100m", schedulerName="preferring"))
    assert in_pool(rig.bound(30, "app=added"), 12) >= 27

    # The scheduler offers 47 % of the nodes, so alone it finds the pool about every other time.
    singly = {each["metadata"]["name"]: rig.place(each) for each in replicas("single", 20, **prefers)}
    assert in_pool(singly, 12) >= 9


def test_a_profile_that_prefers_a_pool_fills_it_one_pod_at_a_time(rig, start):
    start(*with_a_pool(30, 3))

    pods = replicas("added", 10, cpu="100m", schedulerName="preferring")

    assert in_pool({each["metadata"]["name"]: rig.place(each) for each in pods}, 3) == 10


def test_a_tiny_pod_that_is_in_the_way_goes_before_a_large_one_of_higher_priority(rig, start):
    large = [running(f"large{i}", f"n{i}", cpu="8", priority=500) for i in range(4)]
    tiny = [running(f"tiny{i}", f"n{i}", app="tiny", cpu="10m", priority=10) for i in range(4, 8)]
    start(*nodes(8), *large, *tiny)

    rig.place(b.pod("urgent", cpu="1", priority=HIGH, anti_affinity=[b.pod_term({"app": "tiny"})]))

    assert Counter(name[:4] for name in rig.staying()) == {"larg": 4, "tiny": 3, "urge": 1}


def test_a_pod_that_only_anti_affinity_blocks_preempts(rig, start):
    start(*nodes(3), *(running(f"low{i}", f"n{i}", app="low") for i in range(3)))

    node = rig.place(b.pod("urgent", priority=HIGH, anti_affinity=[b.pod_term({"app": "low"})]))

    assert rig.staying() == {"urgent", "low0", "low1", "low2"} - {f"low{node[1:]}"}


def test_a_pod_that_only_spread_blocks_preempts(rig, start):
    start(b.node("n0", zone="a"), b.node("n1", zone="b", unschedulable=True), running("low", "n0", app="web"))

    urgent = b.pod("urgent", labels={"app": "web"}, priority=HIGH, spread=[b.spread({"app": "web"})])

    assert rig.place(urgent) == "n0"
    assert rig.staying() == {"urgent"}


def test_spread_pods_preempt_in_uneven_zones_without_a_storm_of_attempts(rig, start):
    full = zoned(120, 15, 15, cpu="1")
    names = [each["metadata"]["name"] for each in full]
    start(*full, *(running(f"low-{name}", name, app="low", cpu="1") for name in names))

    backlog(rig, replicas("urgent", 30, cpu="1", priority=HIGH, spread=[b.spread({"app": "urgent"})]))

    assert Counter(node[0] for node in rig.bound(30, "app=urgent").values()) == dict.fromkeys("abc", 10)
    # Alone, the scheduler takes about 90 attempts. It evicts about 50, since it first picks the large zone.
    assert rig.attempts() <= 120
    assert len(names) - len(rig.staying("app=low")) <= 70


def test_pods_that_anti_affinity_blocks_are_not_retried_when_others_finish(rig, start):
    others = [running(f"other{i}", f"n{i % 3}") for i in range(10)]
    start(*nodes(3), *(running(f"first{i}", f"n{i}", app="solo") for i in range(3)), *others)
    rig.api.create_many(replicas("solo", 60, anti_affinity=[b.pod_term({"app": "solo"})]))
    rig.wait(lambda: rig.attempts() >= 60, "each to be refused")
    rig.wait_until_quiet(0.5)
    rig.restart_counts()

    for each in others:
        rig.api.delete("Pod", each["metadata"]["name"])
    rig.place(b.pod("ordinary"))
    rig.wait_until_quiet()

    assert rig.attempts() == 1


def test_an_ordinary_pod_does_not_queue_behind_urgent_ones_that_wait_for_a_check(rig, start):
    start(*nodes(3))
    waiting = [b.pod(f"waiting{i}", labels=CHECKED, priority=HIGH) for i in range(100)]

    with rig.scheduler.paused():
        rig.api.create_many(waiting)
        rig.api.create(b.pod("ordinary"))
        rig.wait(lambda: rig.stats()["pendingPods"] == 101, "eqclass to see them")
    rig.node_of("ordinary")

    # Resource versions tell which refusals were written before the bind.
    bound_at = int(rig.api.get("Pod", "ordinary")["metadata"]["resourceVersion"])
    refused = [each for each in rig.api.list("Pod", labels="team") if "Unschedulable" in str(each["status"])]
    assert sum(int(each["metadata"]["resourceVersion"]) < bound_at for each in refused) <= 10
    assert list(rig.api.placements()) == ["ordinary"]


def test_hard_default_constraints_count_cordoned_zones(rig, start):
    rig.start_controllers()
    start(*(b.node(f"n{i}", zone=zone_of(f"n{i}"), unschedulable=bool(i % 3)) for i in range(6)))

    with rig.scheduler.paused():
        rig.api.create(b.deployment("web", 6, schedulerName="spreading"))
        rig.wait(lambda: rig.stats()["pendingPods"] == 6, "eqclass to see the replicas")
    wait_until_tried(rig, "app=web", 6)

    assert len(rig.api.placements()) == 1


def test_a_gang_that_fits_only_outside_its_profiles_pool_does_not_start(rig, start):
    start(*with_a_pool(8, 4))

    rig.api.create_many(b.members("gang", 6, cpu="8", labels={"app": "gang"}, schedulerName="requiring"))
    wait_until_tried(rig, "app=gang", 6)
    rig.wait_until_quiet()
    assert rig.api.placements() == {}

    for name in ("n004", "n005"):
        rig.api.patch("Node", name, {"metadata": {"labels": POOL}})
    assert in_pool(rig.bound(6), 6) == 6


def test_small_gpu_pods_are_packed_and_leave_whole_nodes_to_large_ones(rig, start):
    start(*nodes(120, cpu="64", resources={GPU: 8}))

    rig.api.create_many(replicas("small", 80, cpu="1", requests={GPU: 1}, schedulerName="packing"))
    rig.bound(80)
    backlog(rig, replicas("large", 110, cpu="1", requests={GPU: 8}, schedulerName="packing"))
    wait_until_tried(rig, "app=large", 110)

    assert len(rig.api.placements("app=large")) >= 109


@pytest.mark.parametrize("mode", ["place", "assist"])
def test_a_resource_that_the_profile_ignores_holds_no_pod_back(rig, start, files, mode):
    if mode == "place":
        start(*nodes(2))
    else:
        path = str(files / "scheduler")
        rig.start(nodes(2), mode, serve=["--scheduler-config", path], config=["--from", path])

    rig.api.create_many(replicas("licensed", 5, requests={LICENCE: 1}, schedulerName="ignoring"))

    assert len(rig.bound(5)) == 5


def test_a_restart_while_binds_wait_for_the_rate_limit_breaks_no_rule(rig, files):
    cluster = nodes(130)
    rig.start(cluster, "place", config=["--from", str(files / "slow")])
    pods = replicas("solo", 130, anti_affinity=[b.pod_term({"app": "solo"})])

    rig.api.create_many(pods[:120])
    rig.bound(10)
    rig.eqclass.stop()
    assert len(rig.api.placements()) < 120, "no bind was waiting"
    rig.eqclass.start()
    rig.api.create_many(pods[120:])
    rig.bound(130)

    assert Checker(cluster).violations(rig.api.list("Pod")) == []
