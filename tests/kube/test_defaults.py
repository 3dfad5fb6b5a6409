"""A template's pod, against what the real API server and controllers make of the same manifest."""

import json
import random

import pytest

from extender.kube.capture import read_cluster
from extender.kube.manifests import read_manifests
from extender.model.errors import BadInput
from extender.model.placement import spreads
from extender.model.taints import HARD_EFFECTS, tolerances
from tests import builders as b
from tests.harness import ApiError, ControlPlane, control_plane, start_controller_manager, wait_for
from tests.kube.written import decoded

GPU = "example.com/gpu"
LIMITS = {
    "type": "Container",
    "max": {"cpu": "64"},
    "default": {"memory": "3Gi"},
    "defaultRequest": {"cpu": "50m"},
    "min": {"ephemeral-storage": "1Mi"},
}
POLICIES = [
    b.resource("v1", "LimitRange", "limits", "limited", spec={"limits": [LIMITS]}),
    b.resource("scheduling.k8s.io/v1", "PriorityClass", "usual", value=7, globalDefault=True),
    b.resource("scheduling.k8s.io/v1", "PriorityClass", "polite", value=900, preemptionPolicy="Never"),
    b.resource(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="kata",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"vm": "yes"}, "tolerations": [b.toleration("vm")]},
    ),
]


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
        return read_manifests([tmp_path / "in.json"], "default", admission)

    return templates


def manifest(namespace="default", **spec):
    metadata = {"name": "p", "namespace": namespace, "labels": {"app": "a", "tenant": "t"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": b.pod_spec() | b.present(**spec)}


def what_is_read(pod):
    pod = decoded(pod)
    spec = pod.spec
    return {
        "demand": pod.demand,
        "terms": pod.terms,
        "spreads": [spreads(pod, when) for when in ("DoNotSchedule", "ScheduleAnyway")],
        "tolerances": tolerances(spec.tolerations, HARD_EFFECTS),
        "selection": spec.node_selector,
        "priority": (spec.priority, spec.priority_class_name, spec.preemption_policy),
        "names": (spec.scheduler_name, spec.service_account_name, spec.runtime_class_name),
        "disks": pod.uses_disks_or_devices,
    }


def random_manifest(seed):
    choose = random.Random(seed).choice

    def container(name, port, **fields):
        resources = {
            "limits": choose([{}, {"cpu": 2}, {"cpu": 1.5, "memory": "2Gi"}, {GPU: 1}]),
            "requests": choose([{}, {}, {"cpu": "0.1001"}, {"cpu": 0, "memory": 1e9}]),
        }
        return {
            "name": name,
            "image": b.IMAGE,
            "resources": resources,
            "ports": [{"containerPort": port}],
            **fields,
        }

    keys = choose([{}, {"matchLabelKeys": ["tenant", "absent"]}])
    term = b.pod_term({"app": "a"}, **choose([keys, {"mismatchLabelKeys": ["tenant"]}]))
    tolerations = [
        b.toleration(),
        b.toleration("node.kubernetes.io/not-ready", "only-this"),
        b.toleration("node.kubernetes.io/unreachable", effect="NoSchedule"),
    ]
    pod_level = [
        {"limits": {"cpu": 500, "memory": "99Gi"}},
        {"requests": {"cpu": 20}, "limits": {"cpu": 500}},
    ]
    namespace = choose(["default", "limited"])
    return manifest(
        namespace,
        containers=[container("a", 80), container("b", 81)],
        initContainers=choose(
            [None, [container("init", 82)], [container("side", 82, restartPolicy="Always")]]
        ),
        resources=choose([None, *pod_level]) if namespace == "default" else None,
        hostNetwork=choose([None, True]),
        tolerations=choose([None, [choose(tolerations)]]),
        nodeSelector=choose([None, {"edge": None}]),
        affinity=b.pod_spec(anti_affinity=[term], preferred_affinity=[(1, term)])["affinity"],
        topologySpreadConstraints=[b.spread({"app": "a"}, hard=choose([True, False]), **keys)],
        priorityClassName=choose([None, "polite", "system-node-critical"]),
        runtimeClassName=choose([None, "sandbox"]),
        schedulerName=choose(["", "other"]),
        **choose([{}, {"serviceAccount": "own"}, {"serviceAccountName": "own"}]),
    )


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
        assert ours.get("job-name") == theirs.get("job-name")
        assert what_is_read(template.pod) == what_is_read(real)
