"""A workload that fills the cluster exactly: a phantom strands a pod, and a lost hold breaks a rule."""

import random
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from urllib3.exceptions import HTTPError

from bench.cluster.violations import Checker
from devkit import Api, ApiError, wait_for
from devkit.builders import pod_term, spread
from tests.e2e.scenery import ZONES, nodes, replicas, running

# More than the scheduler's window, so that the last pods have to be steered.
NODES = 120
# These pods can never be bound. They take any node that wrongly looks free.
SURPLUS = 2
PATIENCE_SECONDS = 120
BURST = "!resident"


class Burst:
    """Each of `size` free nodes has room for one anti-affine pod and one big one. Residents fill the rest."""

    def __init__(self, api: Api, size: int, seed: int) -> None:
        self._api = api
        self._size = size - size % len(ZONES)
        self.random = random.Random(seed)
        self.nodes = nodes(max(NODES, 2 * size), cpu="2")
        for each in self.nodes[::2]:
            # A skew is rightly left behind when a node goes, so the spread pods keep to nodes that stay.
            each["metadata"]["labels"]["stays"] = "yes"
        self.free = self.random.sample(self.nodes, self._size)
        self._residents = [
            running(f"resident-{name}", name, app="solo", labels={"resident": "yes"}, cpu="2")
            for name in (each["metadata"]["name"] for each in self.nodes if each not in self.free)
        ]
        self._placeable = dict.fromkeys(("solo", "big", "web"), self._size)
        self.pods: list[dict] = []
        self._unsent: list[dict] = []
        self._sending: Future | None = None

    def create_cluster(self) -> None:
        self._api.create_many(self.nodes)
        self._api.create_many(self._residents)

    def begin(self) -> None:
        """Returns when the first pod is bound, with more on their way, and a third kept for `send_rest`."""
        pods = [
            *replicas("solo", self._size + SURPLUS, anti_affinity=[pod_term({"app": "solo"})]),
            *replicas("big", self._size + SURPLUS, cpu="1500m"),
            *replicas("web", self._size, spread=[spread({"app": "web"})], node_selector={"stays": "yes"}),
        ]
        self.random.shuffle(pods)
        self.pods, self._unsent = pods, pods[::3]
        pool = ThreadPoolExecutor(1)
        self._sending = pool.submit(self._send, [each for index, each in enumerate(pods) if index % 3])
        pool.shutdown(wait=False)
        wait_for(partial(self._api.placements, BURST), PATIENCE_SECONDS, "the burst to begin", 0.01)

    def send_rest(self) -> None:
        unsent, self._unsent = self._unsent, []
        self._send(unsent)
        self._sending.result()

    def recreate(self, objects: list[dict]) -> None:
        """Under the same names. The API server gives each a new UID."""
        self._api.parallel(lambda obj: self._api.delete(obj["kind"], obj["metadata"]["name"]), objects)
        self._api.create_many(objects)

    def is_bound(self) -> bool:
        bound = Counter(name.partition("-")[0] for name in self._api.placements(BURST))
        return all(bound[app] >= count for app, count in self._placeable.items())

    def violations(self) -> list[str]:
        checker = Checker(self.nodes)
        for resident in self._residents:
            checker.add_running(resident)
        return checker.violations(self._api.list("Pod", labels=BURST))

    def expected_stats(self) -> dict[str, int]:
        bound = len(self._residents) + sum(self._placeable.values())
        counts = {"nodes": len(self.nodes), "boundPods": bound, "pendingPods": 2 * SURPLUS}
        return counts | {"assumedPods": 0, "reservedPods": 0}

    def clear(self) -> dict[str, int]:
        """Deletes its pods, and returns the stats to expect then."""
        if self._sending is not None:
            self._sending.result()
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
