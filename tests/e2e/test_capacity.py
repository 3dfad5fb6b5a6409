"""The count against the stock scheduler, which is given more pods than that."""

from collections import Counter

import pytest

from devkit.builders import ZONE, host_port, node, pod, pod_term, spread, taint

WEB = {"app": "web"}
SHAPES = {
    "resources": {"cpu": "700m", "memory": "3Gi"},
    "spread": {"cpu": 1, "spread": [spread(WEB, max_skew=2)]},
    "spread and anti-affinity": {"spread": [spread(WEB)], "anti_affinity": [pod_term(WEB)]},
    "zone anti-affinity": {"anti_affinity": [pod_term(WEB, ZONE)]},
    "host port": {"ports": [host_port(80)]},
}
EXTRA = 3


@pytest.mark.parametrize("shape", SHAPES)
def test_exactly_so_many_are_bound(rig, shape):
    nodes = [
        node(f"n{index}", cpu=2 + index % 3, memory="10Gi", zone=zone) for index, zone in enumerate("aaaabbc")
    ]
    running = [pod("old", labels=WEB, cpu=1, node="n0"), pod("proxy", ports=[host_port(80)], node="n1")]
    # In assist mode the scheduler runs all of its own filters.
    rig.start([*nodes, node("tainted", zone="a", taints=[taint("gpu")]), *running], "assist")

    def replica(index):
        return pod(f"web-{index}", labels=WEB | {"new": "yes"}, **SHAPES[shape])

    answer = rig.eqclass.admin("/v1/capacity", {"pod": replica(0)})
    count = answer["replicas"]
    assert (count > 1, answer["orderDependent"]) == (True, False)
    assert rig.stats()["boundPods"] == len(running)

    rig.api.create_many(map(replica, range(count + EXTRA)))
    rig.bound(count, "new=yes")

    def refused():
        return all(
            rig.reason(each["metadata"]["name"]) for each in rig.api.list("Pod", fields="spec.nodeName=")
        )

    rig.wait(refused, "the others to be refused")
    rig.wait(lambda: rig.stats()["boundPods"] >= count + len(running), "eqclass to see the binds")
    placed = rig.api.placements("new=yes")
    assert len(placed) == count
    assert rig.eqclass.admin("/v1/capacity", {"pod": replica(0)})["replicas"] == 0
    if shape == "resources":
        assert Counter(placed.values()) == {each["node"]: each["replicas"] for each in answer["placements"]}
