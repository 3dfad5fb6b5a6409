"""Volumes in explain and capacity. tests/conformance holds the filters themselves to the scheduler."""

import pytest

from devkit import builders as b
from extender.insight.explain import explain_pending
from extender.model.server_info import ServerInfo
from tests.driver import World
from tests.insight.test_capacity import count, zoned
from tests.insight.test_drains import for_pending, replicas
from tests.insight.test_explain import why
from tests.reference.random_storage import STORAGE
from tests.reference.random_volumes import NO_PROVISIONER
from tests.unit.test_storage import claim_each, disk, limited, local_volume

LOCAL = b.storage_class("local", provisioner=NO_PROVISIONER)


def claim(name, storage_class, size="1Gi"):
    made = b.persistent_volume_claim(name, storage_class=storage_class)
    made["spec"]["resources"]["requests"]["storage"] = size
    return made


def reported(size, **topology):
    """The class `fast`, whose driver reports so much free storage."""
    room = {"storageClassName": "fast", "capacity": size, "nodeTopology": b.selector(topology)}
    return [
        b.storage_class("fast"),
        b.resource(STORAGE, "CSIDriver", b.CSI_DRIVER, spec={"storageCapacity": True}),
        b.resource(STORAGE, "CSIStorageCapacity", "room", "default", **room),
    ]


@pytest.mark.parametrize(
    ("objects", "reason", "detail"),
    [
        (
            [LOCAL, claim("data", "local")],
            "didn't find available persistent volumes",
            "reaches no free volume",
        ),
        (
            [*reported("512Mi"), claim("data", "fast")],
            "did not have enough free storage",
            "no storage left for 1Gi",
        ),
    ],
)
async def test_a_claim_that_can_get_no_volume_blocks_the_pod(objects, reason, detail):
    world, pod = World(*limited(9, 9), *objects), b.pod("db", claims=["data"])
    answer = await why(world, pod)
    assert (answer.verdict, answer.feasible_nodes) == ("blocked", 0)
    assert reason in answer.summary
    assert detail in answer.nearest_misses[0].blockers[0].detail
    assert (await count(world, pod)).replicas == 0


async def test_a_claim_that_can_get_one_surely_fits():
    world = World(*limited(9, 9), LOCAL, local_volume("a", "n1"), claim("data", "local"))
    answer = await why(world, b.pod("db", claims=["data"]))
    assert (answer.verdict, answer.feasible_nodes, answer.not_evaluated) == ("fits", 1, [])


async def test_storage_that_could_not_be_read_makes_the_answer_unsure():
    world, pod = World(*limited(9), b.storage_class("fast")), b.pod("db", volumes=claim_each("fast"))
    world.engine.put(ServerInfo(version=(1, 34), listed=()))
    assert (await why(world, pod)).verdict == "unsure"
    assert (await count(world, (pod, 1))).unsure


async def test_the_pod_with_the_claim_that_fails_speaks_for_its_class():
    world = World(*limited(9), *reported("5Gi"), claim("small", "fast"), claim("large", "fast", "9Gi"))
    world.put(b.pod("a", claims=["small"]), b.pod("b", claims=["large"]))
    (found,) = (await explain_pending(world.engine)).classes
    assert (found.explanation.pod, found.explanation.verdict) == ("default/b", "blocked")
    assert [each.left_over for each in (await for_pending(world)).shapes] == [[], ["default/b"]]


async def test_pending_pods_use_up_the_free_storage_and_none_counts_without_its_claim():
    world = World(*limited(9, 9), *reported("3Gi"), *(claim(f"d{n}", "fast") for n in range(5)))
    world.put(*(b.pod(f"db{n}", claims=[f"d{n}"]) for n in range(6)))
    alike, without = (await for_pending(world)).shapes
    assert (alike.wanted, alike.replicas, alike.reasons[0].predicate) == (5, 3, "VolumeBinding")
    assert (without.replicas, without.summary) == (0, "The claim d5 does not exist.")


async def test_pods_with_a_claim_each_move_as_one_shape_within_the_attach_limits():
    world = World(*limited(9, 2, 1), *(each for n in range(5) for each in disk(f"d{n}", "ReadWriteOncePod")))
    world.put(*(b.pod(f"db{n}", claims=[f"d{n}"], node="n0") for n in range(5)))
    (moved,) = (await count(world, remove=["n0"])).displaced
    assert (moved.replicas, [each.predicate for each in moved.reasons]) == (3, ["NodeVolumeLimits"])
    answer = await count(world, remove=["n0"], add=[("n2", None)])
    assert (answer.added_nodes, answer.fits) == (2, True)


async def test_an_ephemeral_volume_does_not_tie_a_pods_successor_to_the_zone():
    world, (pod,) = zoned(1, 1), replicas("job", ["a0"], volumes=claim_each("fast"))
    own = b.persistent_volume_claim("job-0-data", volume="v", storage_class="fast")
    own["metadata"]["ownerReferences"] = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "name": "job-0",
            "uid": pod["metadata"]["uid"],
            "controller": True,
        }
    ]
    world.put(b.storage_class("fast"), b.persistent_volume("v", zone="a", claim="job-0-data"), own, pod)
    assert [each.node for each in (await count(world, remove=["a0"])).moves] == ["b0"]
    assert len(world.engine.cluster.storage.claims) == 1


async def test_a_copy_does_not_reach_the_local_volumes_of_its_original():
    volume, own = b.persistent_volume("v", claim="data"), "example.com/node"
    terms = [b.node_term(b.expression(own, "In", "n0"))]
    volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    world = World(b.node("n0", labels={own: "n0"}), volume, b.persistent_volume_claim("data", volume="v"))
    world.put(b.pod("db", claims=["data"], node="n0"))
    answer = await count(world, remove=["n0"], add=[("n0", None)])
    assert not answer.fits
    assert "PersistentVolume's node affinity" in answer.notes[0]
