"""Pods with claims: never a refusal that the scheduler would not make, and exact where we can know."""

import pytest

from devkit import builders as b
from extender.cluster.storage import Storage
from extender.predicates.volumes import VolumeBinding, VolumeZone
from tests.conformance.history import Asked
from tests.conformance.volumes import compare
from tests.driver import World
from tests.reference import Change
from tests.reference.random_volumes import ephemeral_claims

ELSEWHERE, UNBINDABLE, NO_STORAGE = VolumeBinding.messages
(OTHER_ZONE,) = VolumeZone.messages
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"


def test_engine_agrees_with_the_scheduler(volume_histories):
    comparisons = [each for history in volume_histories for each in compare(history, World())]

    for each in comparisons:
        assert not each.wrong_nodes, each.describe()
    known = [each.asked for each in comparisons if each.known]
    assert {ELSEWHERE, UNBINDABLE, OTHER_ZONE} <= {r for _, a in known for why in a.values() for r in why}
    assert any(ephemeral_claims(asked.pod) for asked in known)
    assert len(known) < len(comparisons)


def test_zone_labels_in_each_form(oracle):
    nodes = [b.node("n0", zone="z0"), b.node("n1", zone="z1", labels={BETA_ZONE: "z2"}), b.node("n2")]
    expected = {
        (b.ZONE, "z1"): {"n0"},
        (b.ZONE, "z0__z1"): set(),
        (b.ZONE, "z2"): {"n0", "n1"},
        (BETA_ZONE, "z0__z1"): {"n1"},
        (BETA_ZONE, "z2"): {"n0"},
        (b.ZONE, "z8____z9"): set(),
    }
    objects, pods = list(nodes), []
    for index, (key, value) in enumerate(expected):
        name = f"disk{index}"
        objects += [
            b.persistent_volume(name, labels={key: value}),
            b.persistent_volume_claim(name, volume=name),
        ]
        pods.append(b.pod(name, claims=[name]))
    world = World(*oracle.mirror.load(objects))

    for (pod, answer), refused in zip(oracle.ask(pods), expected.values(), strict=True):
        assert {node for node, why in answer.items() if why == (OTHER_ZONE,)} == refused
        assert world.reasons(pod) == answer


def test_a_free_volume_outside_the_allowed_topologies_is_left_to_the_scheduler(
    oracle, monkeypatch: pytest.MonkeyPatch
):
    stored = oracle.mirror.load(
        [
            *(b.node(f"n{index}", zone=f"z{index}") for index in range(3)),
            b.storage_class("zonal", zones=["z0"]),
            b.persistent_volume("free", zone="z1", storage_class="zonal")
            | {"status": {"phase": "Available"}},
            b.persistent_volume_claim("data", storage_class="zonal"),
        ]
    )
    asked = Asked(*oracle.ask([b.pod("db", claims=["data"])])[0])
    history = [*(Change("put", obj) for obj in stored), asked]

    [correct] = compare(history, World())
    monkeypatch.setattr(Storage, "may_bind_existing_volume", lambda *_: False)
    [too_strict] = compare(history, World())

    assert asked.answer == {"n0": (), "n1": (), "n2": (UNBINDABLE,)}
    assert correct.ours == {"n0": (), "n1": (), "n2": ()}
    assert (correct.wrong_nodes, too_strict.wrong_nodes) == ([], ["n1"])
