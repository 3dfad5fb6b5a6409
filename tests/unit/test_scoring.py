"""How scores are combined and served. tests/conformance holds each scorer to the real scheduler."""

from collections import Counter

import msgspec
import pytest

from devkit import builders as b
from extender.model.config import DEFAULT_CONFIG, ScoringConfig, Weights
from tests.driver import World, decode

PREFERS_BUSY = [(1, b.node_term(b.expression(b.HOSTNAME, "In", "busy")))]


def busy_and_idle(**scoring):
    config = msgspec.structs.replace(DEFAULT_CONFIG, scoring=ScoringConfig(**scoring))
    return World(
        b.node("busy"), b.node("idle"), b.pod("x", node="busy", cpu="4", memory="16Gi"), config=config
    )


@pytest.mark.parametrize(
    ("scoring", "preferred", "chosen"),
    [
        ({}, None, "idle"),
        ({"strategy": "MostAllocated"}, None, "busy"),
        ({}, PREFERS_BUSY, "busy"),
        ({"weights": Weights(node_affinity=0)}, PREFERS_BUSY, "idle"),
        ({"weights": Weights(node_resources_fit=5)}, PREFERS_BUSY, "idle"),
    ],
)
async def test_strategy_and_weights_decide(scoring, preferred, chosen):
    pod = b.pod("p", cpu="1", memory="4Gi", preferred_nodes=preferred)
    assert (await busy_and_idle(**scoring).place(pod)).nodes == [chosen]


async def test_the_pods_of_any_controller_are_spread_by_default():
    nodes = [b.node("huge", cpu="1000", memory="4000Gi"), b.node("small", cpu="16", memory="64Gi")]
    world, herd = World(*nodes), b.resource("example.com/v1", "Herd", "h")
    pods = [b.pod(f"p{i}", cpu="100m", memory="400Mi", owner=herd) for i in range(10)]
    assert Counter([(await world.place(pod)).nodes[0] for pod in pods]) == {"huge": 5, "small": 5}


async def test_prioritize_serves_the_same_total_from_0_to_10():
    world, pod = busy_and_idle(), b.pod("p", cpu="1", memory="4Gi", preferred_nodes=PREFERS_BUSY)
    # Of 1,200 points, both get 300 for taints and 100 for balance; busy 200 + 37 more, idle 87.
    assert await world.engine.prioritize(decode(pod), ["busy", "idle", "ghost"]) == {
        "busy": 5,
        "idle": 4,
        "ghost": 0,
    }
