"""The engine's reads and writes."""

import msgspec
import pytest

from devkit import ApiError as HarnessError
from devkit import builders as b
from devkit import wait_for
from extender.kube import client as client_module
from extender.kube import discovery
from extender.kube.live import LiveCluster
from extender.model.api_server import WAKE_ANNOTATION, ApiError
from extender.model.meta import ObjectMeta, OwnerReference
from tests.kube.fakes import answer, failure, stream

WRITES = {
    "bind": lambda live, pod: live.bind(pod, "n1"),
    "nominate": lambda live, pod: live.nominate(pod, "n1"),
    "wake": lambda live, pod: live.wake(pod, "1"),
    "evict": lambda live, pod: live.evict(pod),
}
SOME_POD = ObjectMeta("p", "default", "uid")


@pytest.fixture
def live(client):
    return LiveCluster(client)


def meta(obj):
    return msgspec.convert(obj["metadata"], ObjectMeta)


def reference(obj, **changes):
    return msgspec.convert(b.controller_reference(obj) | changes, OwnerReference)


async def test_each_write_takes_effect(cluster, live):
    pod = meta(cluster.api.create(b.pod("p", annotations={"kept": "yes"})))

    await live.nominate(pod, "n1")
    await live.wake(pod, "7")
    seen = await live.read_pod("default", "p")
    assert seen.status.nominated_node_name == "n1"
    assert seen.metadata.annotations == {"kept": "yes", WAKE_ANNOTATION: "7"}

    await live.nominate(pod, "")
    await live.bind(pod, "n2")
    seen = await live.read_pod("default", "p")
    assert (seen.status.nominated_node_name, seen.spec.node_name) == ("", "n2")

    with pytest.raises(ApiError, match='already assigned to node "n2"') as refused:
        await live.bind(pod, "n2")
    assert refused.value.status == 409

    await live.evict(pod)
    assert (await live.read_pod("default", "p")).metadata.deletion_timestamp


@pytest.mark.parametrize("write", WRITES)
async def test_no_write_reaches_a_later_pod_of_the_same_name(cluster, live, write):
    first = meta(cluster.api.create(b.pod("p")))
    cluster.api.delete("Pod", "p")
    with pytest.raises(ApiError) as gone:
        await WRITES[write](live, first)
    assert gone.value.status == 404

    second = cluster.api.create(b.pod("p"))
    if write == "evict":  # For a pending pod the same refusal takes the server 10 s.
        second = cluster.api.patch("Pod", "p", {"status": {"phase": "Running"}}, subresource="status")
    for stale in (first, ObjectMeta("p", "default")):
        with pytest.raises(ApiError) as refused:
            await WRITES[write](live, stale)
        assert refused.value.definite
        assert cluster.api.get("Pod", "p") == second


async def test_a_name_cannot_reach_another_object(cluster, live):
    cluster.api.create(b.pod("p"))
    for name in ("p/status", "p?x=1", "p#", "../pods/p", "..", "", "p q", "ü"):
        assert await live.read_pod("default", name) is None


async def test_a_budget_is_listed_and_its_refusal_is_not_retried(cluster, client, live):
    pod = meta(cluster.api.create(b.pod("p", node="n1", labels={"app": "db"})))
    cluster.api.patch("Pod", "p", {"status": {"phase": "Running"}}, subresource="status")
    spec = {"minAvailable": 1, "selector": b.selector({"app": "db"})}
    cluster.api.create(b.resource("policy/v1", "PodDisruptionBudget", "db", "default", spec=spec))

    assert [budget.metadata.name for budget in await live.list_budgets()] == ["db"]
    with pytest.raises(ApiError, match="disruption budget"):
        await live.evict(pod)
    assert client.requests["POST", 429] == 1


async def test_an_owner_is_read_with_one_request_once_its_kind_is_known(cluster, client, live):
    owner = cluster.api.create(b.deployment("web", 1, annotations={"a": "b"}))

    assert (await live.read_owner("default", reference(owner))).annotations == {"a": "b"}
    before = client.requests.total()
    assert await live.read_owner("default", reference(owner, name="other")) is None
    assert client.requests.total() == before + 1

    assert await live.read_owner("default", reference(owner, uid="an earlier one")) is None
    assert await live.read_owner("default", reference(owner, apiVersion="apps/v1beta2")) == meta(owner)
    for nonsense in ("", "v9", "a/b/c", "../v1", "no such.group/v1"):
        assert await live.read_owner("default", reference(owner, apiVersion=nonsense)) is None


async def test_a_cluster_scoped_kind_installed_later_is_found(cluster, live, monkeypatch):
    monkeypatch.setattr(discovery, "MISSING_SECONDS", 0)
    fleet = b.resource("late.example.com/v1", "Fleet", "blue", annotations={"a": "b"})
    assert await live.read_owner("default", reference(fleet)) is None

    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Fleet", "plural": "fleets"}
    spec = {"group": "late.example.com", "scope": "Cluster", "names": names, "versions": [version]}
    kind, name = "CustomResourceDefinition", "fleets.late.example.com"
    cluster.api.create(b.resource("apiextensions.k8s.io/v1", kind, name, spec=spec))

    def create_fleet():
        try:
            return cluster.api.create(fleet)
        except HarnessError:
            return None

    try:
        assert (await live.read_owner("default", reference(wait_for(create_fleet)))).annotations == {"a": "b"}
    finally:
        cluster.api.delete(kind, name)


async def test_an_owner_is_asked_for_as_metadata_only(scripted, scripted_client):
    scripted.path = "/apis/apps/v1"
    resources = [{"name": name, "kind": "Deployment", "namespaced": True} for name in ("d/status", "d")]
    scripted.script(answer({"resources": resources}), failure(403))

    with pytest.raises(ApiError) as forbidden:
        await LiveCluster(scripted_client).read_owner("team", reference(b.deployment("web", 1)))
    assert forbidden.value.status == 403
    assert scripted.requests[1].path == "/apis/apps/v1/namespaces/team/d/web"
    assert "as=PartialObjectMetadata" in scripted.requests[1].headers["Accept"]


@pytest.mark.parametrize(
    "fault",
    [failure(504, retry_after=0), stream(then="break"), stream(then="hang")],
    ids=["504", "broken connection", "no answer"],
)
async def test_a_bind_with_an_unknown_outcome_is_not_repeated(scripted, scripted_client, monkeypatch, fault):
    monkeypatch.setattr(client_module, "REQUEST_SECONDS", 0.2)
    scripted.path = "/"
    scripted.script(fault)

    with pytest.raises(ApiError) as failed:
        await LiveCluster(scripted_client).bind(SOME_POD, "n1")
    assert not failed.value.definite
    assert len(scripted.requests) == 1


@pytest.mark.parametrize(("retry_after", "sent"), [(0, 11), (60, 1)])
async def test_a_throttled_bind_is_repeated_only_within_limits(scripted, scripted_client, retry_after, sent):
    scripted.path = "/"
    scripted.script(*[failure(429, retry_after)] * 20)

    with pytest.raises(ApiError) as failed:
        await LiveCluster(scripted_client).bind(SOME_POD, "n1")
    assert failed.value.definite
    assert len(scripted.requests) == sent
