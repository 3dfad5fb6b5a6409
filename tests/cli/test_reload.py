"""Reloads, signals and exit, with the real command."""

import asyncio
import json
import os
import signal
from unittest.mock import AsyncMock

import pytest

from devkit import Eqclass, start_eqclass, wait_for
from devkit import builders as b
from extender.cli import reloading
from extender.cli.config_file import ConfigFile
from extender.server.metrics import Reloads
from tests.kube.fakes import background, eventually

HEADER = "apiVersion: eqclass.extender/v1\nkind: Config\n"
STUCK_PLUGIN = """
import threading
from extender.predicates.forms import NodePredicate

class Stuck(NodePredicate):
    @classmethod
    def fragment_of(cls, pod, cluster):
        return "any"

    def check(self, node):
        threading.Event().wait()
"""


def only(node):
    rules = [{"name": "steady", "cel": "node.name != ''"}, {"name": "pick", "cel": f"node.name == '{node}'"}]
    return f"{HEADER}rules: {json.dumps(rules)}\n"


def ask(process):
    return process.verb("filter", {"Pod": b.pod("p"), "NodeNames": ["n1", "n2"]})


def reloads(process):
    return [process.metric("eqclass_config_reloads_total", result=result) for result in ("ok", "error")]


def last_worked(process):
    return process.metric("eqclass_config_last_reload_successful")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.yaml"


@pytest.fixture
def serving(snapshot, path):
    with Eqclass(["--snapshot", *snapshot, "--config", path], path.with_name("log")) as process:
        yield process


def test_a_changed_rule_takes_effect_and_the_other_is_not_asked_again(serving, path):
    path.write_text(only("n1"))
    assert ask(serving.start())["NodeNames"] == ["n1"]
    assert serving.metric("eqclass_rule_nodes_total", rule="steady") == 2

    path.write_text(only("n2"))
    wait_for(lambda: reloads(serving) == [1, 0])
    assert ask(serving)["NodeNames"] == ["n2"]
    assert serving.metric("eqclass_rule_nodes_total", rule="steady") == 2

    # With the content unchanged, only the signal can cause this one.
    os.kill(serving.pid, signal.SIGHUP)
    wait_for(lambda: reloads(serving) == [2, 0])
    assert ask(serving)["NodeNames"] == ["n2"]
    assert serving.metric("eqclass_rule_nodes_total", rule="steady") == 2


def test_a_bad_or_missing_file_changes_nothing(serving, path):
    path.write_text(only("n1"))
    serving.start()
    path.write_text(only("n2'"))
    wait_for(lambda: reloads(serving) == [0, 1])
    assert f"{path}, line 3: rules[1].cel: pick: " in serving.log()
    path.unlink()
    wait_for(lambda: reloads(serving) == [0, 2])
    assert (ask(serving)["NodeNames"], last_worked(serving)) == (["n1"], 0)

    path.write_text(only("n1"))
    wait_for(lambda: reloads(serving) == [1, 2])
    assert last_worked(serving) == 1
    assert serving.log().count("keeping the running config") == 2


def test_a_config_map_is_swapped_by_symlink(serving, path, tmp_path):
    def publish(node):
        (tmp_path / node).mkdir()
        (tmp_path / node / path.name).write_text(only(node))
        (tmp_path / "..data_tmp").symlink_to(node)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("n1")
    path.symlink_to(f"..data/{path.name}")
    assert ask(serving.start())["NodeNames"] == ["n1"]
    publish("n2")
    wait_for(lambda: reloads(serving) == [1, 0])
    assert ask(serving)["NodeNames"] == ["n2"]


def test_a_reload_with_a_cluster(cluster, path):
    cluster.api.create_many([b.node("n1"), b.node("n2")])
    path.write_text(only("n1"))
    process = start_eqclass(cluster, ["--config", path])
    path.write_text(only("n2"))
    os.kill(process.pid, signal.SIGHUP)
    wait_for(lambda: reloads(process) == [1, 0])
    assert ask(process)["NodeNames"] == ["n2"]


async def test_content_is_tried_once_and_only_when_two_polls_agree(monkeypatch, path):
    polls = [HEADER, only("n1"), only("n1"), only("n1"), "bad", "bad", "bad", "bad"]
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0)
    monkeypatch.setattr(asyncio.get_running_loop(), "add_signal_handler", lambda *_: None)
    monkeypatch.setattr(ConfigFile, "read", lambda path: ConfigFile(path, polls.pop(0) if polls else "bad"))
    engine, totals = AsyncMock(), Reloads()
    async with background(reloading.Reloader(ConfigFile(path, only("n2")), engine, None, totals).run()):
        await eventually(lambda: not polls)
    assert totals == Reloads(ok=1, error=1, last_worked=False)
    assert len(engine.reconfigure.await_args.args[0].rules) == 2


def test_sighup_is_harmless_during_start_up_and_without_a_config(snapshot, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with Eqclass(["--snapshot", pipe], tmp_path / "log").start(wait=False) as process:
        # This returns when eqclass opens the other end, and holds it in its start-up.
        with pipe.open("w") as writer:
            os.kill(process.pid, signal.SIGHUP)
            writer.write(snapshot[0].read_text())
        process.wait_ready()
        os.kill(process.pid, signal.SIGHUP)
        assert ask(process)["NodeNames"] == ["n1", "n2"]
        assert process.stop() == 0


def test_a_plugin_that_never_returns_does_not_prevent_exit(serving, path, tmp_path, monkeypatch):
    (tmp_path / "stuck.py").write_text(STUCK_PLUGIN)
    (info := tmp_path / "stuck-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: stuck\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[eqclass.predicates]\nstuck = stuck:Stuck\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    path.write_text(HEADER + "plugins: [{name: stuck, timeout: 200ms}]")
    assert "stuck" in ask(serving.start())["Error"]
    assert serving.stop() == 0
    assert "not waiting for rule-stuck" in serving.log()
