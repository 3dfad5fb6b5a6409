from devkit import builders as b
from tests.driver import World

EPHEMERAL = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]


def zones(*objects):
    return World(b.node("n1", zone="a"), b.node("n2", zone="b"), *objects)


def disk(claim, zone):
    volume = b.persistent_volume(f"pv-{claim}", zone=zone, claim=claim)
    return volume, b.persistent_volume_claim(claim, volume=f"pv-{claim}")


async def test_zonal_disks_make_one_class_per_zone():
    """kubernetes/kubernetes#56265"""
    world = zones(*disk("data-0", "a"), *disk("data-1", "b"), *disk("data-2", "a"))
    answers = [(await world.filter(b.pod(f"db-{i}", claims=[f"data-{i}"]))).nodes for i in range(3)]
    assert (answers, world.stats.classes) == ([["n1"], ["n2"], ["n1"]], 2)


async def test_fresh_claims_make_one_class_within_the_allowed_topologies():
    claims = [b.persistent_volume_claim(f"data-{i}", storage_class="fast") for i in range(2)]
    world = zones(b.storage_class("fast", zones=["b"]), *claims)
    answers = [(await world.filter(b.pod(f"db-{i}", claims=[f"data-{i}"]))).nodes for i in range(2)]
    assert (answers, world.stats.classes) == ([["n2"], ["n2"]], 1)


async def test_a_free_volume_may_lie_outside_the_allowed_topologies():
    claim = b.persistent_volume_claim("data", storage_class="fast")
    world = zones(b.storage_class("fast", zones=["b"]), claim, b.persistent_volume("v", storage_class="fast"))
    assert (await world.filter(b.pod("db", claims=["data"]))).nodes == ["n1", "n2"]


async def test_an_ephemeral_volume_resolves_through_the_claim_named_after_the_pod():
    world = zones(*disk("one-scratch", "a"), *disk("two-scratch", "b"))
    answers = [(await world.filter(b.pod(name, volumes=EPHEMERAL))).nodes for name in ("one", "two")]
    assert answers == [["n1"], ["n2"]]


async def test_a_claim_that_we_have_not_seen_refuses_nothing():
    assert (await zones().filter(b.pod("db", claims=["data"]))).nodes == ["n1", "n2"]
