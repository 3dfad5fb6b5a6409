"""Gangs, single pods and faults in random order. EQCLASS_SEEDS sets how many histories are tried."""

import asyncio
import logging
import os
import random
import time
from collections import Counter
from itertools import count

import pytest
from msgspec.structs import replace

from devkit.builders import indexed_job, node, pod, pod_group, pod_term
from extender.cluster.ledger import Hold
from extender.gangs.making_room import MakingRoom
from extender.insight.explain import explain_pending
from extender.model.api_server import ApiError
from extender.model.checks import CONDITION_PREFIX
from extender.model.pod import WAIT_GATE
from extender.pods.phases import Collecting
from extender.solver import solve
from tests.unit.gangs import config
from tests.unit.simulation import Simulation, in_simulated_time, is_leaving, name_of, node_of, nomination_of

GANG = "scheduling.x-k8s.io/pod-group"
IN_ONE_RACK = {"kai.scheduler/topology-required-placement": "rack"}
APPROVAL = CONDITION_PREFIX + "budget"
CHECK = {"name": "budget", "selector": {"matchLabels": {"checked": "yes"}}}
RULE = {"name": "not-n0", "cel": "node.name != 'n0'"}
TIMES = {"collectAfter": "10s", "collectFor": "60s"}
STEPS = 200
FIRM = (Hold.COMMITTED, Hold.ASSUMED, Hold.BOUND)


def labels_of(obj):
    return obj["metadata"]["labels"]


def needs_rack(obj):
    return IN_ONE_RACK.items() <= obj["metadata"].get("annotations", {}).items()


