"""Reading a cluster once, and `eqclass snapshot`."""

import asyncio
import json

import pytest
from msgspec.structs import replace

from devkit import builders as b
from devkit import wait_for
from extender.kube import capture
from extender.kube.capture import read_cluster
from extender.manifests.snapshot import read_snapshot
from extender.model.api_server import ApiError
from extender.model.kinds import OPTIONAL_KINDS
from extender.model.meta import OPT_OUT_ANNOTATION
from tests.cli.conftest import eqclass as eqclass

SECRET = "hunter2"
ENV = [{"name": "PASSWORD", "value": SECRET}]
CONFIG = {
    "apiVersion": "eqclass.extender/v1",
    "kind": "Config",
    "rules": [
        {
            "name": "scratch",
            "pod": {"annotations": ["example.com/scratch"]},
            "cel": "pod.annotations[?'example.com/scratch'] != node.annotations[?'example.com/scratch']",
            "reason": "node(s) had too little scratch space",
        }
    ],
    "checks": [{"name": "quota"}],
}
GANG = {"scheduling.x-k8s.io/pod-group": "train"}


def names(snapshot, kind):
    return {name for _, each, _, name in snapshot.metadata if each == kind}


def owned_pod(cluster):
    """Under a ReplicaSet, under a Deployment that has opted out."""
    deployment = cluster.api.create(b.deployment("web", 1, annotations={OPT_OUT_ANNOTATION: "true"}))
    replicas = b.deployment("web-1", 1) | {"kind": "ReplicaSet"}
    replicas["metadata"]["ownerReferences"] = [b.controller_reference(deployment)]
    cluster.api.create_many([b.pod("web-1-a", owner=cluster.api.create(replicas)), b.deployment("idle", 0)])


def kubeconfig_allowing(cluster, name, *rules):
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": [verb]} for verb, resources in rules]
    rbac = "rbac.authorization.k8s.io"
    subject = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    cluster.api.create(b.resource("v1", "ServiceAccount", name, "default"))
    cluster.api.create(b.resource(f"{rbac}/v1", "ClusterRole", name, rules=rules))
    cluster.api.create(b.resource(f"{rbac}/v1", "ClusterRoleBinding", name, subjects=[subject], roleRef=role))
    kubeconfig = cluster.service_account_kubeconfig(name)
    user = f"--as=system:serviceaccount:default:{name}"
    wait_for(lambda: "nodes" in cluster.kubectl("auth", "can-i", "--list", user))
    return kubeconfig


@pytest.fixture
def pod_groups(cluster):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "scheduling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    name = "podgroups.scheduling.x-k8s.io"
    definition = b.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)
    definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for a test"}
    cluster.kubectl(
        "apply",
        "-f",
        "-",
        stdin=json.dumps(definition | {"metadata": definition["metadata"] | {"uid": None}}),
    )
    wait_for(lambda: name in cluster.kubectl("api-resources", "-o", "name"))
    for group, size in (("train", 2), ("broken", "many")):
        obj = b.resource(
            "scheduling.x-k8s.io/v1alpha1", "PodGroup", group, "default", spec={"minMember": size, "env": ENV}
        )
        cluster.api.request("POST", "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/podgroups", obj)
    yield
    cluster.kubectl("delete", "crd", name)


async def test_every_page_is_read_with_the_owners_of_pods(cluster, monkeypatch):
    monkeypatch.setattr(capture, "PAGE_SIZE", 2)
    owned_pod(cluster)
    finished = {"failed": ("Failed", GANG), "done": ("Succeeded", {}), "member": ("Succeeded", GANG)}
    cluster.api.create_many(b.node(f"n{index}") for index in range(5))
    for name, (phase, labels) in finished.items():
        cluster.api.create(b.pod(name, labels=labels))
        cluster.api.patch("Pod", name, {"status": {"phase": phase}}, subresource="status")

    counts = []
    snapshot = await read_cluster(cluster.kubeconfig, "local", lambda *told: counts.append(told))
    assert [count for kind, count in counts if kind == "Node"] == [2, 4, 5]
    assert len(names(snapshot, "Node")) == 5
    assert names(snapshot, "Pod") == {"web-1-a", "member"}
    assert names(snapshot, "Deployment") == {"web"}


async def test_listing_the_core_kinds_and_getting_owners_is_enough(cluster, caplog):
    owned_pod(cluster)
    core = ["nodes", "pods", "namespaces", "persistentvolumes", "persistentvolumeclaims", "storageclasses"]
    kubeconfig = kubeconfig_allowing(
        cluster, "capture-core", ("list", core), ("get", ["replicasets", "deployments"])
    )
    snapshot = await read_cluster(kubeconfig, None)
    assert snapshot.metadata["apps", "Deployment", "default", "web"].annotations[OPT_OUT_ANNOTATION] == "true"
    assert "going on without LimitRange objects" in caplog.text
    # No pod is owned by one of these.
    assert snapshot.server_info().listed == ("ReplicationController", "StatefulSet")

    too_few = kubeconfig_allowing(
        cluster, "capture-no-pods", ("list", [each for each in core if each != "pods"])
    )
    with pytest.raises(ApiError, match='cannot list resource "pods"'):
        await read_cluster(too_few, None)


