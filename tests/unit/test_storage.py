"""Volumes in classes, in plans and in questions. tests/conformance holds the filters to the scheduler."""

import random
from collections import Counter, defaultdict

import pytest

from devkit import builders as b
from extender.model.errors import BadInput
from extender.model.server_info import ServerInfo
from extender.predicates.volume_coverage import storage_doubts, storage_holds, volumes_need_scheduler
from extender.predicates.volume_limits import NodeVolumeLimits
from extender.solver.demands import likenesses
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View
from tests.driver import World, decode
from tests.reference.random_storage import BOUND, STORAGE, StorageGenerator, csi_node
from tests.reference.random_volumes import NO_PROVISIONER

(TOO_MANY,) = NodeVolumeLimits.messages


def disk(name, mode="ReadWriteOnce"):
    claim = b.persistent_volume_claim(name, volume=name)
    claim["spec"]["accessModes"] = [mode]
    return [b.persistent_volume(name, claim=name), claim]


def limited(*counts):
    names = [f"n{index}" for index in range(len(counts))]
    limits = (csi_node(name, {b.CSI_DRIVER: count}) for name, count in zip(names, counts, strict=True))
    return [*(b.node(name, zone="a") for name in names), *limits]


def attachment(volume, node):
    spec = {"attacher": b.CSI_DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume}}
    return b.resource(STORAGE, "VolumeAttachment", volume, spec=spec)


