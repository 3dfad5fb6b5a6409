"""A small API server and scheduler around the engine. The test decides when each of them takes a step."""

import asyncio
import logging
import selectors
import time
from collections import deque

from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.model.kinds import GROUP_KINDS, KINDS, OPTIONAL_KINDS
from extender.model.pod import WAIT_GATE
from extender.model.pod_group import COSCHEDULING
from extender.model.server_info import ServerInfo
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from tests.driver import FakeApi, batching, decode

WATCHED = {"Pod": KINDS["Pod"], "Node": KINDS["Node"], "PodGroup": GROUP_KINDS[COSCHEDULING]}
DEVICES = 3


def in_simulated_time(work, monkeypatch):
    """Runs a coroutine on a clock that jumps ahead whenever every task waits."""
    now = [0.0]

    class Jumping(selectors.DefaultSelector):
        def select(self, timeout=None):
            assert timeout is not None, "every task waits for ever"
            now[0] += timeout
            return []

    class Loop(asyncio.SelectorEventLoop):
        async def run_in_executor(self, executor, function, *arguments):
            await asyncio.sleep(0)
            return function(*arguments)

    with monkeypatch.context() as patch:
        for clock in ("monotonic", "perf_counter"):
            patch.setattr(time, clock, lambda: now[0])
        with asyncio.Runner(loop_factory=lambda: Loop(Jumping())) as runner:
            return runner.run(work)


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def name_of(obj):
    return obj["metadata"]["name"]


def node_of(pod):
    return pod["spec"].get("nodeName", "")


def nomination_of(pod):
    return pod["status"].get("nominatedNodeName", "")


class Store(FakeApi):
    """Writes take effect at once, and reach the watch only when the test delivers them."""

    def __init__(self, on_change):
        super().__init__(self.put)
        self.objects = {"Pod": self.pods, "Node": {}, "PodGroup": {}}
        self.nodes, self.groups = self.objects["Node"], self.objects["PodGroup"]
        self.events = deque()
        self._on_change = on_change
        self._version = 0
        self.denied = set()
        """The names of the pods whose binds an admission policy refuses."""
        self.answers_get_lost = False

    def put(self, obj):
        self._version += 1
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(self._version)}}
        old = self.objects[obj["kind"]].get(name_of(obj))
        self.objects[obj["kind"]][name_of(obj)] = obj
        self.events.append(("put", obj))
        self._on_change(old, obj)

    def delete(self, obj):
        self.events.append(("remove", self.objects[obj["kind"]].pop(name_of(obj))))
        self._on_change(obj, None)

    def patch(self, name, part, **fields):
        old = self.pods.get(name)
        if old is not None and old[part] | fields != old[part]:
            self.put(old | {part: old[part] | fields})

    def set_condition(self, name, **condition):
        conditions = {each["type"]: each for each in self.pods[name]["status"].get("conditions", [])}
        self.patch(name, "status", conditions=list((conditions | {condition["type"]: condition}).values()))

    async def bind(self, pod, node, unchanged=False):
        await super().bind(pod, node)
        stored = self.pods.get(pod.name)
        if stored is None or pod.name in self.denied:
            raise ApiError(403 if stored else 404, "no")
        outdated = unchanged and pod.resource_version != stored["metadata"]["resourceVersion"]
        if outdated or node_of(stored) or is_leaving(stored) or stored["spec"].get("schedulingGates"):
            raise ApiError(409, "conflict")
        others = [each for each in stored["status"].get("conditions", []) if each["type"] != "PodScheduled"]
        self.put(stored | {"spec": stored["spec"] | {"nodeName": node}, "status": {"conditions": others}})
        if self.answers_get_lost:
            raise ApiError(0, "timed out")

    async def evict(self, pod):
        await super().evict(pod)
        self.patch(pod.name, "metadata", deletionTimestamp="2026-01-01T00:00:00Z")

    async def remove_gate(self, pod):
        await super().remove_gate(pod)
        gates = self.pods[pod.name]["spec"]["schedulingGates"] if pod.name in self.pods else []
        self.patch(pod.name, "spec", schedulingGates=[each for each in gates if each["name"] != WAIT_GATE])

    async def nominate(self, pod, node):
        await super().nominate(pod, node)
        if pod.name in self.pods and not node_of(self.pods[pod.name]):
            self.patch(pod.name, "status", nominatedNodeName=node)

    async def wake(self, pod, token):
        await super().wake(pod, token)
        if pod.name in self.pods:
            annotations = self.pods[pod.name]["metadata"].get("annotations", {})
            self.patch(pod.name, "metadata", annotations=annotations | {"wake": token})


