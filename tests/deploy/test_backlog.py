"""One replica of the installed chart, with its own arguments, config and accounts, and a backlog."""

import time
from collections import Counter

import pytest

from devkit import builders as b
from devkit import wait_for
from extender.scheduling.batch import _QUIET_SECONDS as QUIET_SECONDS
from tests.deploy.release import METRICS

NODES, PODS = 12, 36
PATIENCE_SECONDS = 90


def backlog(app):
    """An equal share for each node, and no more."""
    labels = {"app": app}
    options = {
        "labels": labels,
        "cpu": 1,
        "spread": [b.spread(labels, b.HOSTNAME)],
        "schedulerName": "eqclass",
    }
    return [b.pod(f"{app}-{index}", **options) for index in range(PODS)]


def wait_until_spread(api, app):
    wait_for(lambda: len(api.placements(f"app={app}")) == PODS, PATIENCE_SECONDS, f"{app} to be bound")
    assert list(Counter(api.placements(f"app={app}").values()).values()) == [PODS // NODES] * NODES


def reporters(api, app):
    """Who wrote the `Scheduled` events, once every pod has one."""
    events = api.list("Event", "default", fields="reason=Scheduled")
    by_pod = {each["involvedObject"]["name"]: each["reportingInstance"] for each in events}
    found = [by_pod.get(pod["metadata"]["name"]) for pod in backlog(app)]
    return None if None in found else Counter(found)


@pytest.mark.parametrize("fail_open", [False, True], ids=["closed", "open"])
def test_the_role_is_enough_for_a_batch_and_failing_open_outlives_eqclass(cluster, release, fail_open):
    api = cluster.api
    release.install({"failOpen": fail_open})
    release.issue_tokens()
    api.wipe("Lease")
    api.wipe("Event")
    api.create_many([b.node(f"n{index}", cpu=2 * PODS // NODES) for index in range(NODES)])
    api.create_many(backlog("first"))
    pod = release.replica("only")
    eqclass, scheduler = pod.containers["eqclass"], pod.containers["kube-scheduler"]
    assert ("gate" in pod.containers) != fail_open
    if fail_open:
        # Or the scheduler would place the backlog before eqclass is there.
        eqclass.begin()
        wait_for(eqclass.ready, PATIENCE_SECONDS, "eqclass to be ready")
        # It waits until the binds of a scheduler that went on without it must have stopped.
        time.sleep(QUIET_SECONDS)
        scheduler.begin()
    else:
        pod.start()

    wait_until_spread(api, "first")
    batched = wait_for(lambda: reporters(api, "first"), PATIENCE_SECONDS, "the events")["eqclass"]
    assert batched == pod.metric(METRICS, "eqclass_batch_bound_total") > PODS / 2
    assert pod.metric(METRICS, "eqclass_batch_skipped_total", reason="asked_first") >= 1
    assert pod.metric(METRICS, "eqclass_verb_duration_seconds_count", verb="batch") >= 1
    assert cluster.forbidden() == []
    if not fail_open:
        return

    eqclass.end(gracefully=False)
    api.create_many(backlog("second"))
    wait_until_spread(api, "second")
    # The cluster is now full, and the scheduler also gets no answer about victims.
    api.create(b.pod("urgent", cpu=1, priority=100, schedulerName="eqclass"))

    def urgent_is_bound():
        for each in api.list("Pod"):
            if "deletionTimestamp" in each["metadata"]:
                api.delete("Pod", each["metadata"]["name"])
        return "urgent" in api.placements()

    wait_for(urgent_is_bound, PATIENCE_SECONDS, "a victim to make room")
    assert len(api.placements()) == 2 * PODS
    assert (scheduler.passes("livenessProbe"), scheduler.restarts) == (True, 0)
