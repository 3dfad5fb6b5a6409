"""A template's pod, against what the real API server and controllers make of the same manifest."""

import json

import pytest

from devkit import ApiError, ControlPlane, control_plane, start_controller_manager, wait_for
from devkit import builders as b
from extender.kube.capture import read_cluster
from extender.manifests.workloads import read_manifests
from extender.model.errors import BadInput
from extender.model.placement import spreads
from extender.model.taints import HARD_EFFECTS, tolerances
from tests.kube.random_manifests import POLICIES, manifest, random_manifest
from tests.kube.written import decoded


@pytest.fixture(scope="module")
def plane():
    """With the admission plugins of a real cluster, which the shared control plane turns off."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(control_plane, "DISABLED_ADMISSION", ["TaintNodesByCondition"])
        with ControlPlane() as plane:
            plane.api.create(b.namespace("limited"))
            accounts = [(name, scope) for name in ("default", "own") for scope in ("default", "limited")]
            plane.api.create_many(
                [*(b.resource("v1", "ServiceAccount", *each) for each in accounts), *POLICIES]
            )
            probe = manifest("limited", runtimeClassName="sandbox")
            wait_for(lambda: is_fully_admitted(plane, probe), what="the admission plugins' caches")
            yield plane


def is_fully_admitted(plane, pod):
    try:
        stored = [
            dry_run(plane, pod | {"spec": pod["spec"] | {"priorityClassName": name}})
            for name in ("", "polite")
        ]
    except ApiError:
        return False
    return stored[0]["spec"]["priority"] and stored[0]["spec"]["containers"][0]["resources"]


def dry_run(plane, pod):
    return plane.api.request(
        "POST", f"{plane.api.path('Pod', namespace=pod['metadata']['namespace'])}?dryRun=All", pod
    )


@pytest.fixture
def templates(tmp_path):
    def templates(*objects, admission=None):
        (tmp_path / "in.json").write_text(json.dumps(objects))
        return read_manifests([tmp_path / "in.json"], "default", admission).templates

    return templates


def what_is_read(pod):
    pod = decoded(pod)
    spec = pod.spec
    return {
        "demand": pod.demand.with_volumes(None),
        # A StatefulSet's replicas each get a claim, so that of a template is not named as the first's is.
        "claims": len(pod.claim_names()),
        "terms": pod.terms,
        "spreads": [spreads(pod, when) for when in ("DoNotSchedule", "ScheduleAnyway")],
        "tolerances": tolerances(spec.tolerations, HARD_EFFECTS),
        "selection": spec.node_selector,
        "priority": (spec.priority, spec.priority_class_name, spec.preemption_policy),
        "names": (spec.scheduler_name, spec.service_account_name, spec.runtime_class_name),
        "disks": pod.uses_disks_or_devices,
    }


async def test_the_defaults_are_those_of_the_api_server(plane, templates):
    admission = (await read_cluster(plane.kubeconfig, None)).admission
    for seed in range(150):
        pod = random_manifest(seed)
        stored = dry_run(plane, pod)
        (with_the_cluster,) = templates(pod, admission=admission)
        (with_the_files,) = templates(pod, *POLICIES)
        (read_back,) = templates(stored)
        for template in (with_the_cluster, with_the_files, read_back):
            assert what_is_read(template.pod) == what_is_read(stored), seed


def test_a_conflict_with_the_runtime_class_is_refused(plane, templates):
    pod = manifest(runtimeClassName="sandbox", nodeSelector={"vm": "no"})
    with pytest.raises(ApiError, match="conflict"):
        dry_run(plane, pod)
    with pytest.raises(BadInput, match="'vm' conflicts with the RuntimeClass 'sandbox'"):
        templates(pod, *POLICIES)


def test_the_controllers_add_what_we_add(plane, templates):
    daemons = b.deployment("daemons", 1, hostNetwork=True) | {"kind": "DaemonSet"}
    del daemons["spec"]["replicas"]
    claim = b.persistent_volume_claim("data")
    workloads = {
        "pod-template-hash": b.deployment("web", 1),
        "batch.kubernetes.io/controller-uid": b.indexed_job("job", 1),
        "controller-revision-hash": b.stateful_set("db", 1, claim_templates=[claim]),
        "app": daemons,
    }
    plane.api.create_many([b.node("n1"), *workloads.values()])
    start_controller_manager(plane)
    for label, workload in workloads.items():
        selector = f"app={workload['metadata']['name']}"
        (real,) = wait_for(lambda selector=selector: plane.api.list("Pod", labels=selector))
        (template,) = templates(workload, *POLICIES)
        ours, theirs = template.pod["metadata"]["labels"], real["metadata"]["labels"]
        assert label in ours
        assert ours.keys() <= theirs.keys()
        if label.endswith("hash"):
            assert decoded(template.pod).metadata.controller.kind == decoded(real).metadata.controller.kind
        assert ours.get("job-name") == theirs.get("job-name")
        assert what_is_read(template.pod) == what_is_read(real)
