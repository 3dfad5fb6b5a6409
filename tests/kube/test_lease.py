import pytest

from devkit import builders as b
from extender.kube import lease
from extender.kube.lease import LeaseFollower
from tests.kube.fakes import answer, background, eventually, failure


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setenv("HOSTNAME", "here")
    monkeypatch.setattr(lease, "POLL_SECONDS", 0.01)


async def test_leading_follows_the_holder(cluster, client):
    changes = []
    follower = LeaseFollower(client, "default", "followed", changes.append)

    async def polled():
        count = client.requests.total()
        await eventually(lambda: client.requests.total() > count + 2)
        return changes[-1]

    async def hand_to(holder):
        cluster.api.patch("Lease", "followed", {"spec": {"holderIdentity": holder}})
        return await polled()

    async with background(follower.run()):
        assert not await polled()
        cluster.api.create(b.resource("coordination.k8s.io/v1", "Lease", "followed", "default", spec={}))
        assert not await hand_to("here-too_1")

        follower.note_call()
        assert changes[-1]
        assert await polled()

        # Our scheduler's last call, just before it lost the Lease, says nothing of the next holder.
        follower.note_call()
        assert not await hand_to("elsewhere_1")

        assert await hand_to("here_1")
        assert not await hand_to("elsewhere_2")

        # A call that had stalled since our scheduler's term must not make two writers for good.
        follower.note_call()
        assert not await polled()
    cluster.api.delete("Lease", "followed")


async def test_a_lease_that_cannot_be_read_is_not_trusted_for_long(
    scripted, scripted_client, monkeypatch, caplog
):
    monkeypatch.setattr(lease, "TRUST_SECONDS", 0.05)
    scripted.path = "/"
    scripted.script(answer({"spec": {"holderIdentity": "here_1"}}), *[failure(403)] * 1000)
    changes = []
    async with background(LeaseFollower(scripted_client, "default", "l", changes.append).run()):
        await eventually(lambda: changes == [False, True, False] and len(scripted.requests) > 3)
    assert caplog.text.count("cannot read Lease default/l") == 1
