import asyncio
import contextlib
import os
import signal

import pytest

from devkit import Eqclass, start_eqclass, wait_for
from devkit import builders as b
from extender.cli.running import supervise
from extender.model.address import Address, Addresses
from extender.model.errors import Failure
from tests.kube.fakes import PLUGIN, exec_user, real_cluster, write_kubeconfig

ANY_PORTS = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]


def test_snapshot_files_are_served_together(served):
    stats = served.admin("/v1/stats")
    assert (stats["nodes"], stats["pendingPods"]) == (2, 1)


def test_an_exec_plugin_is_run_again_while_serving(cluster, tmp_path):
    """It forks a process that has gRPC's threads in it."""
    token = tmp_path / "token"
    token.write_text("expired")
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", real_cluster(cluster), exec_user(PLUGIN, token))
    process = start_eqclass(cluster, kubeconfig=kubeconfig, wait=False)
    wait_for(lambda: "Unauthorized" in process.log())
    assert not process.ready()

    token.write_text(cluster.token)
    process.wait_ready(20)
    assert process.stop() == 0
    assert all(line[:4].isdigit() for line in process.log().splitlines()), process.log()


def test_ctrl_c_is_a_clean_exit(snapshot, tmp_path):
    with Eqclass(
        [f"--snapshot={snapshot[0]}", "--snapshot", snapshot[1]], tmp_path / "log"
    ).start() as process:
        assert process.admin("/v1/stats")["pendingPods"] == 1
        os.kill(process.pid, signal.SIGINT)
        wait_for(lambda: not process.running)
        assert process.stop() == 0
    assert "Traceback" not in process.log()


def test_a_relist_frees_what_went_away_unseen(cluster):
    """While eqclass is frozen its watches expire, the pod that fills n1 goes, and n2 is registered anew."""
    api = cluster.api
    api.create_many([b.node("n1", cpu=1), b.node("n2", unschedulable=True), b.pod("a", cpu=1, node="n1")])
    process = start_eqclass(cluster, ["--lease", "kube-system/kube-scheduler", "--scheduler-name", "a", "b"])

    def passing():
        request = {"Pod": b.pod("b", cpu=1), "NodeNames": ["n1", "n2"]}
        return process.http.request("POST", f"{process.url}/filter", json=request).json().get("NodeNames")

    assert passing() == []
    os.kill(process.pid, signal.SIGSTOP)
    cluster.api_server.kill()
    cluster.api_server.start()
    api.delete("Pod", "a")
    api.delete("Node", "n2")
    api.create(b.node("n2"))
    # A fresh API server has no history, so these changes can only be learned from a list.
    cluster.restart_api_server()
    os.kill(process.pid, signal.SIGCONT)

    wait_for(lambda: passing() == ["n1", "n2"])
    assert "out of sync" in process.log()
    assert process.metric("eqclass_api_requests_total", method="GET", code="200") >= 12
    assert process.stop() == 0
    assert "Traceback" not in process.log()


@pytest.mark.parametrize("flag", ["--listen", "--admin", "--grpc"])
def test_a_port_that_another_eqclass_has_is_an_error(eqclass, snapshot, served, flag):
    outcome = eqclass("serve", "--snapshot", *snapshot, *ANY_PORTS, flag, served.grpc_address)
    assert outcome.code == 2
    assert (
        outcome.err == f"eqclass: cannot listen on {served.grpc_address} ({flag}): Address already in use\n"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--snapshot", "a", "--kubeconfig", "b"], "cannot be combined with --kubeconfig"),
        (["--snapshot", "\x1b[2J[/b]"], r"\x1b[2J[/b]: No such file"),
        (["--kubeconfig", "absent"], "absent: no such file"),
        (["--kubeconfig", "absent", "--lease", "kube-scheduler"], "is not NAMESPACE/NAME"),
        (["--snapshot", "a", "--audit", "nan"], "between 0 and 1"),
        (["--snapshot", "a", "--listen", "8888"], "is not HOST:PORT"),
        (["--snapshot", "a", "--grpc", "127.0.0.1:70000"], "is not HOST:PORT"),
    ],
)
def test_a_bad_flag_is_explained(eqclass, flags, message):
    outcome = eqclass("serve", *flags)
    assert outcome.code == 2
    assert message in outcome.err


def test_addresses():
    assert Address.parse("[::1]:80") == ("::1", 80)
    assert str(Address.parse("[::1]:80")) == "[::1]:80"
    assert Address.parse(":80") == ("0.0.0.0", 80)


async def test_a_background_task_that_dies_stops_the_rest(caplog):
    stopped = asyncio.Event()

    async def dies():
        raise RuntimeError("a bug")

    async def lives():
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    with pytest.raises(Failure):
        await supervise(contextlib.nullcontext(Addresses("a", "b", "c")), [lives, dies])
    assert stopped.is_set()
    assert "RuntimeError: a bug" in caplog.text
