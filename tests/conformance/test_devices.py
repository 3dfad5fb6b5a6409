"""Resources that no node advertises, through the real scheduler and a running eqclass."""

import json

import pytest

from devkit import ControlPlane, start_scheduler, wait_for
from devkit import builders as b
from devkit.stack import start_extender
from tests.reference.matching import dig
from tests.reference.random_profiles import profile

GATE = "--feature-gates=DRAExtendedResource=true"
GPU, DRIVER = "example.com/gpu", "gpu.example.com"
LICENCE, FPGA = "example.com/licence", "example.com/fpga"


@pytest.fixture(scope="module")
def gated_plane():
    with ControlPlane(api_server_flags=[GATE]) as plane:
        devices = [{"name": f"gpu-{index}"} for index in range(2)]
        pool = {"name": "with-devices", "generation": 1, "resourceSliceCount": 1}
        offer = {"driver": DRIVER, "nodeName": "with-devices", "pool": pool, "devices": devices}
        plane.api.create(
            b.resource("resource.k8s.io/v1", "DeviceClass", DRIVER, spec={"extendedResourceName": GPU})
        )
        plane.api.create(b.resource("resource.k8s.io/v1", "ResourceSlice", "gpus", spec=offer))
        yield plane


@pytest.fixture
def plane(gated_plane):
    gated_plane.api.reset(("Pod", "ResourceClaim", "Node"))
    # The plain node is the roomiest, so every score prefers it.
    nodes = [b.node("plain", cpu="64"), b.node("with-devices"), b.node("with-plugin", resources={GPU: 1})]
    gated_plane.api.create_many(nodes)
    yield gated_plane
    gated_plane.stop_components()


def start(plane, mode, config_flags=()):
    eqclass, config = start_extender(plane, mode, config_flags=config_flags)
    start_scheduler(plane, config, [GATE])
    eqclass.wait_ready()


def refusal(api, name):
    """The scheduler's message, once it has one."""
    conditions = wait_for(
        lambda: dig(api.get("Pod", name), "status", "conditions"), what=f"a verdict on {name}"
    )
    assert conditions[0]["status"] == "False"
    return conditions[0]["message"]


def test_gpus_from_a_device_class_are_used_in_assist_mode(plane):
    start(plane, "assist")

    plane.api.create(b.pod("p", requests={GPU: 2}))

    assert wait_for(plane.api.placements, what="the pod to be bound") == {"p": "with-devices"}


def test_place_mode_uses_every_gpu_and_no_more_and_ignores_what_the_scheduler_does(plane, tmp_path):
    managed = [{"name": LICENCE, "ignoredByScheduler": True}]
    own = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        # The extender's list replaces the plugin's.
        "profiles": [profile(NodeResourcesFit={"ignoredResources": [FPGA]})],
        # It has no verb, so it is never called.
        "extenders": [{"urlPrefix": "http://127.0.0.1:1", "managedResources": managed}],
    }
    (path := tmp_path / "own.json").write_text(json.dumps(own))
    start(plane, "place", ["--from", path])
    api = plane.api

    api.create_many(b.pod(f"gpu{index}", cpu="1", requests={GPU: 1}) for index in range(3))
    wait_for(lambda: len(api.placements()) == 3, what="the GPU pods to be bound")
    assert sorted(api.placements().values()) == ["with-devices", "with-devices", "with-plugin"]
    # Only the scheduler writes these claims, so eqclass did not go past it.
    assert len(api.list("ResourceClaim")) == 2

    api.create_many(
        b.pod(name.partition("/")[2], cpu="1", requests={name: 1}) for name in (GPU, FPGA, LICENCE)
    )
    assert "cannot allocate all claims" in refusal(api, "gpu")
    assert f"3 Insufficient {FPGA}" in refusal(api, "fpga")
    assert wait_for(lambda: api.placements().get("licence"), what="the licensed pod to be bound") == "plain"
