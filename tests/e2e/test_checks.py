"""External checks on the real control plane."""

import json

import pytest

from devkit.builders import members, pod
from devkit.eqclass import run_eqclass
from extender.client import Client
from tests.e2e.scenery import HIGH, nodes, running

ML = {"team": "ml"}
CONDITION = "eqclass.extender/budget"
CONFIG = """
apiVersion: eqclass.extender/v1
kind: Config
checks:
  - {name: budget, selector: {matchLabels: {team: ml}}, backoff: 3s, retryLimit: 1}
"""


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    path = tmp_path_factory.mktemp("checks") / "config.yaml"
    path.write_text(CONFIG)
    return ["--config", str(path)]


def answer(rig, state, *flags):
    command = ("check", "set", "budget", state, "--admin", rig.eqclass.admin_url, "-o", "json", *flags)
    return json.loads(run_eqclass(*command))["pods"]


def post(rig, state, **fields):
    (outcome,) = rig.eqclass.admin("/v1/check", {"check": "budget", "state": state, "pod": "w", **fields})[
        "pods"
    ]
    return outcome


def says(rig, name, text):
    rig.wait(lambda: text in rig.reason(name), f"{name} to say {text!r}")


def write_directly(rig, name, status, reason):
    patch = {"status": {"conditions": [{"type": CONDITION, "status": status, "reason": reason}]}}
    path = rig.api.path("Pod", name, "default", "status")
    rig.api.request("PATCH", path, patch, "application/strategic-merge-patch+json")


def test_an_author_cannot_approve_a_pod_and_any_controller_can(rig, serve):
    rig.start(nodes(1), serve=serve)
    approved = {"conditions": [{"type": CONDITION, "status": "True"}]}
    assert "check budget is Pending" in rig.refuse(pod("w", labels=ML, status=approved))
    rig.wait_until_quiet()
    assert rig.eqclass.metric("eqclass_pods_awaiting_check", check="budget", state="Pending") == 1

    write_directly(rig, "w", "True", "Approved")
    assert rig.node_of("w") == "n0"


def test_another_pod_runs_during_a_retry_and_a_stale_answer_changes_nothing(rig, serve):
    rig.start(nodes(1, pods=1), serve=serve)
    rig.refuse(pod("w", labels=ML))
    assert post(rig, "Retry", attempt=1)["changed"]
    assert rig.place(pod("v")) == "n0"
    rig.api.delete("Pod", "v")
    rig.wait(lambda: post(rig, "Retry", attempt=1)["attempt"] == 2, "the back-off to end")

    says(rig, "w", "check budget is Pending")
    assert answer(rig, "Ready", "--pod", "default/w", "--attempt", "2")[0]["changed"]
    assert rig.node_of("w") == "n0"


def test_retries_are_counted_across_a_restart_and_rejected_stays_until_reset(rig, serve):
    rig.start(nodes(1), serve=serve)
    rig.refuse(pod("w", labels=ML))
    write_directly(rig, "w", "False", "Retry")
    rig.wait(lambda: post(rig, "Ready", uids=["none"])["attempt"] == 2, "the back-off to end")
    rig.eqclass.restart()

    write_directly(rig, "w", "False", "Retry")
    says(rig, "w", "check budget is Rejected")
    assert not post(rig, "Ready")["changed"]

    assert post(rig, "Pending")["attempt"] == 1
    post(rig, "Ready")
    assert rig.node_of("w") == "n0"


def test_an_answer_for_an_earlier_pod_of_the_same_name_changes_nothing(rig, serve):
    rig.start(nodes(1), serve=serve)
    earlier = rig.api.create(pod("w", labels=ML))["metadata"]["uid"]
    rig.api.delete("Pod", "w")
    rig.refuse(pod("w", labels=ML))

    (outcome,) = answer(rig, "Ready", "--pod", "w", "--uid", earlier)
    assert (outcome["changed"], outcome["state"]) == (False, "Pending")
    assert [each["type"] for each in rig.api.get("Pod", "w")["status"]["conditions"]] == ["PodScheduled"]


def test_a_gang_holds_nothing_until_one_call_approves_it(rig, serve):
    rig.start(nodes(3, pods=1), serve=serve)
    rig.api.create_many(members("g", 3, labels=ML))
    for index in range(3):
        says(rig, f"g{index}", "check budget is Pending")
    assert rig.place(pod("later"))
    rig.api.delete("Pod", "later")

    with Client(rig.eqclass.grpc_address) as client:
        (gang,) = client.list_gangs()
        assert (gang.state, gang.pending_pods) == ("WaitingForChecks", ["g0", "g1", "g2"])
        assert [each.changed for each in client.set_check("budget", "Ready", gang="g")] == [True] * 3
    assert len(rig.bound(3)) == 3


def test_a_waiting_pod_evicts_nobody_until_it_is_approved(rig, serve):
    rig.start([*nodes(1, pods=1), running("low", "n0")], serve=serve)
    rig.refuse(pod("w", labels=ML, priority=HIGH))
    rig.wait_until_quiet()
    assert rig.counted("preemptionVetoes") > 0
    assert rig.staying() == {"low", "w"}

    post(rig, "Ready")
    assert rig.node_of("w") == "n0"
