import asyncio
import contextlib
import json
import os
import signal

import pytest

from devkit import Eqclass, start_eqclass, start_extender, wait_for
from devkit import builders as b
from extender.cli.running import supervise
from extender.cli.scheduler_limits import limits_at_start
from extender.manifests.scheduler_file import HEADER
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


def test_the_schedulers_file_gives_names_and_lease_and_other_flags_win(eqclass, monkeypatch, tmp_path):
    given = []
    monkeypatch.setattr("extender.cli.running.until_signalled", lambda _: None)
    monkeypatch.setattr("extender.cli.running.serve_cluster", lambda _, *more, **__: given.append(more))
    path = tmp_path / "scheduler.yaml"
    path.write_text(eqclass("scheduler-config", "--mode=place", "--url=http://a", "--scheduler-name=b").out)

    def started(*flags):
        assert eqclass("serve", *ANY_PORTS, *flags).code == 0
        lease, setup = given.pop()
        settings = setup.settings
        return (
            lease,
            settings.scheduler_names,
            settings.batch,
            settings.preempt,
            list(limits_at_start(settings)),
        )

    assert started("--scheduler-config", path) == (("kube-system", "b"), ("b",), True, True, [])
    *flags, (limit,) = started(
        "--scheduler-config", path, "--lease=c/d", "--scheduler-name=e", "--no-batch", "--no-preempt"
    )
    assert flags == [("c", "d"), ("e",), False, False]
    assert "has no profile 'e'" in limit
    assert started("--scheduler-config", path, "--shadow")[:4] == (None, ("b",), False, False)
    (tmp_path / "config").write_text(
        "{apiVersion: eqclass.extender/v1, kind: Config, scoring: {strategy: MostAllocated}}"
    )
    (limit,) = started("--scheduler-config", path, "--config", tmp_path / "config")[-1]
    assert "scoring.weights do not apply to profile 'b'" in limit
    *flags, (limit,) = started("--preempt")
    assert flags == [None, ("default-scheduler",), True, True]
    assert "one at a time" in limit


def test_failing_open_is_refused_with_rules_at_start_and_on_a_reload(eqclass, snapshot, tmp_path):
    scheduler, config = tmp_path / "scheduler.yaml", tmp_path / "config.yaml"
    scheduler.write_text(eqclass("scheduler-config", "--mode=place", "--url=http://a", "--fail-open").out)
    header = "apiVersion: eqclass.extender/v1\nkind: Config\n"
    flags = ["--snapshot", *snapshot, "--scheduler-config", scheduler, "--config", config]
    for section in (
        "checks: [{name: a}]",
        "delegates: [{name: a, url: 'http://a'}]",
        "rules: [{name: a, cel: 'true'}]",
    ):
        config.write_text(header + section)
        outcome = eqclass("serve", *ANY_PORTS, *flags)
        assert outcome.code == 2
        assert f"line 3: {section.split(':')[0]}: cannot be enforced" in outcome.err

    config.write_text(header)
    with Eqclass(flags, tmp_path / "log").start() as process:
        config.write_text(header + section)
        os.kill(process.pid, signal.SIGHUP)
        wait_for(lambda: "keeping the running config" in process.log())
        assert "rules: cannot be enforced" in process.log()


def test_serve_says_once_what_it_does_not_reproduce(cluster, tmp_path):
    profile = {
        "plugins": {"score": {"enabled": [{"name": "Load"}]}, "filter": {"disabled": [{"name": "NodePorts"}]}}
    }
    other = {"urlPrefix": "http://other", "filterVerb": "filter", "managedResources": [{"name": "a/b"}]}
    (tmp_path / "mine").write_text(json.dumps(HEADER | {"profiles": [profile], "extenders": [other]}))
    process, _ = start_extender(cluster, "place", config_flags=["--from", tmp_path / "mine"])
    process.wait_ready()
    for line in (
        "the plugin 'Load' (score). Its pods are answered one at a time, and the scheduler chooses",
        "turns off NodePorts, so eqclass does not check",
        "'http://other' is asked about pods with a/b",
    ):
        assert process.log().count(line) == 1
