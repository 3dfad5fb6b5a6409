"""The harness and the builders do what every other real-cluster test relies on."""

import os
import signal
import subprocess
import sys

import pytest

from devkit import builders as b
from devkit import free_port, start_controller_manager, start_scheduler, wait_for
from devkit.chart import role_kubeconfig
from devkit.tools import TOOLS_DIR

HOLD_A_CHILD = """
import pathlib, signal, sys, time
# A background job inherits it as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
from devkit import Process
child = Process(["sleep", "600"], pathlib.Path(sys.argv[1]), url="").start(wait=False)
print(child.pid, flush=True)
time.sleep(600)
"""


def test_built_workloads_are_placed_by_the_stock_scheduler_and_reset_removes_them(cluster):
    api = cluster.api
    api.create(b.namespace("team"))
    api.create_many(b.node(f"n{index}", zone=f"z{index}") for index in range(3))
    api.create(b.storage_class("zonal", zones=["z1"]))
    api.create(b.persistent_volume("disk", zone="z1", claim="data"))
    api.create(b.persistent_volume_claim("data", volume="disk"))
    start_controller_manager(cluster)
    scheduler = start_scheduler(cluster)
    api.create_many(
        [
            b.deployment("web", 3, spread=[b.spread({"app": "web"})]),
            b.stateful_set("db", 3, anti_affinity=[b.pod_term({"app": "db"})]),
            b.indexed_job("batch", 3, namespace="team"),
            b.realistic_pod("with-disk", claims=["data"], priority=10),
        ]
    )

    wait_for(lambda: scheduler.attempts("scheduled") == 10)
    assert api.placements()["with-disk"] == "n1"
    assert sorted(api.placements("app=db").values()) == ["n0", "n1", "n2"]

    cluster.reset()
    assert not scheduler.running
    assert api.list("Pod") + api.list("Node") + api.list("Namespace", fields="metadata.name=team") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_children_end_with_their_parent(ending, tmp_path):
    command = [sys.executable, "-c", HOLD_A_CHILD, tmp_path / "log"]
    with subprocess.Popen(command, cwd=TOOLS_DIR.parent, stdout=subprocess.PIPE) as parent:
        child_pid = int(parent.stdout.readline())
        parent.send_signal(ending)
    with pytest.raises(ProcessLookupError):
        os.kill(child_pid, 0)


def test_a_port_given_here_is_not_given_to_another_process():
    ask = f"from devkit.process import claim_port; print(claim_port({free_port()}))"
    assert subprocess.check_output([sys.executable, "-c", ask], cwd=TOOLS_DIR.parent, text=True) == "False\n"


def test_a_request_beyond_the_charts_role_is_refused_and_reported(control_plane):
    kubeconfig = role_kubeconfig(control_plane)
    control_plane.audit()
    with pytest.raises(subprocess.CalledProcessError):
        control_plane.kubectl("--kubeconfig", str(kubeconfig), "get", "--raw", "/api/v1/secrets")
    (message,) = wait_for(control_plane.forbidden)
    assert 'cannot list resource "secrets"' in message
