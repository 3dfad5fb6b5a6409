"""A cluster's life as a list of steps: recorded once on the real scheduler, replayed on any subject."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from tests.conformance.oracle import Answer, Oracle
from tests.reference import Change, Generator
from tests.reference.generator import key_of, reasons_among
from tests.reference.random_volumes import ephemeral_claims

PODS_PER_BATCH = 20
CHANGES_PER_BATCH = 8


class Asked(NamedTuple):
    pod: dict
    answer: Answer


History = list[Change | Asked]


class Subject(Protocol):
    def put(self, obj: dict) -> None: ...
    def remove(self, obj: dict) -> None: ...
    def reasons(self, pod: dict) -> Answer: ...


class Reference:
    """tests/reference as a subject."""

    def __init__(self) -> None:
        self.objects: dict[tuple, dict] = {}

    def put(self, obj: dict) -> None:
        self.objects[key_of(obj)] = obj

    def remove(self, obj: dict) -> None:
        self.objects.pop(key_of(obj), None)

    def reasons(self, pod: dict) -> Answer:
        return reasons_among(self.objects.values(), pod)


def record(oracle: Oracle, generator: Generator, pod_count: int) -> History:
    """Every object in the result is as the API server returned it."""
    history: History = [Change("put", obj) for obj in oracle.mirror.load(generator.objects)]
    for done in range(0, pod_count, PODS_PER_BATCH):
        pods = [generator.pod() for _ in range(min(PODS_PER_BATCH, pod_count - done))]
        history += [Asked(*result) for result in oracle.ask(pods)]
        history += make_changes(oracle, generator)
    return history


def make_changes(oracle: Oracle, generator: Generator) -> list[Change]:
    changes = (generator.change() for _ in range(CHANGES_PER_BATCH))
    return [Change(action, getattr(oracle.mirror, action)(obj)) for action, obj in changes]


def replay(history: History, subject: Subject) -> Iterator[tuple[int, Answer]]:
    """The subject's answer at each position where a pod was asked about."""
    for position, step in enumerate(history):
        if isinstance(step, Change):
            getattr(subject, step.action)(step.obj)
        else:
            for claim in ephemeral_claims(step.pod):
                subject.put(claim)
            # Upstream reports several missing resources in no fixed order.
            yield position, {node: tuple(sorted(why)) for node, why in subject.reasons(step.pod).items()}


def mismatches(history: History, subject: Subject) -> list[int]:
    return [position for position, answer in replay(history, subject) if answer != history[position].answer]
