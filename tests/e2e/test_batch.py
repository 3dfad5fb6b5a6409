"""A backlog that eqclass binds while one call of the real scheduler waits."""

from collections import Counter

import pytest

from devkit.builders import (
    host_port,
    persistent_volume,
    persistent_volume_claim,
    pod,
    pod_term,
    spread,
)
from extender.model.meta import OPT_OUT_ANNOTATION
from tests.e2e.scenery import HIGH, ZONES, nodes, replicas, running, zone_of


def backlog(rig, pods):
    """The scheduler finds them all waiting."""
    expected = rig.stats()["pendingPods"] + len(pods)
    with rig.scheduler.paused():
        rig.api.create_many(pods)
        rig.wait(lambda: rig.stats()["pendingPods"] == expected, "eqclass to see the backlog")


def marked_unscheduled(rig):
    return [
        each["metadata"]["name"]
        for each in rig.api.list("Pod")
        for condition in each["status"].get("conditions", [])
        if each["spec"].get("nodeName")
        and (condition["type"], condition["status"]) == ("PodScheduled", "False")
    ]


@pytest.mark.parametrize("config", [[], ["--fail-open"], ["--no-bind"]], ids=["default", "open", "no bind"])
def test_a_mixed_backlog_takes_few_attempts_and_breaks_no_rule(rig, config):
    rig.start(nodes(60, cpu="4"), "place", config=config, serve=["--audit", "1"])
    # Unless it binds for the scheduler, eqclass first waits for binds from before it started.
    rig.wait_until_quiet(2 if config else 0)
    workloads = [
        replicas("plain", 45, cpu="1"),
        replicas("web", 45, cpu="500m", spread=[spread({"app": "web"})]),
        replicas("db", 45, cpu="1", anti_affinity=[pod_term({"app": "db"})]),
        replicas("cache", 45, cpu="10m", pod_affinity=[pod_term({"app": "db"})]),
        replicas("edge", 45, ports=[host_port(443)], priority=10),
        replicas("unlike", 15, cpu="10m", annotations={OPT_OUT_ANNOTATION: "true"}),
    ]
    backlog(rig, [each for workload in workloads for each in workload])

    placed = rig.bound(240)
    on = {
        app: [node for name, node in placed.items() if name.startswith(app)]
        for app in ("web", "db", "cache", "edge")
    }
    assert Counter(map(zone_of, on["web"])) == dict.fromkeys(ZONES, 15)
    assert len(set(on["db"])) == len(set(on["edge"])) == 45
    assert set(on["cache"]) <= set(on["db"])

    def events():
        found = rig.api.list("Event", "default", fields="reason=Scheduled")
        notes = {each["involvedObject"]["uid"]: each["message"] for each in found}
        said = {each["metadata"]["name"]: notes.get(each["metadata"]["uid"]) for each in rig.api.list("Pod")}
        return all(said.values()) and said

    expected = {name: f"Successfully assigned default/{name} to {node}" for name, node in placed.items()}
    assert rig.wait(events, "an event for each pod", 0.25) == expected
    assert rig.counted("batchBound") > 200 > 40 > rig.attempts()
    assert rig.counted("auditMismatches") == 0
    rig.wait(lambda: not marked_unscheduled(rig), "no bound pod to be marked as unscheduled")
    rig.wait_until_nothing_is_held()


def test_scarce_room_goes_by_priority_and_nobody_is_evicted_for_it(rig):
    claim = [persistent_volume_claim("data", volume="disk")]
    rig.start([*nodes(10, cpu="2"), *claim, persistent_volume("disk", claim="data")], "place")
    low, high = replicas("low", 30, cpu="1"), replicas("high", 14, cpu="1", priority=HIGH)
    backlog(rig, [*low, *high, pod("stateful", cpu="1", claims=["data"], priority=HIGH)])

    rig.bound(20)
    rig.wait_until_quiet()
    placed = Counter(name.partition("-")[0] for name in rig.api.placements())
    assert placed == {"high": 14, "stateful": 1, "low": 5}
    assert len(rig.staying()) == 45, "a pod was evicted"
    assert "Insufficient cpu" in rig.reason(next(iter(rig.staying() - set(rig.api.placements()))))


def test_pods_that_fit_again_are_bound_in_one_call(rig):
    rig.start([*nodes(1, cpu="50"), running("big", "n0", cpu="50")], "place")
    rig.api.create_many(replicas("web", 50, cpu="1"))
    rig.wait(lambda: rig.attempts() >= 50, "each pod to be refused")
    rig.wait_until_quiet()
    rig.restart_counts()

    rig.api.delete("Pod", "big")
    rig.bound(50)
    rig.wait(lambda: rig.counted("batchBound") > 40, "a batch to have bound over 40")
    rig.wait(lambda: not marked_unscheduled(rig), "no bound pod to be marked as unscheduled")
