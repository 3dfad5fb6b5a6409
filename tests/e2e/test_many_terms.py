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


def test_the_scheduler_places_a_pod_past_the_limit_and_eqclass_respects_it(rig):
    terms = [pod_term({"app": f"app-{index}"}) for index in range(2000)]
    first = pod("first", node="n0", labels={"app": "app-0"})
    rig.start([*nodes(2), first], "place")

    assert rig.place(pod("large", anti_affinity=terms)) == "n1"

    assert {rig.place(pod(f"p{index}", labels={"app": "app-1999"})) for index in range(4)} == {"n0"}
