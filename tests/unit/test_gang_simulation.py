"""Gangs, single pods and faults in random order. EQCLASS_SEEDS sets how many histories are tried."""

import os
import random
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest

from devkit.builders import node, pod, pod_group, pod_term
from extender.cluster.ledger import Hold
from extender.gangs import gangs, planning
from extender.model.checks import CONDITION_PREFIX
from tests.unit.gangs import config
from tests.unit.simulation import Simulation, name_of, node_of, nomination_of

GANG = "scheduling.x-k8s.io/pod-group"
APPROVAL = CONDITION_PREFIX + "budget"
CHECK = {"name": "budget", "selector": {"matchLabels": {"checked": "yes"}}}
RULE = {"name": "not-n0", "cel": "node.name != 'n0'"}
STEPS = 250
FIRM = (Hold.COMMITTED, Hold.ASSUMED, Hold.BOUND)


def labels_of(obj):
    return obj["metadata"]["labels"]


class History(Simulation):
    def __init__(self, seed):
        random.seed(seed)
        self.rng, self.serial, self.templates = random.Random(seed), count(), {}
        super().__init__(self.any_config())
        for _ in range(4):
            self.add_node()

    def any_config(self):
        checks, rules = ([each] if self.rng.random() < 0.5 else [] for each in (CHECK, RULE))
        return config(checks=checks, rules=rules, gangs={"timeout": "20s"})

    def pick(self, objects):
        objects = list(objects)
        return [self.rng.choice(objects)] if objects else []

    def pending(self):
        return [each for each in self.store.pods.values() if not node_of(each)]

    def add_node(self):
        self.store.put(node(f"n{next(self.serial)}", pods=self.rng.randint(1, 3)))

    def lose_node(self):
        for lost in self.pick(list(self.store.nodes.values())[1:]):
            self.store.delete(lost)
            for each in list(self.store.pods.values()):
                if name_of(lost) in (node_of(each), self.binding.get(name_of(each))):
                    self.store.delete(each)

    def add_pod(self, gang=None):
        rng = self.rng
        options = self.templates[gang] if gang else {"labels": {}, "priority": rng.choice((0, 5, 9))}
        labels = options["labels"] | ({"checked": "yes"} if rng.random() < 0.15 else {})
        self.store.put(pod(f"p{next(self.serial)}", **options | {"labels": labels}))

    def add_gang(self):
        rng, name = self.rng, f"g{next(self.serial)}"
        apart = rng.random() < 0.3
        self.templates[name] = {
            "labels": {GANG: name, "apart": name if apart else ""},
            "priority": rng.choice((0, 5)),
            "anti_affinity": [pod_term({"apart": name})] if apart else None,
            "annotations": {"eqclass.extender/heterogeneous": "true"} if rng.random() < 0.2 else None,
        }
        minimum = rng.randint(2, 4)
        self.store.put(pod_group(name, minimum))
        for _ in range(minimum + rng.choice((-1, 0, 0, 0, 1))):
            self.add_pod(name)

    def add_member(self):
        for gang in self.pick(self.templates):
            self.add_pod(gang)

    def delete_pod(self):
        for each in self.pick(self.store.pods.values()):
            self.store.delete(each)

    def delete_gang(self):
        for gang in self.pick(self.templates):
            del self.templates[gang]
            for each in self.members(gang):
                self.store.delete(each)

    def relabel(self):
        plain = [name for name, options in self.templates.items() if not options["anti_affinity"]]
        for each in self.pick(each for each in self.pending() if labels_of(each).get(GANG) in plain):
            labels = labels_of(each) | {GANG: self.rng.choice([*plain, ""])}
            self.store.patch(name_of(each), "metadata", labels=labels)

    def change_group(self):
        for gang in self.pick(self.templates):
            if gang in self.store.groups and self.rng.random() < 0.3:
                self.store.delete(self.store.groups[gang])
            else:
                self.store.put(pod_group(gang, self.rng.randint(1, 4)))

    def answer_check(self):
        for each in self.pick(each for each in self.pending() if "checked" in labels_of(each)):
            status = self.rng.choice(("True", "True", "Unknown"))
            self.store.set_condition(name_of(each), type=APPROVAL, status=status)

    async def reconfigure(self):
        await self.drain_binds()
        self.config = self.any_config()
        await self.engine.reconfigure(self.config)

    async def lose_the_lease(self):
        self.engine.set_leading(False)
        await self.tick(0.1)
        await self.engine.gangs.listing.list_gangs()
        self.engine.set_leading(True)

    async def lose_touch(self):
        self.engine.set_synced(False)
        await self.tick(30)
        self.deliver()
        self.engine.set_synced(True)

    async def restart(self):
        self.engine.tasks.cancel()
        self.start()

    async def list_gangs(self):
        await self.engine.gangs.listing.list_gangs()

    def deliver_some(self):
        self.deliver(self.rng.randint(1, 12))

    async def pass_time(self):
        await self.tick(self.rng.choice((0.1, 0.1, 0.1, 1, 1, 7)))
        # An assumption that has just lapsed leaves its nomination to the next round.
        self.engine.run_timers()
        self.check_that_the_waiting_hold_nothing()

    async def schedule(self):
        for name in self.pick(self.active):
            if where := await self.attempt(name):
                self.check_placement(name, where)

    async def bind(self):
        for name in self.pick(self.binding):
            await self.finish_bind(name, fail=self.rng.random() < 0.2)

    async def drain_binds(self):
        for name in list(self.binding):
            await self.finish_bind(name)

    async def step(self):
        weights = {
            self.schedule: 30,
            self.deliver_some: 25,
            self.pass_time: 15,
            self.bind: 10,
            self.answer_check: 4,
            self.add_gang: 3,
            self.delete_gang: 3,
            **dict.fromkeys((self.add_pod, self.add_member, self.delete_pod, self.relabel), 2),
            **dict.fromkeys((self.add_node, self.lose_node, self.change_group, self.list_gangs), 1),
            **dict.fromkeys((self.reconfigure, self.lose_the_lease, self.lose_touch, self.restart), 0.5),
        }
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        if (work := action()) is not None:
            await work
        self.check_ledger()

    async def come_to_rest(self):
        for seconds in [0.5] * 10 + [4] * 25:
            for _ in range(1000):
                self.deliver()
                await self.drain_binds()
                await self.schedule()
                if not (self.active or self.binding or self.store.events):
                    break
            else:
                pytest.fail(f"a retry loop: {list(self.active)}")
            await self.tick(seconds)

    def members(self, gang):
        return [each for each in self.store.pods.values() if labels_of(each).get(GANG) == gang]

    def is_approved(self, obj):
        ready = {"type": APPROVAL, "status": "True"} in obj["status"].get("conditions", [])
        return ready or not self.config.checks or "checked" not in labels_of(obj)

    def room_for(self, obj):
        usable = [each for each in self.store.nodes if each != "n0" or not self.config.rules]
        if not labels_of(obj).get("apart"):
            return sum(map(self.free, usable))
        taken = set(map(node_of, self.members(labels_of(obj)["apart"])))
        return sum(self.free(each) > 0 for each in usable if each not in taken)

    def check_placement(self, name, where):
        ledger, placed = self.engine.cluster.ledger, self.store.pods[name]
        uid, roster = placed["metadata"]["uid"], self.engine.gangs.roster
        assert self.is_approved(placed)
        assert where != "n0" or not self.config.rules
        gang = roster.gang_of(uid)
        if gang is not None and not gang.running:
            uids = [*gang.bound, *(each.pod.uid for each in gang.pending)]
            assert sum(ledger.hold_of(each) in FIRM for each in uids) >= gang.minimum

    def check_ledger(self):
        pods, ledger, roster = self.engine.pods, self.engine.cluster.ledger, self.engine.gangs.roster
        for uid, state in pods.pending.items():
            held = ledger.get(uid)
            assert (held and (held.node, held.hold)) == pods.room_due(state), state
            assert state in pods.in_phase[type(state.phase)]
            assert state.planned is None or state in roster.gang_of(uid).planned
        for gang in roster.gangs.values():
            assert set(gang.planned) <= set(gang.pending)
        for name, each in self.store.nodes.items():
            firm = [held for held in ledger.on_node(name) if held.hold in FIRM]
            assert len(firm) <= int(each["status"]["allocatable"]["pods"])
        bound = [each for each in self.store.pods.values() if node_of(each) and labels_of(each).get("apart")]
        assert (
            max(Counter((node_of(each), labels_of(each)["apart"]) for each in bound).values(), default=1) == 1
        )

    def check_that_the_waiting_hold_nothing(self):
        ledger, roster = self.engine.cluster.ledger, self.engine.gangs.roster
        for uid, state in self.engine.pods.pending.items():
            gang = roster.gang_of(uid)
            waits = state in self.engine.checks.open or (
                gang and gang.standing.state not in ("Reserved", "Running")
            )
            if waits and not state.is_placed and not (gang and gang.changed):
                assert ledger.get(uid) is None, state

    def check_that_nothing_that_fits_is_left(self):
        stats, roster = self.engine.stats(), self.engine.gangs.roster
        assert (stats.reserved_pods, stats.assumed_pods) == (0, 0)
        for each in self.pending():
            assert not nomination_of(each), each
            wanted, gang = 1, labels_of(each).get(GANG)
            if gang and gang not in self.store.groups:
                continue
            if gang and not roster.gang_of(each["metadata"]["uid"]).running:
                waiting = [member for member in self.members(gang) if not node_of(member)]
                minimum, bound = (
                    self.store.groups[gang]["spec"]["minMember"],
                    len(self.members(gang)) - len(waiting),
                )
                wanted, approved = minimum - bound, sum(map(self.is_approved, waiting))
                if approved < wanted or (approved < len(waiting) and minimum > 1 and not bound):
                    continue
            assert not self.is_approved(each) or self.room_for(each) < max(1, wanted), each


@pytest.mark.parametrize("seed", range(int(os.environ.get("EQCLASS_SEEDS", "40"))))
async def test_any_history_keeps_the_promises(seed, caplog, monkeypatch):
    for module in (gangs, planning):
        # How long a plan takes decides when the next is made, and must not depend on the machine.
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=count(0, 0.002).__next__))
    history = History(seed)
    for _ in range(STEPS):
        await history.step()
    await history.come_to_rest()
    history.check_that_nothing_that_fits_is_left()

    history.store.writes.clear()
    for _ in range(5):
        await history.tick(30)
    assert (history.store.writes, caplog.text) == ([], "")
