"""Drains and scale-ups of random clusters, against what the stock scheduler then does.

Each case has a namespace and a pool of nodes to itself, so that one scheduler runs them all at once.
"""

import random
from collections import Counter

from devkit import builders as b
from extender.insight.capacity import capacity
from extender.insight.what_if import WhatIf
from tests.driver import World

POOL = "example.com/pool"
SEEDS = 14


class Case:
    def __init__(self, seed, name):
        self.name, self.dice = name, random.Random(seed)
        self.nodes = [
            self.node(f"n{index}", zone, self.dice.randint(2, 5))
            for index, zone in enumerate("aab" + "".join(self.dice.choices("abc", k=self.dice.randint(0, 3))))
        ]
        self.apps = {app: self.options(app) for app in "xy"[: self.dice.choice([1, 1, 2])]}

    def node(self, name, zone, cpu):
        return b.node(f"{self.name}-{name}", cpu=cpu, zone=zone, labels={POOL: self.name})

    def options(self, app):
        own = {"app": app}
        rules = [
            {},
            {},
            {"spread": [b.spread(own)]},
            {"anti_affinity": [b.pod_term(own)]},
            {"anti_affinity": [b.pod_term(own, b.ZONE)]},
            {"ports": [b.host_port(80)]},
        ]
        return {"labels": own, "cpu": self.dice.choice(["500m", 1, 2])} | self.dice.choice(rules)

    def pod(self, name, app, node=None):
        return b.pod(name, namespace=self.name, node=node, node_selector={POOL: self.name}, **self.apps[app])


def left_over_by_namespace(rig, objects):
    pending = [each for each in objects if each["kind"] == "Pod" and not each["spec"].get("nodeName")]
    there = (each for each in objects if each not in pending)
    rig.start(sorted(there, key=lambda each: ("Namespace", "Node", "Pod").index(each["kind"])), "assist")
    rig.api.create_many(pending)

    def unbound():
        return rig.api.list("Pod", fields="spec.nodeName=")

    rig.wait(
        lambda: all(each["status"].get("conditions") for each in unbound()), "every pod to be tried", 0.25
    )
    # A pod that a spread refused is tried again once others are placed.
    rig.wait_until_quiet(2.5)
    return Counter(each["metadata"]["namespace"] for each in unbound())


async def drain(seed):
    """The cluster with zone a gone and its pods made anew, and how many of them are said to be left over."""
    case = Case(seed, f"drain-{seed}")
    staying, leaving = [], []
    for node in case.nodes:
        name, zone = node["metadata"]["name"], node["metadata"]["labels"][b.ZONE]
        for index in range(case.dice.randint(1, 3) if zone == "a" else case.dice.randint(0, 1)):
            pod = (f"{name}-{index}", case.dice.choice(list(case.apps)), name)
            (leaving if zone == "a" else staying).append(pod)
    world = World(*case.nodes, *(case.pod(*each) for each in (*staying, *leaving)))
    answer = await capacity(world.engine, [], WhatIf(remove_selector=f"{b.ZONE}=a"))
    nodes = [each for each in case.nodes if each["metadata"]["labels"][b.ZONE] != "a"]
    pods = [*(case.pod(*each) for each in staying), *(case.pod(*each[:2]) for each in leaving)]
    left_over = sum(len(each.left_over) for each in answer.displaced)
    return case, [*nodes, *pods], None if answer.order_dependent else left_over


async def scale_up(seed, fewer):
    """The cluster with the copies that are said to be needed, or with one fewer."""
    case = Case(seed, f"add-{seed}-{fewer}")
    pods = [case.pod(f"{app}{index}", app) for app in case.apps for index in range(case.dice.randint(4, 9))]
    world, like = World(*case.nodes, *pods), case.nodes[0]

    async def ask(copies):
        add = [(like["metadata"]["name"], copies)] if copies != 0 else []
        return await capacity(world.engine, [], WhatIf(add=add), pending=True)

    answer = await ask(None)
    if copies := answer.added_nodes:
        answer = await ask(copies := copies - fewer)
        assert not (fewer and answer.fits)
    added = [case.node(f"copy{n}", "a", like["status"]["allocatable"]["cpu"]) for n in range(copies)]
    left_over = sum(len(each.left_over) for each in answer.shapes)
    return case, [*case.nodes, *added, *pods], None if answer.order_dependent else left_over


async def test_the_scheduler_leaves_over_as_many_pods_as_was_said(rig):
    cases = [await drain(seed) for seed in range(2 * SEEDS)]
    cases += [await scale_up(seed, fewer) for seed in range(SEEDS) for fewer in (0, 1)]
    said = {case.name: left_over for case, _, left_over in cases if left_over is not None}
    assert len(said) > len(cases) / 2
    assert len(said) / 4 < sum(map(bool, said.values())) < len(said) * 3 / 4

    objects = [each for case, own, _ in cases if case.name in said for each in (b.namespace(case.name), *own)]
    found = left_over_by_namespace(rig, objects)
    assert {name: found[name] for name in said} == said


def test_a_server_reads_the_pods_of_a_node_to_drain_it(rig):
    web, own = b.resource("apps/v1", "ReplicaSet", "web"), {"app": "web"}
    apart = {"labels": own, "owner": web, "anti_affinity": [b.pod_term(own)]}
    pods = [b.pod(f"web-{name}", node=name, **apart) for name in ("n1", "n2")]
    rig.start([b.node("n1"), b.node("n2"), *pods, b.pod("bare", node="n1")], "assist")
    answer = rig.eqclass.admin("/v1/capacity", {"removeNodes": ["n1"]})
    assert [each["leftOver"] for each in answer["displaced"]] == [[], ["default/web-n1"]]
    assert (answer["fits"], answer["unmanagedPods"]) == (False, ["default/bare"])
    more = rig.eqclass.admin(
        "/v1/capacity", {"removeNodes": ["n1"], "addNodes": [{"like": "n2", "auto": True}]}
    )
    assert (more["fits"], more["addedNodes"]) == (True, 1)