def test_a_saved_snapshot_gives_the_same_answers_and_has_no_env(cluster, pod_groups, eqclass, tmp_path):
    owned_pod(cluster)
    with_env = {"containers": [b.container() | {"env": ENV, "args": [SECRET]}]}
    copies = {"kapp.k14s.io/original": SECRET, "example.com/spec": json.dumps({"env": ENV})}
    read = {"example.com/scratch": "1Gi", "example.com/tags": '{"env": "prod"}'}
    applied = [
        b.pod("applied", labels=GANG, annotations=read | copies, tolerations=[b.toleration()], **with_env),
        b.deployment("web", 1, annotations={OPT_OUT_ANNOTATION: "true"}, **with_env),
    ]
    for obj in applied:
        del obj["metadata"]["uid"]
        cluster.kubectl("apply", "-f", "-", stdin=json.dumps(obj))
    check = {"type": "eqclass.extender/quota", "status": "False", "reason": "Retry", "message": "later"}
    cluster.api.patch("Pod", "applied", {"status": {"conditions": [check]}}, subresource="status")
    node = b.node("n1", zone="a", taints=[b.taint("gpu")])
    node["metadata"]["annotations"] = read
    cluster.api.create_many(
        [
            node,
            b.storage_class("fast", zones=["a"]),
            b.persistent_volume("disk", zone="a", claim="data"),
            b.persistent_volume_claim("data", volume="disk"),
            b.resource("policy/v1", "PodDisruptionBudget", "all", "default", spec={"selector": {}}),
            b.realistic_pod(
                "bound",
                node="n1",
                claims=["data"],
                ports=[b.host_port(80)],
                anti_affinity=[b.pod_term({"a": "b"}, namespaceSelector={})],
            ),
            b.realistic_pod("pending", spread=[b.spread({})], tolerations=[b.toleration()], priority=5),
        ]
    )

    path = tmp_path / "cluster.json"
    outcome = eqclass("snapshot", path, "--kubeconfig", cluster.kubeconfig)
    assert "saved nodes: 1, pods: 4," in outcome.err
    assert SECRET in cluster.kubectl(
        "get",
        "pod",
        "applied",
        "-o",
        "jsonpath={.metadata.annotations.kubectl\\.kubernetes\\.io/last-applied-configuration}",
    )
    assert not any(word in path.read_text() for word in (SECRET, "APP_SETTING", "managedFields"))
    assert path.stat().st_mode & 0o777 == 0o600

    saved, live = read_snapshot([path]), asyncio.run(read_cluster(cluster.kubeconfig, None))
    assert saved.metadata["", "Pod", "default", "applied"].annotations == read
    assert saved.metadata["apps", "Deployment", "default", "web"].annotations == {OPT_OUT_ANNOTATION: "true"}
    assert names(saved, "PodGroup") == {"train", "broken"}
    assert saved.admission == live.admission
    assert saved.server_info().version[0] == 1
    assert set(saved.server_info().listed) == set(OPTIONAL_KINDS)
    assert saved.metadata.keys() == live.metadata.keys()
    assert all(
        saved.metadata[key].owner_references == each.owner_references for key, each in live.metadata.items()
    )
    applied_key = ("", "Pod", "default", "applied")
    live.objects[applied_key] = replace(
        live.objects[applied_key], metadata=replace(live.metadata[applied_key], annotations=read)
    )
    assert without_raw(saved) == without_raw(live)

    (config := tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (manifest := tmp_path / "web.json").write_text(
        json.dumps(b.deployment("more", 1, cpu=1, tolerations=[b.toleration()]))
    )
    answers = ""
    for question in (["explain", "-A"], ["classes"], ["capacity", "-f", manifest]):
        ask = [*question, "--config", config, "-o", "json"]
        answer = eqclass(*ask, "--snapshot", path).out
        assert json.loads(answer) == json.loads(eqclass(*ask, "--kubeconfig", cluster.kubeconfig).out)
        answers += answer
    assert all(word in answers for word in ("too little scratch", "train", "quota"))


def without_raw(snapshot):
    return {
        key: replace(obj, raw=b"") if hasattr(obj, "raw") else obj for key, obj in snapshot.objects.items()
    }


def test_a_snapshot_goes_to_standard_output_and_a_failure_loses_nothing(cluster, eqclass, tmp_path):
    cluster.api.create(b.node("n1"))
    printed = eqclass("snapshot", "--kubeconfig", cluster.kubeconfig, "--context", "local").out
    assert [item["metadata"]["name"] for item in json.loads(printed)["items"] if item["kind"] == "Node"] == [
        "n1"
    ]

    (path := tmp_path / "cluster.json").write_text(printed)
    refused = eqclass("snapshot", path, "--kubeconfig", cluster.write_kubeconfig("wrong"))
    assert refused.code == 1
    assert refused.err.endswith("eqclass: cannot read the cluster: Unauthorized\n")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], printed)

    misplaced = eqclass("snapshot", tmp_path / "absent" / "file", "--kubeconfig", cluster.kubeconfig)
    assert misplaced.code == 2
    assert "absent/file: No such file or directory" in misplaced.err