class Simulation:
    """The scheduler's own filters are two: a pod takes one of a node's `pods`, and a claim one of DEVICES."""

    def __init__(self, config, *, batch):
        self.config = config
        self.setup = batching().engine.settings.scheduler if batch else None
        self.store = Store(self._requeue)
        self.active = {}
        self.backing_off = {}
        self.parked = {}
        """Whether the extender had refused a node, by pod name."""
        self.binding = {}
        self.bind_calls = {}
        self.engine, self.standby = self.new_engine(leading=True), self.new_engine(leading=False)

    def new_engine(self, *, leading):
        settings = Settings(config=self.config, preempt=True, scheduler=self.setup)
        engine = Engine(self.store, settings, time.monotonic)
        engine.put(ServerInfo(listed=tuple(OPTIONAL_KINDS)))
        engine.set_leading(leading)
        self.list_into(engine)
        return engine

    def list_into(self, engine):
        engine.set_synced(False)
        for name, objects in self.store.objects.items():
            engine.begin_list(WATCHED[name])
            for obj in objects.values():
                engine.put(decode(obj))
            engine.retain(WATCHED[name], {each["metadata"]["uid"] for each in objects.values()})
        engine.set_synced(True)

    def relist(self):
        self.store.events.clear()
        for engine in (self.engine, self.standby):
            self.list_into(engine)

    async def restart(self):
        await self._hang_up()
        self.engine.tasks.cancel()
        self.deliver()
        self.engine = self.new_engine(leading=True)

    async def fail_over(self):
        await self._hang_up()
        self.binding.clear()
        self.engine.set_leading(False)
        await self.tick(1)
        self.deliver()
        self.engine, self.standby = self.standby, self.engine
        self.engine.set_leading(True)
        self.parked.clear()
        self.active = {name: None for name, each in self.store.pods.items() if _is_schedulable(each)}

    def deliver(self, count=None):
        for _ in range(min(count or len(self.store.events), len(self.store.events))):
            method, obj = self.store.events.popleft()
            decoded = decode(obj)
            for engine in (self.engine, self.standby):
                getattr(engine, method)(decoded)

    async def tick(self, seconds):
        await asyncio.sleep(seconds)
        for engine in (self.engine, self.standby):
            engine.run_timers()
        await asyncio.sleep(0.001)
        self.active |= self.backing_off
        self.backing_off.clear()

    def free_devices(self):
        users = (each for each in self.store.pods.values() if each["spec"].get("resourceClaims"))
        return DEVICES - sum(bool(node_of(each)) or name_of(each) in self.binding for each in users)

    def free(self, node, pod=None):
        """With a pod, the nominations that it must respect count too."""

        def takes_room(other):
            if where := node_of(other) or self.binding.get(name_of(other)):
                return where == node
            respected = pod and other is not pod and other["spec"]["priority"] >= pod["spec"]["priority"]
            return bool(respected) and nomination_of(other) == node

        capacity = int(self.store.nodes[node]["status"]["allocatable"]["pods"])
        return capacity - sum(map(takes_room, self.store.pods.values()))

    async def attempt(self, name):
        """One scheduling cycle. Returns the node, if one was chosen."""
        del self.active[name]
        pod = self.store.pods[name]
        has_devices = not pod["spec"].get("resourceClaims") or self.free_devices() > 0
        offered = [each for each in self.store.nodes if has_devices and self.free(each, pod) > 0]
        passes = [[nomination_of(pod)], offered] if nomination_of(pod) in offered else [offered]
        self.parked[name], reasons = bool(offered), set()
        try:
            for nodes in filter(None, passes):
                result = await self.engine.place(decode(pod), nodes)
                if not _is_schedulable(self.store.pods.get(name)):
                    return None
                if result.nodes:
                    self.parked.pop(name, None)
                    self.active.pop(name, None)
                    self.binding[name] = result.nodes[0]
                    return result.nodes[0]
                reasons = set((result.failed | result.unresolvable).values())
            if not offered and pod["spec"]["priority"]:
                await self.engine.preempt(decode(pod), {})
        except Unavailable:
            self._back_off(name)
            return None
        if nomination_of(self.store.pods[name]):
            self.store.patch(name, "status", nominatedNodeName="")
        message = ", ".join(sorted(reasons))
        self.store.set_condition(
            name, type="PodScheduled", status="False", reason="Unschedulable", message=message
        )
        return None

    def start_bind(self, name):
        """As in the scheduler, binds run beside the cycles."""

        async def bind(metadata, node):
            try:
                await self.engine.bind(metadata["namespace"], name, metadata["uid"], node)
            except (Unavailable, asyncio.CancelledError):
                self._back_off(name)
                self._wake_all()
            except Exception:
                logging.getLogger("extender").exception("the bind verb failed")
            del self.bind_calls[name]
            self.binding.pop(name, None)

        if name not in self.bind_calls:
            self.bind_calls[name] = asyncio.create_task(
                bind(self.store.pods[name]["metadata"], self.binding[name])
            )

    async def _hang_up(self):
        await asyncio.sleep(0.001)
        for call in self.bind_calls.values():
            call.cancel()
        await asyncio.sleep(0.001)

    def _back_off(self, name):
        self.parked.pop(name, None)
        if _is_schedulable(self.store.pods.get(name)):
            self.backing_off[name] = None

    def _requeue(self, old, new):
        obj = new or old
        name = name_of(obj)
        if obj["kind"] != "Pod":
            if obj["kind"] == "Node" and new:
                self._wake_all()
        elif not _is_schedulable(new):
            for queue in (self.active, self.parked, self.backing_off):
                queue.pop(name, None)
            assumed = self.binding.pop(name, None)
            if new is None and (assumed or node_of(obj) or nomination_of(obj)):
                self._wake_all()
        else:
            if not _is_schedulable(old) or self.parked.get(name):
                self.parked.pop(name, None)
                self.active[name] = None
            if old and nomination_of(old) not in ("", nomination_of(new)):
                self._wake_all()

    def _wake_all(self):
        self.active |= dict.fromkeys(self.parked)
        self.parked.clear()


def _is_schedulable(pod):
    return pod is not None and not (node_of(pod) or is_leaving(pod) or pod["spec"].get("schedulingGates"))
