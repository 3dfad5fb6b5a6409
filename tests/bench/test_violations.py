"""The benchmark's placement check passes a valid placement, and catches each kind of violation."""

import pytest

from bench.cluster.violations import Checker
from devkit import builders as b

WEB = {"app": "web"}
APART = {"labels": WEB, "anti_affinity": [b.pod_term(WEB)]}
NEAR_DB = {"pod_affinity": [b.pod_term({"app": "db"}, b.ZONE)]}
SPREAD = {"labels": WEB, "spread": [b.spread(WEB)]}


def kinds(nodes, options):
    checker = Checker(
        [
            b.node("a1", cpu="2", memory="2Gi", pods=4, zone="a", labels={"disk": "ssd"}),
            b.node("a2", zone="a"),
            b.node("b1", zone="b"),
        ]
    )
    checker.claim_zones["data"] = "b"
    checker.add_running(b.pod("db", labels={"app": "db"}, cpu="1", node="a1"))
    pods = [b.pod(f"p{index}", node=node, **options) for index, node in enumerate(nodes)]
    return {violation.partition(":")[0] for violation in checker.violations(pods)}


@pytest.mark.parametrize(
    ("kind", "options", "valid", "invalid"),
    [
        ("resources", {"cpu": "500m"}, ["a1"] * 2, ["a1"] * 3),
        ("resources", {"memory": "1024Mi"}, ["a1"] * 2, ["a1"] * 3),
        ("resources", {}, ["a1"] * 3, ["a1"] * 4),
        ("selector", {"node_selector": {"disk": "ssd"}}, ["a1"], ["a2"]),
        ("anti-affinity", APART, ["a1", "a2"], ["a2", "a2"]),
        ("anti-affinity", {"anti_affinity": [b.pod_term({"app": "db"}, b.ZONE)]}, ["b1"], ["a2"]),
        ("affinity", NEAR_DB, ["a2"], ["b1"]),
        ("affinity", {"labels": WEB, "pod_affinity": [b.pod_term(WEB)]}, ["b1"], ["a2", "b1"]),
        ("volume", {"claims": ["data"]}, ["b1"], ["a2"]),
        ("skew", SPREAD, ["a1", "a2", "b1"], ["a1", "a2"]),
        ("skew", SPREAD, ["a1", "a2", None], ["a1", "a2", "a2", None]),
    ],
)
def test_each_kind_of_violation_is_caught(kind, options, valid, invalid):
    assert kinds(valid, options) == set()
    assert kinds(invalid, options) == {kind}


def test_a_match_in_another_namespace_does_not_satisfy_affinity():
    assert kinds(["a1"], NEAR_DB | {"namespace": "other"}) == {"affinity"}
