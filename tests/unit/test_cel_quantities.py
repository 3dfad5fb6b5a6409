"""quantity() and millicores() in a CEL rule give the right answer, or the rule does not load."""

import pytest

from devkit import builders as b
from extender.model.errors import BadField
from tests.driver import World
from tests.unit.test_rules import config


def world_with(expression):
    rule = {"name": "own", "cel": expression, "pod": {"requests": True}}
    node = b.node("n", cpu="500m", memory="1.1Gi", labels={"cpu": "500m"})
    return World(node, config=config(rules=[rule]))


@pytest.mark.parametrize(
    "true",
    [
        'quantity("500m") != quantity("1") && quantity("500m") < quantity("1")',
        'quantity("500m") == quantity("0.5") && quantity("1000m") == 1 && quantity("1500m") > 1',
        'quantity("1Ei") < quantity("2Ei") && quantity("20Ei") > quantity("7Ei")',
        'quantity("9007199254740993") > quantity("9007199254740992")',
        'quantity("1.5Gi") * 2 == quantity("3Gi") && quantity("1.1Gi") / 1024 == 1153433',
        'millicores("100u") < millicores("1m") && millicores("0.5") + 1 == 501',
        'node.allocatable["memory"] == quantity("1.1Gi")',
        'node.allocatable["cpu"] < millicores("4") && node.allocatable.memory < quantity("2Gi")',
        'node.allocatable["cpu"] < quantity("4") * 1000',
        'node.allocatable.memory < node.allocatable.cpu * quantity("4Mi")',
        'quantity(node.labels["cpu"]) < quantity("1")',
        '(node.allocatable.cpu > 100 ? quantity("2") : quantity("1")) == 2',
        'node.name == "n" ? node.allocatable.cpu == 500 : quantity("1") == 2',
    ],
)
async def test_the_answer_is_right(true):
    assert (await world_with(true).filter(b.pod("p"))).nodes == ["n"]


@pytest.mark.parametrize(
    "mixed",
    [
        'node.allocatable["cpu"] >= quantity("4")',
        'quantity(node.labels["cpu"]) <= node.allocatable.cpu',
        'node.name == "a" || !(pod.requests[?"cpu"].orValue(0) * 2 < quantity("4"))',
        '("cpu" in pod.requests ? pod.requests["cpu"] : 0) != quantity("1")',
        'node.allocatable.cpu in [quantity("4"), quantity("8")]',
        'millicores("1") == quantity("1")',
    ],
)
def test_cores_against_millicores_is_a_load_error(mixed):
    with pytest.raises(BadField, match=r"use millicores\(\)"):
        world_with(mixed)


def test_a_quantity_against_a_string_is_a_load_error():
    with pytest.raises(BadField, match="no matching overload"):
        world_with('node.labels["cpu"] == quantity("500m")')
