"""Classes and opt-outs, for pods as the real controllers make them."""

import pytest

from devkit import ApiError, wait_for
from devkit.builders import (
    ZONE,
    controller_reference,
    deployment,
    indexed_job,
    pod,
    realistic_pod,
    resource,
    stateful_set,
)
from tests.e2e.scenery import nodes, zone_of

OPT_OUT = {"eqclass.extender/heterogeneous": "True"}
RBAC = "rbac.authorization.k8s.io/v1"


@pytest.fixture
def flock(rig):
    """Creates objects of a kind that eqclass has never heard of."""
    names = {"kind": "Flock", "plural": "flocks"}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    if not rig.api.list("CustomResourceDefinition", fields="metadata.name=flocks.example.com"):
        rig.api.create(
            resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "flocks.example.com", spec=spec)
        )

    def served():
        try:
            return rig.api.list("Flock") == []
        except ApiError:
            return False

    wait_for(served, what="the custom resource to be served")
    yield lambda name, **options: rig.api.create(
        resource("example.com/v1", "Flock", name, "default", **options)
    )
    rig.api.wipe("Flock")


def test_each_workload_is_one_class_whatever_its_controller(rig, flock):
    rig.start_controllers()
    rig.start(nodes(6))
    # Until its owners are read a pod is evaluated afresh, so the gate keeps a slow read out of the counts.
    gated = {"schedulingGates": [{"name": "example.com/wait"}]}
    bird = {"labels": {"app": "bird"}, "owner": flock("birds"), **gated}

    rig.api.create_many(
        [
            deployment("web", 10, cpu="10m", **gated),
            stateful_set("db", 10, cpu="20m", **gated),
            indexed_job("batch", 10, cpu="30m", **gated),
            *(realistic_pod(f"bird-{i}", cpu="40m", **bird) for i in range(10)),
            *(realistic_pod(f"bare-{i}", labels={"app": "bare"}, cpu="50m", **gated) for i in range(10)),
        ]
    )
    rig.wait(lambda: len(rig.api.list("Pod")) == 50, "the controllers to create their pods")
    pods = rig.api.list("Pod")
    rig.wait(
        lambda: not any(rig.eqclass.admin("/v1/classify", {"pod": each})["optedOut"] for each in pods),
        "the owners to be read",
    )
    rig.api.parallel(
        lambda each: rig.api.patch("Pod", each["metadata"]["name"], {"spec": {"schedulingGates": None}}), pods
    )

    rig.bound(50)
    assert (rig.counted("misses"), rig.counted("hits"), rig.counted("bypasses")) == (5, 45, 0)
    assert [each["hits"] for each in rig.eqclass.admin("/v1/classes")["classes"]] == [9] * 5


def test_unlike_pods_of_one_owner_are_different_classes(rig, flock):
    """volcano-sh/volcano#3666"""
    rig.start([nodes(1)[0], nodes(2, pods=1, resources={"example.com/gpu": 1})[1]])
    owner = flock("training")

    assert rig.place(pod("worker", owner=owner, requests={"example.com/gpu": 1})) == "n1"
    assert rig.place(pod("launcher", owner=owner)) == "n0"
    assert rig.counted("misses") == 2


def test_a_selector_injected_into_a_gated_pod_changes_its_class(rig):
    rig.start(nodes(6))
    sibling = rig.api.create(pod("sibling", cpu="1"))
    rig.node_of("sibling")
    gated = rig.api.create(pod("gated", cpu="1", schedulingGates=[{"name": "example.com/queue"}]))
    assert rig.class_of(gated) == rig.class_of(sibling)

    injected = rig.api.patch("Pod", "gated", {"spec": {"nodeSelector": {ZONE: "c"}, "schedulingGates": None}})

    assert zone_of(rig.node_of("gated")) == "c"
    assert rig.class_of(injected) != rig.class_of(gated)
    assert (rig.counted("misses"), rig.counted("hits")) == (2, 0)


@pytest.mark.parametrize("annotated", ["pod", "deployment", "custom resource"])
def test_opted_out_pods_neither_read_nor_write_the_cache(rig, flock, annotated):
    rig.start_controllers()
    rig.start(nodes(3))

    if annotated == "pod":
        rig.api.create_many(pod(f"odd-{index}", annotations=OPT_OUT) for index in range(5))
    elif annotated == "deployment":
        rig.api.create(deployment("odd", 5, annotations=OPT_OUT))
    else:
        owner = flock("odd", annotations=OPT_OUT)
        rig.api.create_many(pod(f"odd-{index}", owner=owner) for index in range(5))

    rig.bound(5)
    assert (rig.counted("bypasses"), rig.counted("hits"), rig.stats()["classes"]) == (5, 0, 0)


def test_an_opt_out_is_found_three_owners_up(rig, flock):
    """The controller copies a Deployment's annotations to its ReplicaSet, but nothing copies these."""
    rig.start_controllers()
    rig.start(nodes(3))
    owned = deployment("odd", 5)
    owned["metadata"]["ownerReferences"] = [controller_reference(flock("top", annotations=OPT_OUT))]

    rig.api.create(owned)

    rig.bound(5)
    assert (rig.counted("bypasses"), rig.counted("hits"), rig.stats()["classes"]) == (5, 0, 0)


@pytest.mark.usefixtures("earlier_config")
def test_an_owner_that_may_not_be_read_counts_as_not_annotated(rig, flock):
    watched = ["nodes", "pods", "namespaces", "persistentvolumes", "persistentvolumeclaims", "storageclasses"]
    rules = [{"apiGroups": ["", "storage.k8s.io"], "resources": watched, "verbs": ["get", "list", "watch"]}]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "no-owners"}
    account = {"kind": "ServiceAccount", "name": "no-owners", "namespace": "default"}
    rig.api.create(resource("v1", "ServiceAccount", "no-owners", "default"))
    rig.api.create(resource(RBAC, "ClusterRole", "no-owners", rules=rules))
    rig.api.create(resource(RBAC, "ClusterRoleBinding", "no-owners", roleRef=role, subjects=[account]))
    rig.start(nodes(3), kubeconfig=rig.plane.service_account_kubeconfig("no-owners"))
    owner = flock("secret", annotations=OPT_OUT)

    rig.api.create_many(pod(f"odd-{index}", owner=owner) for index in range(5))

    rig.bound(5)
    assert (rig.counted("bypasses"), rig.counted("misses"), rig.counted("hits")) == (0, 1, 4)
    assert rig.eqclass.log().count("cannot read the owner") == 1
