"""A small API server and scheduler around the engine. The test decides when each of them takes a step."""

import asyncio
from collections import deque

from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.scheduling.engine import Engine
from extender.scheduling.settings import Settings
from tests.driver import FakeApi, decode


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
        if pod.name not in self.pods:
            raise ApiError(404, "gone")
        self.patch(pod.name, "spec", nodeName=node)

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
    """Every pod takes one of a node's `pods`, which is the one filter that this scheduler runs itself."""

    def __init__(self, config):
        self.now = 0.0
        self.config = config
        self.store = Store(self._requeue)
        self.active = {}
        self.parked = {}
        """Whether the extender had refused a node, by pod name."""
        self.binding = {}
        self.start()

    def start(self):
        self.engine = Engine(self.store, Settings(config=self.config), lambda: self.now)
        self.store.events.clear()
        for objects in self.store.objects.values():
            for obj in objects.values():
                self.engine.put(decode(obj))
        self.engine.set_synced(True)

    def deliver(self, count=None):
        for _ in range(min(count or len(self.store.events), len(self.store.events))):
            method, obj = self.store.events.popleft()
            getattr(self.engine, method)(decode(obj))

    async def tick(self, seconds):
        self.now += seconds
        self.engine.run_timers()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(tasks)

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
        offered = [each for each in self.store.nodes if self.free(each, pod) > 0]
        passes = [[nomination_of(pod)], offered] if nomination_of(pod) in offered else [offered]
        self.parked[name], reasons = bool(offered), set()
        try:
            for nodes in filter(None, passes):
                result = await self.engine.place(decode(pod), nodes)
                if result.nodes:
                    self.parked.pop(name, None)
                    self.active.pop(name, None)
                    self.binding[name] = result.nodes[0]
                    return result.nodes[0]
                reasons = set((result.failed | result.unresolvable).values())
            if not offered and pod["spec"]["priority"]:
                await self.engine.preempt(decode(pod), {})
        except Unavailable:
            self.active[name] = None
            return None
        if nomination_of(self.store.pods[name]):
            self.store.patch(name, "status", nominatedNodeName="")
        message = ", ".join(sorted(reasons))
        self.store.set_condition(
            name, type="PodScheduled", status="False", reason="Unschedulable", message=message
        )
        return None

    async def finish_bind(self, name, *, fail=False):
        self.store.failures = {"bind": ApiError(403, "no")} if fail else {}
        metadata = self.store.pods[name]["metadata"]
        try:
            await self.engine.bind(metadata["namespace"], name, metadata["uid"], self.binding[name])
        except Unavailable:
            self.active[name] = None
            self._wake_all()
        del self.binding[name]

    def _requeue(self, old, new):
        obj = new or old
        name = name_of(obj)
        if obj["kind"] != "Pod":
            if obj["kind"] == "Node" and new:
                self._wake_all()
        elif new is None or new["metadata"].get("deletionTimestamp"):
            self.active.pop(name, None)
            self.parked.pop(name, None)
            if self.binding.pop(name, None) or node_of(obj) or nomination_of(obj):
                self._wake_all()
        elif not node_of(new):
            if old is None or self.parked.get(name):
                self.parked.pop(name, None)
                self.active[name] = None
            if old and nomination_of(old) not in ("", nomination_of(new)):
                self._wake_all()

    def _wake_all(self):
        self.active |= dict.fromkeys(self.parked)
        self.parked.clear()
