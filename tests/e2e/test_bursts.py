"""Pods that arrive faster than their bindings come back through the watch."""

from collections import Counter

import pytest

from devkit.builders import host_port, pod_term, spread
from tests.e2e.scenery import ZONES, nodes, replicas, zone_of


@pytest.mark.parametrize("config", [["--bind"], []], ids=["eqclass binds", "the scheduler binds"])
@pytest.mark.usefixtures("earlier_config")
def test_300_anti_affine_pods_fill_250_nodes_once_each(rig, config):
    rig.start(nodes(250), config=config)
    rig.api.create_many(replicas("solo", 300, anti_affinity=[pod_term({"app": "solo"})]))

    rig.bound(250)
    rig.wait_until_quiet()
    placements = rig.api.placements()
    assert len(placements) == len(set(placements.values())) == 250
    rig.wait_until_nothing_is_held()
    assert rig.stats()["refusedPods"] == 50


def test_zone_spread_stays_within_its_skew(rig):
    # Zone c has 2 nodes in 200, so most windows lack it and scoring alone would starve it.
    cluster = [each for each in nodes(300) if zone_of(each["metadata"]["name"]) != "c"][:198]
    rig.start([*cluster, nodes(3)[2], nodes(6)[5]])
    web = replicas("web", 150, cpu="10m", spread=[spread({"app": "web"})])

    for start, end in [(0, 50), (50, 100), (100, 150)]:
        rig.api.create_many(web[start:end])
        per_zone = Counter(map(zone_of, rig.bound(end).values()))
        assert max(per_zone.values()) - min(per_zone[zone] for zone in ZONES) <= 1


def test_an_audit_of_every_hit_in_a_mixed_burst_finds_no_mismatch(rig):
    rig.start(nodes(120, cpu="4"), serve=["--audit", "1"])
    workloads = [
        replicas("plain", 40, cpu="1"),
        replicas("web", 40, cpu="500m", spread=[spread({"app": "web"})]),
        replicas("db", 40, cpu="1", anti_affinity=[pod_term({"app": "db"})]),
        replicas("cache", 40, cpu="10m", pod_affinity=[pod_term({"app": "db"})]),
        replicas("edge", 40, ports=[host_port(443)], priority=10),
    ]
    mixed = [each for one_of_each in zip(*workloads, strict=True) for each in one_of_each]

    rig.api.create_many(mixed[:100])
    rig.api.patch("Node", "n0", {"spec": {"unschedulable": True}})
    rig.api.delete("Node", "n1")
    rig.api.delete("Pod", "plain-0")
    rig.api.create_many(mixed[100:])

    rig.bound(199)
    assert rig.counted("audits") == rig.counted("hits") > 150
    assert rig.counted("auditMismatches") == 0
