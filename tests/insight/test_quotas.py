"""Quotas against the real API server, which is given pods until it refuses one."""

import itertools

from devkit import ApiError, wait_for
from devkit import builders as b
from extender.insight.capacity import capacity
from extender.insight.shapes import Shape
from extender.insight.what_if import WhatIf
from tests.driver import World, decode
from tests.insight.test_explain import why

MANY = 6
LIMITED = {"containers": [b.container() | {"resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}}]}
ELSEWHERE = {"anti_affinity": [b.pod_term({"a": "b"}, namespaces=["other"])]}


def quota(hard, used=None, namespace="default", **spec):
    status = {"hard": hard, "used": dict.fromkeys(hard, "0") | (used or {})}
    return b.resource("v1", "ResourceQuota", "team", namespace, spec={"hard": hard, **spec}, status=status)


def by_priority(operator, *values):
    requirement = b.present(scopeName="PriorityClass", operator=operator, values=list(values) or None)
    return {"scopeSelector": {"matchExpressions": [requirement]}}


CASES = [
    ({"cpu": "4"}, {}, {"cpu": 1}, 4),
    ({"requests.memory": "1Gi", "pods": "5"}, {}, {"memory": "300Mi"}, 3),
    ({"count/pods": "2"}, {}, {}, 2),
    ({"limits.cpu": "5"}, {}, LIMITED, 2),
    ({"limits.cpu": "5"}, {}, {"cpu": 1}, 0),
    ({"requests.cpu": "5"}, {}, {"cpu": 1, "initContainers": [b.container("init")]}, 0),
    ({"requests.example.com/gpu": "3"}, {}, {"requests": {"example.com/gpu": 2}}, 1),
    ({"pods": "1"}, {"scopes": ["BestEffort"]}, {}, 1),
    ({"pods": "1"}, {"scopes": ["BestEffort"]}, {"cpu": 1}, MANY),
    ({"pods": "1"}, {"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 5}, 1),
    ({"pods": "1"}, {"scopes": ["NotTerminating"]}, {"activeDeadlineSeconds": 5}, MANY),
    ({"pods": "1"}, {"scopes": ["CrossNamespacePodAffinity"]}, ELSEWHERE, 1),
    ({"pods": "1"}, by_priority("In", "high"), {}, MANY),
    ({"pods": "1"}, by_priority("NotIn", "high"), {}, 1),
]


def roomy(*objects):
    return World(b.node("n", cpu=24, resources={"example.com/gpu": 99}), *objects)


async def counted(world, *pods, given=()):
    shapes = [Shape(pod["metadata"]["name"], decode(pod), MANY) for pod in pods]
    return (await capacity(world.engine, shapes, WhatIf(objects=list(map(decode, given))))).shapes


async def test_the_count_is_what_the_api_server_accepts(cluster, request):
    request.addfinalizer(lambda: cluster.api.wipe("ResourceQuota"))
    probes = itertools.count()

    def outcome(pod):
        try:
            cluster.api.create(pod)
        except ApiError as error:
            return "refused" if "quota" in str(error) else str(error)
        return "accepted"

    quotas = [quota(hard, namespace=f"quota-{n}", **spec) for n, (hard, spec, _, _) in enumerate(CASES)]
    cluster.api.create_many(b.namespace(each["metadata"]["namespace"]) for each in quotas)
    for each in quotas:
        cluster.api.create(each)
        namespace = each["metadata"]["namespace"]
        cluster.api.patch("ResourceQuota", "team", {"status": each["status"]}, namespace, "status")
    # The plugin ignores a quota without a status. It sees them in order, and the last refuses any pod.
    cluster.api.create(quota({"pods": "0"}))
    cluster.api.patch(
        "ResourceQuota", "team", {"status": quota({"pods": "0"})["status"]}, subresource="status"
    )
    wait_for(lambda: outcome(b.pod(f"probe-{next(probes)}")) == "refused", what="the quotas to apply")
    for limits, (_, _, options, expected) in zip(quotas, CASES, strict=True):
        pods = [b.pod(f"p{n}", namespace=limits["metadata"]["namespace"], **options) for n in range(MANY)]
        (shape,) = await counted(roomy(limits), pods[0])
        assert shape.replicas == list(map(outcome, pods)).count("accepted") == expected, limits
        assert ("ResourceQuota" in shape.summary) == (expected < MANY)


async def test_shapes_share_a_quota_and_one_from_the_input_keeps_what_is_used():
    world = roomy(quota({"cpu": "9"}, {"cpu": "1"}))
    pods = b.pod("a", cpu=1), b.pod("b", cpu=1), b.pod("c", cpu=1, namespace="other")
    assert [each.replicas for each in await counted(world, *pods)] == [6, 2, 6]
    assert [each.replicas for each in await counted(world, *pods, given=[quota({"cpu": "4"})])] == [3, 0, 6]


async def test_new_claims_count():
    template = {"volumeClaimTemplate": {"spec": b.persistent_volume_claim("", storage_class="fast")["spec"]}}
    pod = b.pod("p", volumes=[{"name": "data", "ephemeral": template}])
    for hard in (
        {"requests.storage": "2Gi"},
        {"fast.storageclass.storage.k8s.io/persistentvolumeclaims": "2"},
    ):
        (shape,) = await counted(roomy(b.storage_class("fast"), quota(hard)), pod)
        assert shape.replicas == 2


async def test_explain_names_a_full_quota_unless_the_pod_exists():
    world, pod = roomy(quota({"pods": "1"}, {"pods": "1"})), b.pod("p")
    answer = await why(world, pod)
    assert (answer.verdict, answer.waiting[0][:44]) == (
        "waiting",
        "The ResourceQuota default/team allows 0 more",
    )
    pod["metadata"]["resourceVersion"] = "7"
    assert (await why(world, pod)).verdict == "fits"
