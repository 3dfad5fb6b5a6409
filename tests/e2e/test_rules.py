"""A CEL rule and a delegate, under the real scheduler."""

import json
import time

import pytest

from devkit.builders import node, pod
from examples.inventory.service import PRODUCT, Inventory
from extender.client import Client
from tests.e2e.rig import QUIET_SECONDS
from tests.e2e.scenery import HIGH, running

MIN_DRIVER = "example.com/min-driver"
DRIVER = {
    "name": "driver-version",
    "pod": {"annotations": [MIN_DRIVER]},
    "cel": f'!("{MIN_DRIVER}" in pod.annotations)'
    f' || int(node.labels["driver"]) >= int(pod.annotations["{MIN_DRIVER}"])',
    "reason": "node(s) had too old a driver",
}


@pytest.fixture(scope="module")
def inventory():
    with Inventory() as inventory:
        yield inventory


# Of module scope, so that the tests of one set-up run together and share its processes.
@pytest.fixture(scope="module", params=["assist", "place", "earlier-place"])
def setup(request, inventory, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "config.json"
    sections = {"rules": [DRIVER], "delegates": [inventory.delegate]}
    path.write_text(json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", **sections}))
    mode, *flags = request.param.split()
    return {"mode": mode, "serve": ["--config", str(path)], "config": flags}


@pytest.fixture
def start(rig, setup, inventory):
    """n0 has an old driver, n1 lacks the product, and both rules pass n2 and n3."""

    def start(*objects):
        inventory.installed = {("cad", name) for name in ("n0", "n2", "n3")}
        rig.start(
            [*(node(f"n{i}", labels={"driver": "9" if i else "1"}) for i in range(4)), *objects], **setup
        )
        inventory.asked.clear()

    return start


def needing(name, product="cad", **options):
    return pod(name, labels={PRODUCT: product}, annotations={MIN_DRIVER: "5"}, **options)


def test_replicas_obey_both_rules_and_each_node_is_asked_about_once(rig, start, inventory):
    start()
    before = rig.eqclass.metric("eqclass_rule_nodes_total", rule="driver-version")

    rig.api.create_many(needing(f"p{index}", cpu="1") for index in range(12))

    assert set(rig.bound(12).values()) == {"n2", "n3"}
    assert inventory.asked == {("cad", name): 1 for name in ("n1", "n2", "n3")}
    assert rig.eqclass.metric("eqclass_rule_nodes_total", rule="driver-version") - before == 4


def test_a_pod_that_is_refused_everywhere_names_the_rules_and_rests_until_invalidated(rig, start, inventory):
    start()

    reason = rig.refuse(needing("waiting", "cam", priority=HIGH))
    time.sleep(2 * QUIET_SECONDS)

    assert "1 node(s) had too old a driver (driver-version)" in reason
    assert "3 node(s) didn't have cam installed (inventory)" in reason
    assert rig.attempts() <= 3
    assert (rig.writes(), max(inventory.asked.values())) == (0, 1)
    with Client(rig.eqclass.grpc_address) as eqclass:
        inventory.install("cam", "n3", eqclass)
    assert rig.node_of("waiting") == "n3"


def test_preemption_spares_the_nodes_that_a_rule_refuses(rig, start):
    """Left alone, the scheduler would choose one of the cheaper victims on n0 and n1."""
    start(*(running(f"on-n{i}", f"n{i}", cpu="8", priority=p) for i, p in enumerate([0, 0, 10, 20])))

    assert rig.place(needing("urgent", cpu="1", priority=HIGH)) == "n2"
    assert rig.staying() == {"urgent", "on-n0", "on-n1", "on-n3"}
