"""The real scheduler's reasons for every single node.

The scheduler reports only how many nodes had each reason. Probing again with some nodes masked gives the
counts for the rest, and a set of nodes that all have every counted reason is settled.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

from devkit import ControlPlane
from devkit import builders as b
from tests.conformance.mirror import Mirror
from tests.conformance.prober import Probe, Prober
from tests.reference.generator import reasons_among
from tests.reference.vocabulary import NAMESPACES

Answer = dict[str, tuple[str, ...]]


@dataclass
class Question:
    """Some refused nodes of one pod, and the sum of their reasons."""

    pod: dict
    answer: Answer
    guess: Answer
    nodes: list[str]
    histogram: Counter[str]

    def is_settled(self) -> bool:
        return all(count == len(self.nodes) for count in self.histogram.values())

    def split(self) -> list[list[str]]:
        """The guess only picks which nodes to probe together: a wrong one costs probes, not truth."""
        groups = defaultdict(list)
        for node in self.nodes:
            groups[self.guess[node]].append(node)
        return list(groups.values()) if len(groups) > 1 else [[node] for node in self.nodes]


class Oracle:
    def __init__(self, plane: ControlPlane) -> None:
        self.version = plane.version
        self.api = plane.api
        self.mirror = Mirror(plane.api)
        self.mirror.load([b.namespace(name) for name in NAMESPACES])
        self.prober = Prober(plane)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.prober.close()

    def ask(self, pods: list[dict]) -> list[tuple[dict, Answer]]:
        """Each pod as the API server stored it, with the sorted reasons of each node in the mirror."""
        self.prober.catch_up(storage=any(pod["spec"].get("volumes") for pod in pods))
        objects = self.mirror.objects.values()
        nodes = sorted(obj["metadata"]["name"] for obj in objects if obj["kind"] == "Node")
        results, questions = [], []
        for pod, outcome in zip(pods, self.prober.probe([*map(Probe, pods)], len(nodes)), strict=True):
            answer: Answer = dict.fromkeys(outcome.feasible, ())
            refused = [node for node in nodes if node not in answer]
            guess = reasons_among(objects, outcome.pod)
            questions.append(Question(pod, answer, guess, refused, outcome.histogram))
            results.append((outcome.pod, answer))
        while questions:
            questions = self._narrow(questions, nodes)
        return results

    def _narrow(self, questions: list[Question], all_nodes: list[str]) -> list[Question]:
        splits = []
        for question in questions:
            if question.is_settled():
                question.answer.update(dict.fromkeys(question.nodes, tuple(sorted(question.histogram))))
            else:
                assert len(question.nodes) > 1, f"the scheduler contradicted itself: {question}"
                splits.append((question, question.split()))
        # The last group of each split needs no probe: it has the reasons that are left over.
        probes = [Probe(q.pod, set(all_nodes) - set(group)) for q, groups in splits for group in groups[:-1]]
        outcomes = iter(self.prober.probe(probes, len(all_nodes)) if probes else [])
        narrower = []
        for question, groups in splits:
            histograms = [next(outcomes).histogram for _ in groups[:-1]]
            explained = sum(histograms, Counter())
            assert explained <= question.histogram, f"the scheduler contradicted itself: {question}"
            for group, histogram in zip(groups, [*histograms, question.histogram - explained], strict=True):
                assert histogram, f"{group} was refused for no reason: {question}"
                narrower.append(Question(question.pod, question.answer, question.guess, group, histogram))
        return narrower
