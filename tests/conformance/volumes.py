"""What the engine owes the scheduler for a pod with claims.

The scheduler keeps its volume filters, so the engine may let through a node that they refuse. It may do so
only if it cannot know where one of the claims ends up, and it may never refuse a node that they pass.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from tests.conformance.history import Asked, History, Reference, Subject, replay
from tests.conformance.oracle import Answer
from tests.reference.matching import dig, name_of, namespace_of
from tests.reference.random_volumes import (
    BETA_CLASS,
    BIND_COMPLETED,
    NO_PROVISIONER,
    SELECTED_NODE,
    ephemeral_claims,
)

ABOUT_STORAGE = re.compile("volume|pvc|storageclass", re.IGNORECASE)


class Comparison(NamedTuple):
    asked: Asked
    ours: Answer
    storage: list[dict]
    """The pod's claims, and the volumes and classes that they name."""
    known: bool

    @property
    def wrong_nodes(self) -> list[str]:
        return [
            node
            for node, theirs in self.asked.answer.items()
            if self.ours[node] != theirs and (self.known or not any(map(ABOUT_STORAGE.search, theirs)))
        ]

    def describe(self) -> str:
        answers = {
            node: {"engine": self.ours[node], "kube-scheduler": self.asked.answer[node]}
            for node in self.wrong_nodes
        }
        return yaml.safe_dump_all([self.asked.pod, self.storage, answers], default_flow_style=None, width=110)


def compare(history: History, subject: Subject) -> Iterator[Comparison]:
    state = Reference()
    for (position, ours), _ in zip(replay(history, subject), replay(history, state), strict=True):
        asked = history[position]
        claims = _claims(asked.pod, state.objects)
        storage = [
            each for claim in claims if claim for each in (claim, _source(claim, state.objects)) if each
        ]
        yield Comparison(asked, ours, storage, all(_is_known(claim, state.objects) for claim in claims))


def _claims(pod: dict, objects: dict) -> list[dict | None]:
    names = filter(None, (dig(each, "persistentVolumeClaim", "claimName") for each in pod["spec"]["volumes"]))
    named = [objects.get(("PersistentVolumeClaim", namespace_of(pod), name)) for name in names]
    return [*named, *ephemeral_claims(pod)]


def _source(claim: dict, objects: dict) -> dict | None:
    if volume := claim["spec"].get("volumeName"):
        return objects.get(("PersistentVolume", None, volume))
    return objects.get(("StorageClass", None, _class_of(claim)))


def _is_known(claim: dict | None, objects: dict) -> bool:
    """Bound to a CSI volume, or certain to be provisioned wherever the pod goes."""
    source = claim and _source(claim, objects)
    if not source:
        return False
    annotations = dig(claim, "metadata", "annotations", default={})
    if source["kind"] == "PersistentVolume":
        return BIND_COMPLETED in annotations and "csi" in source["spec"]
    could_bind = any(
        _class_of(each) == name_of(source) and dig(each, "spec", "claimRef", "name") in (None, name_of(claim))
        for each in objects.values()
        if each["kind"] == "PersistentVolume"
    )
    provisions = source["volumeBindingMode"] != "Immediate" and source["provisioner"] != NO_PROVISIONER
    return provisions and not could_bind and SELECTED_NODE not in annotations


def _class_of(obj: dict) -> str:
    return dig(obj, "metadata", "annotations", BETA_CLASS, default=obj["spec"].get("storageClassName", ""))
