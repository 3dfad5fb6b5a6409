"""The measuring tools themselves: the oracle, the reference and the shrinker."""

from collections import defaultdict

import pytest
import yaml

from devkit import builders as b
from tests.conformance import oracle as oracle_module
from tests.conformance.history import Asked, Reference, mismatches
from tests.conformance.shrink import describe_mismatch
from tests.reference import Change, filters


def test_reference_agrees_with_the_scheduler(histories, oracle):
    for history in histories:
        wrong = mismatches(history, Reference())
        assert not wrong, describe_mismatch(history, wrong[0], Reference, oracle)


def test_oracle_finds_each_nodes_reasons_without_a_good_guess(oracle, monkeypatch):
    monkeypatch.setattr(oracle_module, "reasons_among", lambda *_: defaultdict(tuple))
    oracle.mirror.load(
        [
            b.node("n0"),
            b.node("n1", cpu="1"),
            b.node("n2", cpu="1", memory="1Gi"),
            b.node("n3", unschedulable=True),
            b.node("n4", memory="1Gi"),
            b.node("n5"),
        ]
    )
    named = [b.node_term(fields=[b.expression("metadata.name", "In", f"n{index}")]) for index in range(5)]

    [(_, answer)] = oracle.ask([b.pod("big", cpu="2", memory="2Gi", node_affinity=named)])

    assert answer == {
        "n0": (),
        "n1": ("Insufficient cpu",),
        "n2": ("Insufficient cpu", "Insufficient memory"),
        "n3": ("node(s) were unschedulable",),
        "n4": ("Insufficient memory",),
        "n5": (filters.NOT_NAMED,),
    }


def test_a_missed_event_shrinks_to_the_steps_that_show_it(histories, oracle):
    class KeepsRemovedPods(Reference):
        def remove(self, obj):
            if obj["kind"] != "Pod":
                super().remove(obj)

    history, wrong = next(
        (each, found) for each in histories if (found := mismatches(each, KeepsRemovedPods()))
    )

    steps, answers = yaml.safe_load_all(describe_mismatch(history, wrong[0], KeepsRemovedPods, oracle))

    assert len(steps) <= 7
    assert [action for step in steps for action in step].count("remove") == 1
    assert answers["under test"] != answers["reference"]


def test_a_wrong_reference_is_shrunk_on_the_scheduler(oracle, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setattr(filters, "node_unschedulable", lambda *_: ())
    nodes = oracle.mirror.load([b.node("n0"), b.node("n1", unschedulable=True, zone="z0")])
    history = [*(Change("put", node) for node in nodes), Asked(*oracle.ask([b.pod("any", cpu="1")])[0])]

    (put, ask), answers = yaml.safe_load_all(describe_mismatch(history, 2, Reference, oracle))

    assert put["put"]["spec"] == {"unschedulable": True}
    assert "resources" not in ask["ask"]["spec"]["containers"][0]
    assert answers[f"kube-scheduler v{oracle.version}"] == {"n1": ["node(s) were unschedulable"]}