class History(Simulation):
    """Every other seed has the batch on. Two in five have no faults, and promise more."""

    def __init__(self, seed):
        random.seed(seed)
        solve._RANDOM.seed(seed)
        self.rng, self.serial, self.templates = random.Random(seed), count(), {}
        self.calm = seed % 5 < 2
        self.whole, self.broken, self.victims = set(), set(), set()
        """The gangs that have had their minimum, those that have lost a member, and who may be preempted."""
        self.binds = Counter()
        self.may_run = set()
        """Those that eqclass may take to be running: they were whole once, or it cannot know."""
        super().__init__(self.any_config(), batch=seed % 2)
        for _ in range(5):
            self.add_node()

    def any_config(self):
        checks, rules = ([each] if self.rng.random() < 0.5 else [] for each in (CHECK, RULE))
        # This scheduler can dawdle for longer than the short timeout, which is a fault too.
        return config(checks=checks, rules=rules, gangs=TIMES | {"timeout": "1h" if self.calm else "20s"})

    def pick(self, objects):
        objects = list(objects)
        return [self.rng.choice(objects)] if objects else []

    def pending(self):
        return [each for each in self.store.pods.values() if not node_of(each)]

    def members(self, gang):
        pods = self.store.pods.values()
        return [each for each in pods if labels_of(each).get(GANG) == gang and not is_leaving(each)]

    def bound(self, gang):
        return [each for each in self.members(gang) if node_of(each)]

    def minimum(self, gang):
        return self.store.groups[gang]["spec"]["minMember"] if gang in self.store.groups else None

    def rack(self, name):
        return labels_of(self.store.nodes[name])["rack"]

    # What users, controllers and kubelets do.

    def add_node(self):
        self.store.put(
            node(f"n{next(self.serial)}", pods=self.rng.randint(1, 3), labels={"rack": self.rng.choice("ab")})
        )

    def fill(self):
        for name in self.usable(self.store.nodes):
            for _ in range(self.rng.randint(0, self.free(name))):
                self.store.put(
                    pod(f"p{next(self.serial)}", node=name, labels={}, priority=self.rng.choice((0, 5)))
                )

    def add_pod(self, gang=None):
        rng, serial = self.rng, next(self.serial)
        options = self.templates[gang] if gang else {"labels": {}, "priority": rng.choice((0, 0, 5, 9))}
        labels = options["labels"] | ({"checked": "yes"} if rng.random() < 0.1 else {})
        gates = [{"name": WAIT_GATE}] if rng.random() < 0.2 else None
        new = pod(f"p{serial}", schedulingGates=gates, **options | {"labels": labels})
        new["metadata"]["creationTimestamp"] = f"{serial:06}"
        self.store.put(new)

    async def add_follower(self):
        """It wants to be beside a gang that has a plan, and the scheduler takes it first."""
        for gang in self.pick(each for each in self.engine.gangs.roster.unfinished if each.planned):
            near = {"labels": {"follows": gang.key.name}, "pod_affinity": [pod_term({GANG: gang.key.name})]}
            self.store.put(pod(name := f"p{next(self.serial)}", priority=0, **near))
            await self.schedule(name)

    def add_gang(self):
        rng, name = self.rng, f"g{next(self.serial)}"
        apart, opted_out = rng.random() < 0.25, {"eqclass.extender/heterogeneous": "true"}
        self.templates[name] = {
            "labels": {GANG: name, "apart": name if apart else ""},
            "priority": rng.choice((0, 5, 7)),
            "anti_affinity": [pod_term({"apart": name})] if apart else None,
            "annotations": rng.choice(({}, {}, opted_out, IN_ONE_RACK, IN_ONE_RACK)),
            "resourceClaims": [{"name": "gpu", "resourceClaimName": name}] if rng.random() < 0.25 else None,
            "owner": rng.choice((indexed_job(name, 1), None)),
        }
        minimum = rng.randint(2, 4)
        self.store.put(pod_group(name, minimum))
        for _ in range(minimum + rng.choice((-1, 0, 0, 0, 0, 1))):
            self.add_pod(name)

    def add_member(self):
        for gang in self.pick(self.templates):
            self.add_pod(gang)

    def finish_pod(self):
        for each in self.pick(each for each in self.store.pods.values() if GANG not in labels_of(each)):
            self.store.delete(each)

    def finish_terminating(self):
        for each in list(filter(is_leaving, self.store.pods.values())):
            self.store.delete(each)

    def delete_gang(self):
        for gang in self.pick(self.templates):
            del self.templates[gang]
            for each in self.members(gang):
                self.store.delete(each)

    def answer_check(self):
        for each in self.pick(each for each in self.pending() if "checked" in labels_of(each)):
            status = "True" if self.calm else self.rng.choice(("True", "True", "Unknown"))
            self.store.set_condition(name_of(each), type=APPROVAL, status=status)

    async def ask_questions(self):
        engine = self.rng.choice((self.engine, self.standby))
        await self.tick(0)
        before = _state_of(engine)
        await engine.gangs.listing.list_gangs()
        await explain_pending(engine)
        assert _state_of(engine) == before

    # Faults.

    def lose_node(self):
        for lost in self.pick(list(self.store.nodes.values())[1:]):
            self.store.delete(lost)
            for each in list(self.store.pods.values()):
                if name_of(lost) in (node_of(each), self.binding.get(name_of(each))):
                    self.store.delete(each)

    def delete_pod(self):
        for each in self.pick(self.store.pods.values()):
            self.store.delete(each)

    def lose_unbound_members(self):
        begun = (each for each in self.templates if self.bound(each) and each not in self.whole)
        for gang in self.pick(begun):
            for each in self.members(gang):
                if not node_of(each):
                    self.store.delete(each)
            self.add_pod(gang)
            self.rng.choice((self.relist, self.deliver))()

    def replace_member(self):
        for each in self.pick(
            each for gang in self.templates if gang in self.whole for each in self.bound(gang)
        ):
            self.store.delete(each)
            self.add_node()
            self.add_pod(labels_of(each)[GANG])

    def list_into(self, engine):
        known = {key.name for key in engine.gangs.roster.gangs}
        self.may_run.update(each for each in self.templates.keys() - known if self.bound(each))
        super().list_into(engine)

    def relabel(self):
        plain = [
            name
            for name, each in self.templates.items()
            if not (each["anti_affinity"] or each["annotations"] or each["resourceClaims"] or each["owner"])
        ]
        for each in self.pick(each for each in self.pending() if labels_of(each).get(GANG) in plain):
            # Its bind may overtake the new label, and count for the gang that it has left.
            self.may_run.add(labels_of(each)[GANG])
            labels = labels_of(each) | {GANG: self.rng.choice([*plain, ""])}
            self.store.patch(name_of(each), "metadata", labels=labels)

    def change_group(self):
        for gang in self.pick(self.templates):
            self.whole.discard(gang)
            self.may_run.add(gang)
            if gang in self.store.groups and self.rng.random() < 0.3:
                self.store.delete(self.store.groups[gang])
            else:
                self.store.put(pod_group(gang, self.rng.randint(1, 4)))

    def deny_binds(self):
        self.store.denied.update(map(name_of, self.pick(self.pending())))

    def upset_api_server(self):
        self.store.answers_get_lost = self.rng.random() < 0.3
        failing = self.rng.choice(("", "", "nominate", "evict", "remove_gate", "read_pod"))
        self.store.failures = {failing: ApiError(500, "etcd is down")}

    async def reconfigure(self, new=None):
        self.start_binds()
        await self.tick(0.1)
        self.config = new or self.any_config()
        for engine in (self.engine, self.standby):
            await engine.reconfigure(self.config)

    async def lose_touch(self):
        self.engine.set_synced(False)
        await self.tick(30)
        self.deliver()
        self.engine.set_synced(True)

    # The steps of the watch, the timers and the scheduler.

    def deliver_some(self):
        self.deliver(self.rng.randint(1, 12))

    async def pass_time(self):
        await self.tick(self.rng.choice((0.1, 0.1, 0.1, 1, 1, 7)))
        # An assumption that has just lapsed leaves its nomination to the next round.
        self.engine.run_timers()
        self.check_that_the_waiting_hold_nothing()

    async def schedule(self, *names):
        for name in names or self.pick(self.active):
            # The watch goes on during a batch.
            watch = asyncio.get_running_loop().call_later(self.rng.choice((0.01, 0.01, 5)), self.deliver)
            if where := await self.attempt(name):
                self.check_placement(name, where)
            watch.cancel()

    def start_binds(self):
        for name in self.binding:
            self.start_bind(name)

    def bind(self):
        for name in self.pick(self.binding):
            self.start_bind(name)

    async def step(self):
        weights = {
            self.schedule: 30,
            self.deliver_some: 25,
            self.pass_time: 15,
            self.bind: 12,
            **dict.fromkeys((self.answer_check, self.add_gang, self.add_pod, self.add_follower), 4),
            **dict.fromkeys((self.delete_gang, self.add_member, self.finish_terminating, self.finish_pod), 3),
            **dict.fromkeys((self.add_node, self.ask_questions, self.drain), 1.5),
        }
        if not self.calm:
            weights |= dict.fromkeys((self.delete_pod, self.relabel, self.upset_api_server), 2)
            weights |= dict.fromkeys((self.replace_member, self.lose_unbound_members, self.deny_binds), 4)
            weights |= dict.fromkeys((self.lose_node, self.change_group, self.relist), 1)
            weights |= dict.fromkeys((self.reconfigure, self.fail_over, self.lose_touch, self.restart), 0.5)
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        if (work := action()) is not None:
            await work
        self.check_ledger()

    async def drain(self):
        for _ in range(1000):
            self.deliver()
            self.start_binds()
            await asyncio.sleep(0.001)
            await self.schedule()
            if not (self.active or self.store.events or self.binding.keys() - self.bind_calls.keys()):
                return
        pytest.fail(f"a retry loop: {list(self.active)}")

    async def come_to_rest(self):
        """With no more collecting, and without the gangs that would try for ever."""
        self.store.failures, self.store.answers_get_lost = {}, False
        await self.check_that_no_plan_is_overdue()
        await self.reconfigure(replace(self.config, gangs=replace(self.config.gangs, collect_for="0s")))
        for round_, seconds in enumerate([0.5] * 6 + [7] * 24):
            for each in self.pending() if round_ == 12 else ():
                if GANG in labels_of(each):
                    self.store.denied.discard(name_of(each))
                if each["spec"].get("resourceClaims"):
                    self.store.delete(each)
            self.finish_terminating()
            await self.drain()
            await self.tick(seconds)
        await self.drain()

    # The promises.

    def _requeue(self, old, new):
        super()._requeue(old, new)
        gang = labels_of(old).get(GANG) if old and old["kind"] == "Pod" else None
        if new and old and new["kind"] == "Pod" and is_leaving(new) and not is_leaving(old):
            self.check_eviction(new, gang)
            self.broken.add(gang)
        elif gang and new and node_of(new) and not node_of(old):
            self.check_bind(new, gang)
        if gang and not self.bound(gang):
            self.whole.discard(gang)

    def is_approved(self, obj):
        ready = {"type": APPROVAL, "status": "True"} in obj["status"].get("conditions", [])
        return ready or not self.config.checks or "checked" not in labels_of(obj)

    def usable(self, nodes):
        return [each for each in nodes if each != "n0" or not self.config.rules]

    def room_for(self, obj, *, evicting=False):
        gang, priority = labels_of(obj).get(GANG), obj["spec"]["priority"]
        taken = set(map(node_of, self.bound(gang))) & self.store.nodes.keys() if gang else set()
        lower = Counter(
            node_of(each) for each in self.store.pods.values() if each["spec"]["priority"] < priority
        )
        room = Counter()
        for each in self.usable(self.store.nodes):
            free = self.free(each) + lower[each] * evicting
            if labels_of(obj).get("apart"):
                free = free > 0 and not any(
                    node_of(other) == each and labels_of(other).get("apart") == gang
                    for other in self.store.pods.values()
                )
            room[self.rack(each) if needs_rack(obj) else ""] += free
        racks = set(map(self.rack, taken)) if needs_rack(obj) and taken else room
        return max((room[each] for each in racks), default=0)

    def check_placement(self, name, where):
        ledger, roster, placed = self.engine.cluster.ledger, self.engine.gangs.roster, self.store.pods[name]
        assert not self.calm or self.is_approved(placed)
        assert where != "n0" or not self.config.rules
        if gang := labels_of(placed).get("follows"):
            near = (each for each in ledger.on_node(where) if (GANG, gang) in each.traits.labels)
            planned = {each.pod.uid for one in roster.unfinished if not one.committed for each in one.planned}
            assert any(each.hold in FIRM and each.uid not in planned for each in near)
        gang = roster.gang_of(placed["metadata"]["uid"])
        if gang is not None and gang.start and not gang.changed and not gang.running:
            uids = [*gang.bound, *(each.pod.uid for each in gang.pending)]
            assert sum(ledger.hold_of(each) in FIRM for each in uids) >= gang.minimum

    def check_bind(self, member, gang):
        bound = self.bound(gang)
        # The watch may not have shown yet that an earlier member is gone.
        self.binds[gang] += 1
        if self.binds[gang] >= (self.minimum(gang) or 0):
            self.may_run.add(gang)
        if len(bound) >= (self.minimum(gang) or 99):
            self.whole.add(gang)
        elif self.calm and member["spec"].get("resourceClaims") and gang not in self.broken:
            ready = [each for each in self.members(gang) if node_of(each) or name_of(each) in self.binding]
            assert len(ready) >= self.minimum(gang), "the others may get no device"
        if needs_rack(member):
            assert len({self.rack(node_of(each)) for each in bound if node_of(each) in self.store.nodes}) <= 1

    def check_eviction(self, victim, gang):
        if victim["metadata"]["uid"] not in self.victims:
            assert not self.calm or gang in self.broken, "only a fault makes a start fail"
            assert victim["metadata"].get("ownerReferences"), "nothing would recreate it"
            assert gang not in self.whole

    def check_victims(self, engine, quorum, found):
        """By counting slots: the whole gang then fits, and it needs each victim."""
        ledger, nodes = engine.cluster.ledger, engine.cluster.nodes
        own = {each.pod.uid for each in quorum.candidates}.union(quorum.outranks)
        seats, lost = Counter(found.plan.values()), Counter(each.node for each in found.victims)
        assert seats.total() >= quorum.wanted
        assert all(each.priority < quorum.priority or each.terminating for each in found.victims)
        first = quorum.candidates[0].pod
        for name in self.usable(nodes.uids):
            others = [each for each in ledger.on_node(name) if each.uid not in own]
            others = [each for each in others if not each.is_reserved or each.rank >= quorum.priority]
            left = nodes.allocatable["pods"][nodes.row(name)] - len(others) + lost[name] - seats[name]
            assert left >= 0 or not seats[name]
            # A member of its own that is leaving may be in the way of a gang that keeps apart.
            assert left == 0 or not lost[name] or first.terms.anti_affinity
            free_to_use = not (
                quorum.scopes or first.terms.anti_affinity or any(each.is_reserved for each in others)
            )
            refused = any(each.attempts.excluded or each.attempts.passed_over for each in quorum.candidates)
            assert left <= 0 or not free_to_use or refused
        self.victims.update(each.uid for each in found.victims)

    def check_ledger(self):
        pods, ledger, roster = self.engine.pods, self.engine.cluster.ledger, self.engine.gangs.roster
        for uid, state in pods.pending.items():
            held = ledger.get(uid)
            assert (held and (held.node, held.hold)) == pods.room_due(state), state
            assert state in pods.in_phase[type(state.phase)]
            assert state.planned is None or state in roster.gang_of(uid).planned
            assert not isinstance(state.phase, Collecting) or roster.gang_of(uid).wait
        for gang in roster.gangs.values():
            assert set(gang.planned) <= set(gang.pending)
            assert not gang.running or gang.key.name in self.may_run
        bound = [each for each in self.store.pods.values() if node_of(each)]
        for name, pods_there in Counter(map(node_of, bound)).items():
            assert name not in self.store.nodes or pods_there <= int(
                self.store.nodes[name]["status"]["allocatable"]["pods"]
            )
        apart = Counter(
            (node_of(each), labels_of(each)["apart"]) for each in bound if labels_of(each).get("apart")
        )
        assert max(apart.values(), default=1) == 1

    def check_that_the_waiting_hold_nothing(self):
        ledger, roster = self.engine.cluster.ledger, self.engine.gangs.roster
        for uid, state in self.engine.pods.pending.items():
            gang = roster.gang_of(uid)
            allowed = ("Reserved", "Running", *["NoRoom"] * isinstance(state.phase, Collecting))
            waits = state in self.engine.checks.open or (gang and gang.standing.state not in allowed)
            if waits and not state.is_placed and not (gang and gang.changed):
                assert ledger.get(uid) is None, state

    async def check_that_no_plan_is_overdue(self):
        """Once all is quiet, a plan made by force gets no waiting gang any further."""

        def without_room():
            waiting = (each for each in self.engine.gangs.roster.unfinished if each.wait)
            return {each for each in waiting if each.wait.room is None}

        for _ in range(4):
            await self.drain()
            await self.tick(1)
        self.engine.run_timers()
        stalled = {each for each in without_room() if not self.engine.gangs.planning.is_due(each)}
        for gang in stalled:
            gang.changed, gang.wait.search_at = True, 0.0
            self.engine.gangs.planning.advance(gang)
        assert {each.key.name for each in stalled - without_room()} == set()

    def check_that_no_gang_is_partly_started(self):
        for gang in self.templates.keys() - self.broken if self.calm else ():
            assert not 0 < len(self.bound(gang)) < self.minimum(gang), gang

    def check_that_nothing_that_fits_is_left(self):
        roster = self.engine.gangs.roster
        for each in self.pending():
            if name_of(each) in self.store.denied or "follows" in labels_of(each):
                continue
            assert self.engine.cluster.ledger.get(each["metadata"]["uid"]) is None, each
            assert not nomination_of(each), each
            wanted, gang = 1, labels_of(each).get(GANG)
            if gang and gang not in self.store.groups:
                continue
            in_gang = gang and not roster.gang_of(each["metadata"]["uid"]).running
            if in_gang:
                waiting, bound = (
                    [one for one in self.members(gang) if not node_of(one)],
                    len(self.bound(gang)),
                )
                wanted, approved = self.minimum(gang) - bound, sum(map(self.is_approved, waiting))
                planned = self.minimum(gang) > 1 or needs_rack(each)
                if approved < wanted or (approved < len(waiting) and planned and not bound):
                    continue
                in_gang = planned and len({one["spec"]["priority"] for one in self.members(gang)}) == 1
            if self.is_approved(each):
                assert not each["spec"].get("schedulingGates"), each
                assert self.room_for(each, evicting=bool(in_gang)) < max(1, wanted), each


