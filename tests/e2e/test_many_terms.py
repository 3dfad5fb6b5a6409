"""Tenant isolation as the API server stores it, and pods past the limits on terms."""

from devkit.builders import expression, pod, pod_term, selector
from tests.e2e.scenery import nodes

OTHER_TENANTS = pod_term(
    None, labelSelector=selector(None, expression("tenant", "Exists")), mismatchLabelKeys=["tenant"]
)


def test_tenants_get_a_node_each_and_keep_their_classes(rig):
    rig.start(nodes(3))

    def place(tenant, name):
        return rig.place(pod(f"{tenant}-{name}", labels={"tenant": tenant}, anti_affinity=[OTHER_TENANTS]))

    first = [place(tenant, "first") for tenant in "abc"]

    assert len(set(first)) == 3
    assert [place(tenant, "second") for tenant in "abc"] == first
    assert rig.counted("misses") <= 3


def test_a_pod_past_the_limit_is_refused_if_pending_and_respected_if_bound(rig):
    terms = [pod_term({"app": f"app-{index}"}) for index in range(2000)]
    rig.start([*nodes(2), pod("bound", node="n0", anti_affinity=terms)])

    rig.api.create(pod("pending", anti_affinity=terms))
    rig.wait(lambda: "limit is 100" in str(rig.api.get("Pod", "pending")["status"]), "the refusal")

    assert {rig.place(pod(f"p{index}", labels={"app": "app-1999"})) for index in range(4)} == {"n1"}
    assert rig.stats()["synced"]
