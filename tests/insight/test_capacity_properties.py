"""The count is what the real predicates give when the replicas are placed one by one."""

import copy
import random
from collections import Counter

import pytest

from devkit import builders as b
from extender.insight.capacity import capacity
from extender.insight.shapes import Shape
from extender.insight.what_if import WhatIf
from tests.driver import World, decode
from tests.reference import Generator

RACK = "example.com/rack"


def crowded(seed):
    """Few nodes and labels, so that replicas constrain each other. Some pods only have a reservation."""
    dice = random.Random(seed)

    def app():
        return {"app": dice.choice("ab")}

    def terms(chance, make):
        keys = dice.sample([b.HOSTNAME, b.ZONE, RACK], dice.choice([1, 1, 2]))
        return [make(key) for key in keys] if dice.random() < chance else None

    def spread(key):
        return b.spread(app(), key, dice.randint(1, 2), minDomains=dice.choice([None, None, None, 3]))

    def pod(name):
        return b.pod(
            name,
            labels=app(),
            cpu=dice.choice([None, "500m", 1]),
            ports=[b.host_port(80, ip=dice.choice([None, "10.0.0.1", "10.0.0.2"]))] * (dice.random() < 0.15),
            node_selector={RACK: "0"} if dice.random() < 0.1 else None,
            spread=terms(0.6, spread),
            pod_affinity=terms(0.2, lambda key: b.pod_term(app(), key)),
            anti_affinity=terms(0.25, lambda key: b.pod_term(app(), key)),
        )

    objects = [
        b.node(
            f"n{index}",
            cpu=dice.randint(1, 5),
            pods=dice.randint(2, 6),
            zone=dice.choice(["x", "x", "y", "y", "z", None]),
            labels={RACK: dice.choice(["0", "0", "1", "1", None])},
        )
        for index in range(dice.randint(3, 7))
    ]
    for index in range(dice.randint(0, 4)):
        node = f"n{dice.randrange(3)}"
        where = {"node": node} if dice.random() < 0.6 else {"status": {"nominatedNodeName": node}}
        objects.append(b.pod(f"running-{index}", labels=app(), cpu="500m", **where))
    return objects, pod


def varied(seed):
    generator = Generator(seed)
    return generator.objects, lambda _: generator.pod()


def replica(pod, node, number):
    placed = copy.deepcopy(pod)
    placed["metadata"] |= {"name": f"replica-{number}", "uid": f"replica-{number}"}
    placed["spec"]["nodeName"] = node
    return placed


def fitting(world, pod):
    return [node for node, reasons in world.reasons(pod).items() if not reasons]


def can_place(world, pods, left, dead_ends):
    """Whether some order of the claimed placements passes the predicates. If so, they stay placed."""
    if not left:
        return True
    if (state := frozenset(left.items())) in dead_ends:
        return False
    fits = {name: fitting(world, pod) for name, pod in pods.items()}
    for (name, node), _ in left.most_common():
        if node in fits[name]:
            world.put(placed := replica(pods[name], node, left.total()))
            if can_place(world, pods, left - Counter([(name, node)]), dead_ends):
                return True
            world.remove(placed)
    dead_ends.add(state)
    return False


def check_against_the_predicates(objects, pods, answer):
    world, claimed = World(*objects), Counter({(p.shape, p.node): p.replicas for p in answer.placements})
    assert claimed.total() == answer.replicas
    assert can_place(world, pods, claimed, set())
    for shape in answer.shapes:
        if shape.replicas != shape.wanted:
            real = Counter(map(", ".join, world.reasons(pods[shape.name]).values()))
            assert {each.reason: each.nodes for each in shape.reasons} == real


@pytest.mark.parametrize(("scenario", "seeds"), [(crowded, 160), (varied, 30)])
async def test_one_shape(scenario, seeds):
    independent = 0
    for seed in range(seeds):
        print("seed", seed)
        objects, make = scenario(seed)
        world, pod, dice = World(*objects), make("p"), random.Random(seed)
        answer = await capacity(world.engine, [Shape("p", decode(pod), 60)])
        check_against_the_predicates(objects, {"p": pod}, answer)
        if not answer.order_dependent:
            placed = 0
            while placed < 60 and (nodes := fitting(world, pod)):
                world.put(replica(pod, dice.choice(nodes), placed := placed + 1))
            assert placed == answer.replicas
            independent += placed > 1
    assert independent > seeds / 6


async def test_several_shapes():
    together = 0
    for seed in range(120):
        print("seed", seed)
        objects, make = crowded(seed)
        pods, dice = {name: make(name) for name in "pqr"}, random.Random(seed)
        shapes = [Shape(name, decode(pod), dice.randint(1, 4)) for name, pod in pods.items()]
        answer = await capacity(World(*objects).engine, shapes)
        check_against_the_predicates(objects, pods, answer)
        together += sum(each.replicas > 0 for each in answer.shapes) > 1
    assert together > 40


@pytest.mark.parametrize(("scenario", "seeds"), [(crowded, 80), (varied, 40)])
async def test_a_what_if_equals_the_changed_cluster(scenario, seeds):
    for seed in range(seeds):
        print("seed", seed)
        objects, make = scenario(seed)
        pod, dice = make("p"), random.Random(seed)
        nodes = [each for each in objects if each["kind"] == "Node"]
        gone, like = dice.choice(nodes), dice.choice(nodes)
        changed = [each for each in objects if each is not gone]
        for each in objects:
            if each["kind"] == "Pod" and each["spec"].get("nodeName") == gone["metadata"]["name"]:
                each["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"  # Or it would move.
        for number in (1, 2):
            added, name = copy.deepcopy(like), f"{like['metadata']['name']}+{number}"
            added["metadata"] |= {"name": name, "uid": name}
            if b.HOSTNAME in added["metadata"].get("labels", {}):
                added["metadata"]["labels"][b.HOSTNAME] = name
            changed.append(added)
        what_if = WhatIf([gone["metadata"]["name"]], add=[(like["metadata"]["name"], 2)])
        answer = await capacity(World(*objects).engine, [Shape("p", decode(pod), 30)], what_if)
        check_against_the_predicates(changed, {"p": pod}, answer)