def _state_of(engine):
    gangs = engine.gangs.roster.gangs.values()
    return (
        engine.cluster.version,
        [each.phase for each in engine.pods.pending.values()],
        [(each.standing, each.changed, each.running, each.inherited, each.size) for each in gangs],
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("EQCLASS_SEEDS", "30"))))
def test_any_history_keeps_the_promises(seed, caplog, monkeypatch):
    async def run():
        history, search = History(seed), MakingRoom.cheapest_victims

        def checked(self, quorum, *rest):
            found, budget = search(self, quorum, *rest)
            if found:
                history.check_victims(history.engine, quorum, found)
            return found, budget

        monkeypatch.setattr(MakingRoom, "cheapest_victims", checked)
        history.fill()
        for _ in range(STEPS):
            await history.step()
        await history.come_to_rest()
        history.store.denied &= set(map(name_of, history.pending()))
        history.check_that_no_gang_is_partly_started()
        history.check_that_nothing_that_fits_is_left()

        history.store.writes.clear()
        for _ in range(0 if history.store.denied else 10):
            await history.tick(10)
        assert history.store.writes == []

    in_simulated_time(run(), monkeypatch)
    assert [each.exc_text or each.message for each in caplog.records if each.levelno >= logging.ERROR] == []


@pytest.mark.parametrize(("seed", "collect_for"), [*((seed, "30m") for seed in range(4)), (0, "0s")])
def test_a_stream_of_small_pods_starves_a_gang_only_if_it_may_not_collect(seed, collect_for, monkeypatch):
    async def seconds_until_it_starts():
        history, longest_life, ends = History(seed), 60, {}
        await history.reconfigure(config(gangs={"collectFor": collect_for}))
        history.templates["g"] = {"labels": {GANG: "g"}, "priority": 5, "preemptionPolicy": "Never"}
        size = sum(map(history.free, history.store.nodes)) - 1
        history.store.put(pod_group("g", size))
        for round_ in range(50):
            while len([each for each in history.pending() if GANG not in labels_of(each)]) < (
                2 if round_ else 20
            ):
                history.templates["small"] = {"labels": {}, "priority": history.rng.choice((0, 5))}
                history.add_pod("small")
            for _ in range(size if round_ == 10 else 0):
                history.add_pod("g")
                arrived = time.monotonic()
            for _ in range(3):
                await history.drain()
                await history.tick(2)
            if history.bound("g"):
                assert len(history.bound("g")) == size
                return time.monotonic() - arrived
            for name, each in list(history.store.pods.items()):
                life = history.rng.uniform(longest_life / 3, longest_life)
                if node_of(each) and time.monotonic() > ends.setdefault(name, time.monotonic() + life):
                    history.store.delete(each)
        return None

    waited = in_simulated_time(seconds_until_it_starts(), monkeypatch)
    # The wait of two minutes, the longest life, and a few rounds.
    assert waited is None if collect_for == "0s" else waited < 120 + 60 + 30