def claim_each(storage_class=None, size="1Gi"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    template = {"spec": b.present(storageClassName=storage_class, **spec)}
    return [{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}]


def local_volume(name, node, size="1Gi"):
    volume = b.persistent_volume(name, storage_class="local")
    terms = [b.node_term(b.expression(b.HOSTNAME, "In", node))]
    volume["spec"] |= {
        "capacity": {"storage": size},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    return volume


def plan_for(world, manifests, **options):
    view, groups = View(world.engine.cache), defaultdict(list)
    pods = [decode(each) for each in manifests]
    for pod, likeness in zip(pods, likenesses(view, pods), strict=True):
        groups[likeness].append(pod)
    return solve(view, [Demand(each[0], len(each), members=each) for each in groups.values()], **options)


def assignments(plan):
    members = {demand: iter(demand.members) for demand in plan.missing}
    for step in plan.steps:
        for node, number in zip(step.nodes, step.numbers.tolist(), strict=True):
            yield from ((next(members[step.demand]), node) for _ in range(number))


def count(world, pod, *given):
    """How many copies fit, by node."""
    view, placed = View(world.engine.cache), Counter()
    view.foresee_bindings([decode(each) for each in given])
    for step in solve(view, [Demand(decode(pod), 10_000)], scored=False).steps:
        for node, number in zip(step.nodes, step.numbers.tolist(), strict=True):
            placed[node] += number
    return placed


@pytest.mark.parametrize("mode", ["ReadWriteOnce", "ReadWriteOncePod"])
@pytest.mark.parametrize("scored", [True, False])
def test_replicas_with_a_claim_each_are_one_class_and_fill_the_limits_in_few_rounds(mode, scored):
    world = World(*limited(*[2, 4] * 10), *(each for index in range(70) for each in disk(f"d{index}", mode)))
    pods = [b.pod(f"db-{index}", claims=[f"d{index}"]) for index in range(70)]

    plan = plan_for(world, pods, scored=scored)

    assert len(plan.missing) == len({world.class_id(each) for each in pods}) == 1
    assert Counter(node for _, node in assignments(plan)) == {f"n{i}": 4 if i % 2 else 2 for i in range(20)}
    assert len(plan.steps) <= 4


def test_pods_that_share_a_volume_attach_it_once_and_only_one_gets_an_exclusive_one():
    world = World(*limited(1, 1), *disk("shared"), *disk("alone", "ReadWriteOncePod"))
    pods = [b.pod(f"{claim}-{index}", claims=[claim]) for claim in ("alone", "shared") for index in range(5)]

    placed = Counter((pod.metadata.name[:-2], node) for pod, node in assignments(plan_for(world, pods)))

    assert sorted((claim, number) for (claim, _), number in placed.items()) == [("alone", 1), ("shared", 5)]
    assert len({node for _, node in placed}) == 2


@pytest.mark.parametrize("seed", range(25))
def test_each_pod_of_a_plan_fits_in_its_turn_and_none_is_left_that_would(seed):
    generator, dice = StorageGenerator(seed), random.Random(seed)
    world = World(*(each for each in generator.objects if each["kind"] != "Pod" or dice.random() < 0.2))
    claims = [dice.sample(BOUND, dice.choice([1, 1, 2])) for _ in range(dice.choice([6, 30]))]
    pods = {
        f"p{i}": b.pod(f"p{i}", claims=each, tolerations=[b.toleration()]) for i, each in enumerate(claims)
    }

    for pod, node in assignments(plan_for(world, pods.values(), scored=bool(seed % 2), ties=dice)):
        manifest = pods.pop(pod.metadata.name)
        assert world.reasons(manifest, fresh=True)[node] == ()
        world.put(manifest | {"spec": manifest["spec"] | {"nodeName": node}})
    assert all(all(world.reasons(each).values()) for each in pods.values())


@pytest.mark.parametrize("seed", range(6))
def test_what_is_kept_equals_what_a_new_engine_finds_in_any_order(seed):
    generator, dice = StorageGenerator(seed), random.Random(seed)
    world, pods = World(*generator.objects), [generator.pod() for _ in range(12)]
    version, classes = None, None
    for _ in range(40):
        action, obj = generator.change()
        getattr(world, action)(obj)
        before, classes = classes, [world.class_id(each) for each in pods]
        assert classes == before or world.engine.cache.class_version != version
        version = world.engine.cache.class_version
        new = World(*dice.sample(generator.objects, len(generator.objects)))
        assert [world.reasons(each) for each in pods] == [new.reasons(each) for each in pods]


async def test_placing_a_pod_and_claims_that_nobody_names_leave_the_classes_alone():
    world = World(*limited(5), *disk("a", "ReadWriteOncePod"), *disk("b"))
    pods = [b.pod(name, claims=[name]) for name in "ab"]
    world.put(*pods)
    classes, version = [world.class_id(each) for each in pods], world.engine.cache.class_version

    assert (await world.place(pods[0])).nodes == ["n0"]
    world.put(*disk("other"), attachment("a", "n0"))

    assert world.engine.cache.class_version == version
    assert [world.class_id(each) for each in pods] == classes


async def test_a_pod_refused_for_an_attachment_is_woken_when_that_goes():
    world = World(*limited(1), *disk("old"), *disk("data"), attachment("old", "n0"))
    world.put(pod := b.pod("db", claims=["data"]))
    assert (await world.place(pod)).nodes == []
    assert await world.advance(1) == []

    world.remove(attachment("old", "n0"))

    assert [write[1] for write in await world.advance(1) + await world.advance(5)][:1] == ["db"]


def test_limits_that_are_out_of_touch_refuse_nothing_and_keep_the_pod_from_a_batch():
    world, pod = World(*limited(0), *disk("data")), b.pod("db", claims=["data"])
    cluster = world.engine.cluster
    assert (world.reasons(pod), volumes_need_scheduler(decode(pod), cluster)) == ({"n0": (TOO_MANY,)}, False)

    world.engine.put(ServerInfo(listed=("CSINode", "CSIDriver")))

    assert (world.reasons(pod), volumes_need_scheduler(decode(pod), cluster)) == ({"n0": ()}, True)
    assert "could not be read" in " ".join(storage_doubts(decode(pod), cluster))


def spoiled(change):
    volume, claim = disk("data")
    objects = [volume, claim]
    change(volume, claim, objects)
    return objects


@pytest.mark.parametrize(
    ("change", "hold"),
    [
        (lambda volume, claim, objects: objects.remove(claim), "The claim data does not exist."),
        (lambda volume, *rest: rest[1].remove(volume), "The volume data of the claim data does not exist."),
        (lambda _, claim, __: claim["metadata"].pop("annotations"), "The claim data is not bound yet."),
        (
            lambda _, claim, __: claim["metadata"].update(deletionTimestamp="now"),
            "The claim data is being deleted.",
        ),
        (lambda volume, *_: volume["spec"].update(csi=None, cinder={"volumeID": "a"}), None),
        (
            lambda _, __, objects: objects.append(
                b.resource(STORAGE, "CSIDriver", b.CSI_DRIVER, spec={"preventPodSchedulingIfMissing": True})
            ),
            None,
        ),
    ],
)
def test_a_claim_that_is_not_bound_live_and_understood_leaves_the_pod_to_the_scheduler(change, hold):
    cluster, pod = World(*spoiled(change)).engine.cluster, decode(b.pod("db", claims=["data"]))
    assert volumes_need_scheduler(pod, cluster)
    assert list(storage_holds(pod, cluster)) == ([hold] if hold else [])
    assert hold or any(storage_doubts(pod, cluster))


@pytest.mark.parametrize(
    ("source", "needed"),
    [
        ({"ephemeral": {}}, True),
        ({"iscsi": {"iqn": "a"}}, True),
        ({"emptyDir": {}}, False),
        ({"csi": {}}, False),
    ],
)
def test_inline_disks_and_ephemeral_volumes_are_left_to_the_scheduler(source, needed):
    cluster = World(*disk("db-data")).engine.cluster
    assert (
        volumes_need_scheduler(decode(b.pod("db", volumes=[{"name": "data", **source}])), cluster) == needed
    )


def test_each_replica_takes_a_free_volume_that_is_large_enough():
    sizes = {
        "a": ("n0", "1Gi"),
        "b": ("n0", "2Gi"),
        "c": ("n0", "3Gi"),
        "d": ("n1", "2Gi"),
        "e": ("n2", "1Gi"),
    }
    local = b.storage_class("local", provisioner=NO_PROVISIONER)
    world = World(*limited(9, 9, 9), local, *(local_volume(name, *each) for name, each in sizes.items()))
    pod = b.pod("db", volumes=claim_each("local", "2Gi"))

    assert count(world, pod) == {"n0": 2, "n1": 1}
    assert count(world, pod, local_volume("brought", "n2", "5Gi")) == {"n0": 2, "n1": 1, "n2": 1}
    assert count(world, b.pod("db", volumes=claim_each("absent"))) == {}
    assert len(world.engine.cluster.storage.volumes) == 5


def test_replicas_follow_the_volume_that_their_shared_claim_gets():
    local = b.storage_class("local", provisioner=NO_PROVISIONER)
    world = World(*limited(9, 9), local, local_volume("a", "n0"), local_volume("b", "n1"))
    claim = b.persistent_volume_claim("data", storage_class="local")
    assert list(count(world, b.pod("web", claims=["data"]), claim).values()) == [110]
    claim["spec"]["accessModes"] = ["ReadWriteOncePod"]
    fast = b.storage_class("fast")
    claim["spec"]["storageClassName"] = "fast"
    assert list(count(world, b.pod("web", claims=["data"]), claim, fast).values()) == [1]


@pytest.mark.parametrize(
    ("topologies", "total"),
    [
        ([{b.HOSTNAME: "n0"}, {b.HOSTNAME: "n1"}], 6),
        ([{b.ZONE: "a"}], 3),
        ([{b.ZONE: "a"}, {b.HOSTNAME: "n1"}], 6),
    ],
)
def test_new_volumes_of_the_default_class_use_up_the_storage_that_the_driver_reports(topologies, total):
    default = b.storage_class("fast")
    default["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    room = {"storageClassName": "fast", "capacity": "7Gi"}
    world = World(
        *limited(9, 9),
        default,
        b.resource(STORAGE, "CSIDriver", b.CSI_DRIVER, spec={"storageCapacity": True}),
        *(
            b.resource(
                STORAGE, "CSIStorageCapacity", str(index), "default", nodeTopology=b.selector(each), **room
            )
            for index, each in enumerate(topologies)
        ),
    )
    assert count(world, b.pod("db", volumes=claim_each(size="2Gi"))).total() == total
    assert count(world, b.pod("db", volumes=claim_each(size="8Gi"))).total() == 0


def test_new_volumes_count_against_the_limits_of_real_and_imagined_nodes():
    world = World(*limited(2, 3), b.storage_class("fast"), *disk("old"), attachment("old", "n1"))
    pod = b.pod("db", volumes=claim_each("fast"))
    assert count(world, pod) == {"n0": 2, "n1": 2}

    view = View(world.engine.cache)
    view.foresee_bindings()
    view.add_node(decode(b.node("copy")), like="n1")
    plan = solve(view, [demand := Demand(decode(pod), 100)], scored=False)
    assert plan.placed(demand) == 7


def test_copies_with_an_inline_disk_take_a_node_each():
    assert count(World(*limited(9, 9)), b.pod("db", volumes=[{"name": "d", "iscsi": {"iqn": "a"}}])) == {
        "n0": 1,
        "n1": 1,
    }


def test_a_bad_size_is_refused_before_anything_changes():
    with pytest.raises(BadInput, match="'lots' is not a quantity"):
        decode(local_volume("a", "n0", "lots"))
