"""Histories in which storage runs short, recorded on the real scheduler, and the engine's two answers."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import yaml

from devkit import builders as b
from devkit import wait_for
from extender.predicates.volume_coverage import storage_holds, volumes_need_scheduler
from extender.predicates.volume_limits import NodeVolumeLimits
from extender.predicates.volume_restrictions import VolumeRestrictions
from extender.solver.view import View
from tests.conformance.history import Asked, History
from tests.conformance.oracle import Answer, Oracle
from tests.conformance.rig import MASKED, SENTINEL
from tests.driver import World, decode
from tests.reference import Change
from tests.reference.filters import NOT_NAMED
from tests.reference.matching import name_of
from tests.reference.random_storage import STORAGE, StorageGenerator, csi_node
from tests.reference.random_volumes import ephemeral_claims
from tests.reference.vocabulary import NODE_NAMES

HELD = "no node is tried"
_BEFORE_ANY_NODE = re.compile(r'^persistentvolume(claim)? "|unbound immediate')
_CLAIM_IN_USE_IN_1_33 = (
    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
)
_serial = itertools.count()


class Answers(NamedTuple):
    asked: Asked
    live: Answer
    question: Answer
    batched: bool

    @property
    def is_wrong(self) -> bool:
        theirs = self.asked.answer
        refused_wrongly = any(self.live[node] and not why for node, why in theirs.items())
        return self.question != theirs or refused_wrongly or (self.batched and self.live != theirs)

    def describe(self) -> str:
        answers = {"kube-scheduler": self.asked.answer, "live": self.live, "question": self.question}
        return yaml.safe_dump([self.asked.pod["spec"]["volumes"], answers], default_flow_style=None)


def record_storage(oracle: Oracle, seed: int, rounds: int, pods: int = 16, changes: int = 12) -> History:
    generator = StorageGenerator(seed)
    limits = [obj for obj in generator.objects if obj["kind"] == "CSINode"]
    stored = oracle.mirror.load([obj for obj in generator.objects if obj["kind"] != "CSINode"])
    history: History = [Change("put", obj) for obj in stored]
    try:
        history += [_apply(oracle, Change("put", obj)) for obj in limits]
        for _ in range(rounds):
            _catch_up(oracle)
            for pod, answer in oracle.ask([generator.pod() for _ in range(pods)]):
                history.append(Asked(pod, {node: _plainly(why) for node, why in answer.items()}))
            history += [_apply(oracle, generator.change()) for _ in range(changes)]
    finally:
        for name in (*NODE_NAMES, SENTINEL):
            _set_limits(oracle, name, [])
        oracle.mirror.load([])
    return history


def replay_storage(history: History) -> Iterator[Answers]:
    world = World()
    for step in history:
        if isinstance(step, Change):
            getattr(world, step.action)(step.obj)
            continue
        world.put(*ephemeral_claims(step.pod))
        pod, live, question = decode(step.pod), View(world.engine.cache), View(world.engine.cache)
        world.reasons(step.pod)  # Leaves its results in the cache, to be caught up for a later pod.
        question.foresee_bindings()
        held = dict.fromkeys(step.answer, (HELD,)) if any(storage_holds(pod, question.cluster)) else None
        batched = not volumes_need_scheduler(pod, live.cluster)
        yield Answers(step, _reasons(live, pod), held or _reasons(question, pod), batched)


def _reasons(view: View, pod) -> Answer:
    """With attach limits first, as the probing profile has them."""
    nodes, verdicts = view.cluster.nodes, view.verdicts(view.key_of(pod))
    results = sorted(verdicts.results, key=lambda each: not isinstance(each.predicate, NodeVolumeLimits))
    answer: Answer = {}
    for row in np.flatnonzero(nodes.alive).tolist():
        failed = (each.predicate.reasons(each.codes.item(row)) for each in results if each.codes[row])
        answer[nodes.names[row]] = tuple(sorted(next(failed, ())))
    return answer


def _plainly(reasons: tuple[str, ...]) -> tuple[str, ...]:
    """The prober takes a refusal for attach limits that is not one of its masks for a node not named."""
    if reasons == (NOT_NAMED,):
        return (MASKED,)
    if reasons == (_CLAIM_IN_USE_IN_1_33,):
        return VolumeRestrictions.messages[1:]
    return (HELD,) if any(map(_BEFORE_ANY_NODE.search, reasons)) else reasons


def _apply(oracle: Oracle, change: Change) -> Change:
    action, obj = change
    if obj["kind"] != "CSINode":
        return Change(action, getattr(oracle.mirror, action)(obj))
    _set_limits(oracle, name_of(obj), obj["spec"]["drivers"] if action == "put" else [])
    return change


def _set_limits(oracle: Oracle, node: str, drivers: list[dict]) -> None:
    """Each node has a CSINode already, whose first driver is the prober's mask."""
    mask = oracle.api.get("CSINode", node)["spec"]["drivers"][0]
    oracle.api.patch("CSINode", node, {"spec": {"drivers": [mask, *drivers]}})


def _catch_up(oracle: Oracle) -> None:
    """Returns once the scheduler has the newest CSIDriver, CSIStorageCapacity, CSINode and attachment."""
    name = f"newest-{next(_serial)}"
    pod = b.pod("barrier", claims=[name], node_selector={"conformance.example.com/node": SENTINEL})
    volume = b.persistent_volume(name, claim="other")
    volume["spec"]["csi"]["driver"] = name
    attached = {"attacher": name, "nodeName": SENTINEL, "source": {"persistentVolumeName": name}}
    _set_limits(oracle, SENTINEL, csi_node(SENTINEL, {name: 1})["spec"]["drivers"])
    claim = [b.storage_class(name, provisioner=name), b.persistent_volume_claim(name, storage_class=name)]
    driver = b.resource(STORAGE, "CSIDriver", name, spec={"storageCapacity": True})
    room = {"storageClassName": name, "nodeTopology": {}, "capacity": "1Gi"}
    steps = {
        "enough free storage": [*claim, volume, driver],
        "": [b.resource(STORAGE, "CSIStorageCapacity", name, "default", **room)],
        MASKED: [b.resource(STORAGE, "VolumeAttachment", name, spec=attached)],
    }

    def has_answer(refusal: str) -> bool:
        ((_, offered, message),) = oracle.prober.try_pods([pod])
        return refusal in message if refusal else bool(offered)

    for refusal, objects in steps.items():
        oracle.api.create_many(objects)
        wait_for(lambda refusal=refusal: has_answer(refusal), what="the newest storage", interval=0.005)
    for obj in itertools.chain(*steps.values()):
        oracle.api.delete(obj["kind"], name)
