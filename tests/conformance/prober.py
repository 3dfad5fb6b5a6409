"""Sends pods through a real scheduler and reads what it made of them."""

import itertools
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tests import builders as b
from tests.conformance.mirror import NAME_LABEL, creatable
from tests.conformance.refusing_extender import REFUSAL, RefusingExtender
from tests.harness import ControlPlane, start_scheduler, wait_for
from tests.reference.filters import NOT_NAMED, UNTOLERATED
from tests.reference.matching import dig
from tests.reference.vocabulary import NAMESPACES, NODE_NAMES

SENTINEL = "sentinel"
EPOCH = "conformance.example.com/epoch"
MASKED = "node(s) didn't match PersistentVolume's node affinity"


class Probe(NamedTuple):
    """A pod to try, with these nodes hidden from every filter that we compare."""

    pod: dict
    masked: Collection[str] = ()


class Outcome(NamedTuple):
    pod: dict
    feasible: set[str]
    histogram: Counter[str]


class Prober:
    def __init__(self, plane: ControlPlane) -> None:
        self._api = plane.api
        self._serial = itertools.count()
        self._extender = RefusingExtender()
        self._create_fixtures()
        # With a long back-off that an idle queue may not cut short, each probe is tried exactly once.
        flags = ["--feature-gates=SchedulerPopFromBackoffQ=false"]
        self.scheduler = start_scheduler(plane, _scheduler_config(self._extender.url), flags)

    def close(self) -> None:
        self.scheduler.kill()
        self._extender.close()

    def catch_up(self) -> None:
        """Return once the scheduler has seen every write so far.

        Each watch is in order, so it is enough that a pod fits which needs the newest label
        on a node, on a bound pod and on a namespace.
        """
        epoch = {EPOCH: str(next(self._serial))}
        for kind in ("Node", "Pod", "Namespace"):
            self._api.patch(kind, SENTINEL, {"metadata": {"labels": epoch}}, SENTINEL)
        term = b.pod_term(epoch, NAME_LABEL, namespaceSelector=b.selector(epoch))
        pod = b.pod("barrier", node_selector=epoch, pod_affinity=[term])
        wait_for(lambda: self._try([pod])[0][1], what="the scheduler to catch up", interval=0.005)

    def probe(self, probes: list[Probe], node_count: int) -> list[Outcome]:
        """Probes are never bound or nominated, so those of one batch cannot affect each other."""
        tried = self._try([_with_masks(probe.pod, [SENTINEL, *probe.masked]) for probe in probes])
        outcomes = []
        for probe, (stored, offered, message) in zip(probes, tried, strict=True):
            histogram = parse_histogram(message, node_count + 1, masked=len(probe.masked) + 1)
            assert histogram.pop(REFUSAL, 0) == len(offered), message
            del stored["spec"]["volumes"]
            outcomes.append(Outcome(stored, set(offered), histogram))
        return outcomes

    def _try(self, pods: list[dict]) -> list[tuple[dict, list[str], str]]:
        """Each pod as stored, the nodes that were offered for it, and the scheduler's message."""
        renamed = [
            pod | {"metadata": pod["metadata"] | {"name": f"probe-{next(self._serial)}"}} for pod in pods
        ]
        stored = self._api.create_many(map(creatable, renamed))
        uids = [pod["metadata"]["uid"] for pod in stored]
        messages: dict[str, str] = {}

        def all_tried() -> bool:
            for pod in self._api.list("Pod", fields="spec.nodeName="):
                for condition in dig(pod, "status", "conditions", default=[]):
                    messages[pod["metadata"]["uid"]] = condition["message"]
            return messages.keys() >= set(uids)

        wait_for(all_tried, 60, "the scheduler to try every probe", interval=0.003 * len(pods))
        for namespace in {pod["metadata"]["namespace"] for pod in stored}:
            self._api.request(
                "DELETE", self._api.path("Pod", "", namespace) + "?fieldSelector=spec.nodeName="
            )
        offered = self._extender.offered_by_uid
        return [(pod, offered.pop(uid, []), messages[uid]) for pod, uid in zip(stored, uids, strict=True)]

    def _create_fixtures(self) -> None:
        # The sentinel node has none of the generated topology keys, so it and its pod count in no domain.
        self._api.create(b.namespace(SENTINEL))
        self._api.create(b.node(SENTINEL, labels={b.HOSTNAME: None, NAME_LABEL: SENTINEL}))
        self._api.create(b.pod(SENTINEL, namespace=SENTINEL, node=SENTINEL))
        for namespace, node in itertools.product(NAMESPACES, [SENTINEL, *NODE_NAMES]):
            name, claim = f"{namespace}-not-on-{node}", f"not-on-{node}"
            volume = b.persistent_volume(name, claim=claim, namespace=namespace)
            elsewhere = b.node_term(b.expression(NAME_LABEL, "NotIn", node))
            volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [elsewhere]}}
            self._api.create(volume)
            self._api.create(b.persistent_volume_claim(claim, volume=name, namespace=namespace))


def parse_histogram(message: str, node_count: int, masked: int) -> Counter[str]:
    """Count the reasons in "0/9 nodes are available: 2 this, 7 that.", leaving out the masked nodes."""
    prefix = f"0/{node_count} nodes are available: "
    assert message.startswith(prefix), f"expected a refusal on {node_count} nodes: {message}"
    # Before v1.34.2 the text named the taint.
    text = re.sub(r"node\(s\) had untolerated taint \{.*?\}", UNTOLERATED, message.removeprefix(prefix))
    text = text.removesuffix(".")
    if not text[0].isdigit():  # A PreFilter refused the pod outright.
        return Counter({text: node_count - masked})
    histogram: Counter[str] = Counter()
    for entry in text.split(", "):
        count, reason = entry.split(" ", 1)
        histogram[reason] += int(count)
    # A masked node that the mask did not refuse was dropped even earlier, by NodeAffinity's PreFilter.
    histogram[NOT_NAMED] -= masked - histogram.pop(MASKED, 0)
    assert histogram[NOT_NAMED] >= 0, f"the mask did not come first: {message}"
    return +histogram


def _with_masks(pod: dict, nodes: list[str]) -> dict:
    volumes = b.pod_spec(claims=[f"not-on-{node}" for node in nodes])["volumes"]
    return pod | {"spec": pod["spec"] | {"volumes": volumes}}


def _scheduler_config(extender_url: str) -> dict:
    plugins = {
        "filter": {"enabled": [{"name": "VolumeBinding"}]},  # Moves it, and so the masks, to the front.
        "postFilter": {"disabled": [{"name": "*"}]},
    }
    return {
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        "profiles": [{"schedulerName": "default-scheduler", "plugins": plugins}],
        "extenders": [
            {
                "urlPrefix": extender_url,
                "filterVerb": "filter",
                "nodeCacheCapable": True,
                "httpTimeout": "30s",
            }
        ],
    }
