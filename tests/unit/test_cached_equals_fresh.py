"""Every kind of event, in any order: the cached answer equals a fresh one and the slow reference's."""

import asyncio
from contextlib import suppress

import msgspec
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from devkit import builders as b
from extender.cluster.ledger import Hold
from extender.model.config import DEFAULT_CONFIG, CacheConfig
from extender.model.errors import Unavailable
from extender.model.kinds import KINDS
from extender.predicates import PREDICATES
from extender.scheduling.answers import Selection
from tests.driver import World
from tests.reference import Generator
from tests.reference.generator import reasons_among

choices = st.integers(0, 1000)


def pick(items, choice):
    items = list(items)
    return items[choice % len(items)]


def on_node(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


class Machine(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 10**6), max_classes=st.sampled_from([3, 1024]))
    def start(self, seed, max_classes):
        self.loop = asyncio.Runner()
        self.generator = Generator(seed)
        config = msgspec.structs.replace(DEFAULT_CONFIG, cache=CacheConfig(max_classes))
        self.world = World(*self.generator.objects, config=config, live=False)
        self.probes = [self.generator.pod(node_name_chance=0.05) for _ in range(4)]
        self.extra_nodes = []
        self.held = {}
        """By name, the pods that we expect to hold room: each with its node, and how it holds it."""

    def teardown(self):
        if hasattr(self, "loop"):
            self.loop.close()

    @rule(count=st.integers(1, 6))
    def change_cluster(self, count):
        for _ in range(count):
            action, obj = self.generator.change()
            getattr(self.world, action)(obj)

    @precondition(lambda self: len(self.extra_nodes) < 12)
    @rule()
    def outgrow_the_columns(self):
        nodes = [b.node(f"extra-{len(self.extra_nodes) + i}", zone="a") for i in range(6)]
        self.extra_nodes += nodes
        self.world.put(*nodes)

    @rule()
    def relist_without_the_extra_nodes(self):
        self.extra_nodes = []
        listed = [*self.generator.objects, *(pod for pod, _, _ in self.held.values())]
        for name, kind in KINDS.items():
            self.world.engine.retain(kind, {obj["metadata"]["uid"] for obj in listed if obj["kind"] == name})

    @rule(choice=choices, zone=st.sampled_from("abc"))
    def change_storage(self, choice, zone):
        claim = b.persistent_volume_claim("data", volume="disk" if choice % 2 else None, storage_class="fast")
        objects = [claim, b.persistent_volume("disk", zone=zone), b.storage_class("fast", zones=[zone])]
        self.world.put(*objects)
        if choice % 3 == 0:
            self.world.remove(pick(objects, choice // 3))

    @rule(choice=choices)
    def replace_probe(self, choice):
        self.probes[choice % len(self.probes)] = self.generator.pod(node_name_chance=0.05)

    @rule()
    def assume(self):
        self.place(self.unbound_pod())

    @rule(choice=choices, priority=st.sampled_from([-1, 0, 1]))
    def nominate(self, choice, priority):
        pod, node = self.unbound_pod(), pick(self.world.node_names, choice)
        pod = pod | {"spec": pod["spec"] | {"priority": priority}, "status": {"nominatedNodeName": node}}
        self.world.put(pod)
        self.held[pod["metadata"]["name"]] = (pod, node, Hold.RESERVED)

    @precondition(lambda self: self.held)
    @rule(choice=choices, step=st.sampled_from(["confirm", "bind", "delete", "retry"]))
    def move_on(self, choice, step):
        name = pick(self.held, choice)
        pod, node, hold = self.held[name]
        if step == "delete":
            self.world.remove(self.held.pop(name)[0])
        elif step == "confirm":
            self.world.put(on_node(pod, node))
            self.held[name] = (pod, node, Hold.BOUND)
        elif step == "retry" and hold is Hold.ASSUMED:
            del self.held[name]
            self.place(pod)
        elif step == "bind" and hold is Hold.ASSUMED:
            del self.held[name]
            with suppress(Unavailable):
                self.loop.run(self.world.bind(pod, node))
                self.held[name] = (pod, node, Hold.BOUND)

    @rule()
    def let_assumptions_expire(self):
        self.loop.run(self.world.advance(700))
        self.held = {name: held for name, held in self.held.items() if held[2] is not Hold.ASSUMED}

    @rule(choice=choices, field=st.sampled_from(["all", "class_ids", "nodes", "node_selector", "predicates"]))
    def invalidate(self, choice, field):
        values = {
            "all": True,
            "class_ids": (self.world.class_id(pick(self.probes, choice)),),
            "nodes": (pick(self.world.node_names, choice),),
            "node_selector": b.ZONE,
            "predicates": (pick(PREDICATES, choice).name,),
        }
        self.world.engine.invalidate(Selection(**{field: values[field]}))

    @invariant()
    def answers_agree(self):
        world, names = self.world, self.world.node_names
        for pod in [*self.probes, b.pod("with-disk", claims=["data"], priority=1)]:
            assert world.reasons(pod) == world.reasons(pod, fresh=True)
            assert world.scores(pod, names) == world.scores(pod, names, fresh=True)
        for pod in self.probes:
            answer, expected = world.reasons(pod), self.expected(pod)
            if len(expected) == 1:
                assert answer == expected[0]
            else:
                assert {node for node, why in answer.items() if not why} == self.feasible(pod)

    def unbound_pod(self):
        """The generator may repeat the spec of a probe that names its node, which would make a bound pod."""
        pod = self.generator.pod()
        return pod | {"spec": {key: value for key, value in pod["spec"].items() if key != "nodeName"}}

    def place(self, pod):
        feasible = self.feasible(pod)
        nodes = self.loop.run(self.world.place(pod)).nodes
        assert len(nodes) == min(1, len(feasible))
        if nodes:
            assert nodes[0] in feasible
            self.held[pod["metadata"]["name"]] = (pod, nodes[0], Hold.ASSUMED)

    def expected(self, pod):
        """The reference's answer without the reserved pods and, if any count, with them."""
        objects = [*self.generator.objects, *self.extra_nodes]
        objects += [
            on_node(each, node) for each, node, hold in self.held.values() if hold is not Hold.RESERVED
        ]
        reserved = [
            on_node(each, node)
            for each, node, hold in self.held.values()
            if hold is Hold.RESERVED and each["spec"]["priority"] >= 0
        ]
        return [reasons_among(objects + extra, pod) for extra in ([[], reserved] if reserved else [[]])]

    def feasible(self, pod):
        answers = self.expected(pod)
        return {node for node in answers[0] if not any(answer[node] for answer in answers)}


TestCachedEqualsFresh = Machine.TestCase
TestCachedEqualsFresh.settings = settings(
    max_examples=40,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    # Shrinking takes minutes, and the steps are printed either way.
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
