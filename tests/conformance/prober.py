"""Sends pods through a real scheduler and reads what it made of them."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from devkit import ControlPlane, wait_for
from devkit import builders as b
from tests.conformance.mirror import NAME_LABEL, creatable
from tests.conformance.rig import MASKED, SENTINEL, masks, start_rig
from tests.conformance.scripted_extender import REFUSAL, ScriptedExtender
from tests.reference.filters import NOT_NAMED, UNTOLERATED
from tests.reference.generator import key_of
from tests.reference.matching import dig
from tests.reference.random_volumes import ephemeral_claims

EPOCH = "conformance.example.com/epoch"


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
        self._extender = ScriptedExtender()
        self.scheduler = start_rig(plane, self._extender.config)

    def close(self) -> None:
        self.scheduler.kill()
        self._extender.close()

    def catch_up(self, *, storage: bool = False) -> None:
        """Return once the scheduler has seen every write so far.

        Each watch is in order, so it is enough that a pod fits which needs the newest label on a node,
        on a bound pod and on a namespace; and, for storage, the newest class, volume and claim.
        """
        name = f"epoch-{next(self._serial)}"
        epoch = {EPOCH: name}
        for kind in ("Node", "Pod", "Namespace"):
            self._api.patch(kind, SENTINEL, {"metadata": {"labels": epoch}}, SENTINEL)
        newest = [
            b.storage_class(name, provisioner="kubernetes.io/no-provisioner"),
            b.persistent_volume(name, claim=name, storage_class=name),
            b.persistent_volume_claim(name, storage_class=name),
        ]
        created = self._api.create_many(newest if storage else [])
        term = b.pod_term(epoch, NAME_LABEL, namespaceSelector=b.selector(epoch))
        pod = b.pod("barrier", node_selector=epoch, pod_affinity=[term], claims=[name] if storage else [])
        wait_for(lambda: self.try_pods([pod])[0][1], what="the scheduler to catch up", interval=0.005)
        self._delete(created)

    def probe(self, probes: list[Probe], node_count: int) -> list[Outcome]:
        """Probes are never bound or nominated, so those of one batch cannot affect each other."""
        tried = self.try_pods([_with_masks(probe.pod, [SENTINEL, *probe.masked]) for probe in probes])
        outcomes = []
        for probe, (stored, offered, message) in zip(probes, tried, strict=True):
            histogram = parse_histogram(message, node_count + 1, masked=len(probe.masked) + 1)
            assert histogram.pop(REFUSAL, 0) == len(offered), message
            del stored["spec"]["volumes"][len(probe.pod["spec"].get("volumes", [])) :]
            outcomes.append(Outcome(stored, set(offered), histogram))
        return outcomes

    def try_pods(self, pods: list[dict]) -> list[tuple[dict, list[str], str]]:
        """Each pod as stored, the nodes that were offered for it, and the scheduler's message."""
        renamed = [
            pod | {"metadata": pod["metadata"] | {"name": f"probe-{next(self._serial)}"}} for pod in pods
        ]
        stored = self._create(renamed)
        uids = [pod["metadata"]["uid"] for pod in stored]
        messages: dict[str, str] = {}

        def all_tried() -> bool:
            for pod in self._api.list("Pod", fields="spec.nodeName="):
                for condition in dig(pod, "status", "conditions", default=[]):
                    if condition["reason"] != "SchedulingGated":
                        messages[pod["metadata"]["uid"]] = condition["message"]
            return messages.keys() >= set(uids)

        wait_for(all_tried, 60, "the scheduler to try every probe", interval=0.003 * len(pods))
        self._delete([*stored, *(claim for pod in stored for claim in ephemeral_claims(pod))])
        offered = self._extender.offered_by_uid
        return [(pod, offered.pop(uid, []), messages[uid]) for pod, uid in zip(stored, uids, strict=True)]

    def _create(self, pods: list[dict]) -> list[dict]:
        """A pod with ephemeral volumes waits at a gate until we have made its claims, which need its UID."""
        stored = self._api.create_many(creatable(_gated(pod)) for pod in pods)
        if gated := [pod for pod in stored if pod["spec"].pop("schedulingGates", None)]:
            self._api.create_many(claim for pod in gated for claim in ephemeral_claims(pod))
            self.catch_up(storage=True)
            for metadata in (pod["metadata"] for pod in gated):
                opened = {"spec": {"schedulingGates": None}}
                self._api.patch("Pod", metadata["name"], opened, metadata["namespace"])
        return stored

    def _delete(self, objects: Iterable[dict]) -> None:
        self._api.parallel(lambda key: self._api.delete(key[0], key[2], key[1]), map(key_of, objects))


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
    return pod | {"spec": pod["spec"] | {"volumes": [*pod["spec"].get("volumes", []), *masks(nodes)]}}


def _gated(pod: dict) -> dict:
    gates = [{"name": EPOCH}] if ephemeral_claims(pod) else []
    return pod | {"spec": pod["spec"] | {"schedulingGates": gates}}
