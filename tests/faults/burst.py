"""A workload that fills the cluster exactly: a phantom strands a pod, and a lost hold breaks a rule."""

import random
from collections import Counter

from urllib3.exceptions import HTTPError

from bench.cluster.violations import Checker
from devkit import Api, ApiError, wait_for
from devkit.builders import ZONE, pod_term, spread
from examples.inventory.service import PRODUCT
from tests.e2e.scenery import ZONES, nodes, replicas, running

# More than the scheduler offers at once.
NODES = 120
# These pods can never be bound. They take any node that wrongly looks free.
SURPLUS = 2
PATIENCE_SECONDS = 120
BURST = "!resident"
SLOT = "example.com/slot"
# The residents keep a pod with these labels out of every zone.
UNWELCOME = {"unwelcome": "yes"}


class Burst:
    """Each of `size` free nodes has room for one anti-affine pod and one big one. Residents fill the rest.

    As many nodes have two slots, of which a pod of low priority takes one. The pods that need a slot could
    evict it, and never have to.
    """

    def __init__(self, api: Api, size: int, seed: int) -> None:
        self._api = api
        self._size = size - size % len(ZONES)
        self.random = random.Random(seed)
        self.nodes = nodes(max(NODES, 2 * size), cpu="2")
        for each in self.nodes[::2]:
            # A skew is rightly left behind when a node goes, so the spread pods keep to nodes that stay.
            each["metadata"]["labels"]["stays"] = "yes"
        self.free = self.random.sample(self.nodes, self._size)
        self.spare = [each for each in self.free if "stays" not in each["metadata"]["labels"]]
        """The free nodes that a fault may take away."""
        resident = {"labels": {"resident": "yes"}}
        repelling = resident | {"app": "solo", "cpu": "2", "anti_affinity": [pod_term(UNWELCOME, ZONE)]}
        self._residents = [
            running(f"resident-{name}", name, **repelling)
            for name in (each["metadata"]["name"] for each in self.nodes if each not in self.free)
        ]
        for each in self.nodes[::2][: self._size]:
            name, each["status"]["allocatable"][SLOT] = each["metadata"]["name"], "2"
            self._residents.append(running(f"low-{name}", name, priority=-1, requests={SLOT: 1}, **resident))
        self._placeable = dict.fromkeys(("solo", "big", "web", "slot"), self._size)
        self.pods: list[dict] = []
        self._unsent: list[dict] = []

    def create_cluster(self) -> None:
        self._api.create_many(self.nodes)
        self._api.create_many(self._residents)

    def begin(self) -> int:
        """Creates three pods in four, and returns how many. The others are kept for `send_rest`."""
        pods = [
            *replicas("solo", self._size + SURPLUS, anti_affinity=[pod_term({"app": "solo"})]),
            *replicas("big", self._size + SURPLUS, cpu="1500m"),
            *replicas("web", self._size, spread=[spread({"app": "web"})], node_selector={"stays": "yes"}),
            *replicas("slot", self._size, requests={SLOT: 1}),
        ]
        for each in pods:
            if each["metadata"]["labels"]["app"] == "big":
                each["metadata"]["labels"][PRODUCT] = "cad"
        self.random.shuffle(pods)
        first = len(pods) * 3 // 4
        self.pods, self._unsent = pods, pods[first:]
        self._send(pods[:first])
        return first

    def send_rest(self) -> None:
        unsent, self._unsent = self._unsent, []
        self._send(unsent)

    def recreate(self, objects: list[dict]) -> None:
        """Under the same names. The API server gives each a new UID."""
        self._api.parallel(lambda obj: self._api.delete(obj["kind"], obj["metadata"]["name"]), objects)
        self._api.create_many(objects)

    def is_bound(self, *apps: str) -> bool:
        """Whether every placeable pod is, of these workloads or of all."""
        bound = Counter(name.partition("-")[0] for name in self._api.placements(BURST))
        return all(bound[app] >= self._placeable[app] for app in apps or self._placeable)

    def marked_unscheduled(self) -> list[str]:
        """The bound pods whose condition says that they are not."""
        return [
            each["metadata"]["name"]
            for each in self._api.list("Pod", labels=BURST, fields="spec.nodeName!=")
            for condition in each["status"]["conditions"]
            if (condition["type"], condition["status"]) == ("PodScheduled", "False")
        ]

    def violations(self) -> list[str]:
        checker = Checker(self.nodes)
        for resident in self._residents:
            checker.add_running(resident)
        evicted = {each["metadata"]["name"] for each in self._residents} - {*self._api.placements("resident")}
        broken = checker.violations(self._api.list("Pod", labels=BURST))
        return [*broken, *(f"eviction: {name} is gone" for name in evicted)]

    def expected_stats(self) -> dict[str, int]:
        bound = len(self._residents) + sum(self._placeable.values())
        counts = {"nodes": len(self.nodes), "boundPods": bound, "pendingPods": 2 * SURPLUS}
        return counts | {"assumedPods": 0, "reservedPods": 0}

    def clear(self) -> dict[str, int]:
        """Deletes its pods, and returns the stats to expect then."""
        pods = self._api.path("Pod", namespace="default") + f"?labelSelector={BURST}"
        # The pending ones first, or they would be bound as the others go.
        for path in (f"{pods}&fieldSelector=spec.nodeName%3D", pods):
            self._api.request("DELETE", path, {"gracePeriodSeconds": 0})
        return self.expected_stats() | {"boundPods": len(self._residents), "pendingPods": 0}

    def _send(self, pods: list[dict]) -> None:
        self._api.parallel(self._create, pods)

    def _create(self, obj: dict) -> None:
        """Outlasts a restart of the API server."""

        def stored() -> bool:
            try:
                return bool(self._api.create(obj))
            except (HTTPError, ApiError) as error:
                return isinstance(error, ApiError) and error.status == 409

        wait_for(stored, PATIENCE_SECONDS, f"{obj['metadata']['name']} to be created", 0.25)
