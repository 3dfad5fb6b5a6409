"""explain, capacity and classes diff, as people type them."""

import io
import json
import os
import subprocess
import sys

import pytest

from devkit import builders as b
from devkit import wait_for
from devkit.eqclass import EQCLASS
from extender.cli.progress import progress


@pytest.fixture
def manifest(tmp_path):
    def write(*objects):
        path = tmp_path / f"{objects[0]['metadata']['name']}.yaml"
        path.write_text("\n---\n".join(map(json.dumps, objects)))
        return path

    return write


@pytest.fixture
def ask(eqclass, snapshot):
    """Of two nodes with 8 CPUs each, and the pending pod `waiting`."""
    return lambda *arguments: eqclass(*arguments, "--snapshot", *snapshot)


def test_a_server_and_a_snapshot_answer_alike(eqclass, ask, served, manifest):
    big = manifest(b.deployment("big", 1, cpu=9))
    for command in (
        ["explain", "-f", big],
        ["explain", "-A"],
        ["capacity", "-f", big],
        ["classes", "diff", "waiting", big],
    ):
        for output in ("text", "json"):
            assert eqclass(*command, "-o", output, "--admin", served.admin_url) == ask(*command, "-o", output)


def test_for_one_pod_the_json_is_the_routes_answer(ask, served, manifest):
    pod = b.pod("p", cpu=3)
    assert json.loads(ask("capacity", "-f", manifest(pod), "-o", "json").out)["replicas"] == 4
    answer = json.loads(ask("explain", "-f", manifest(pod), "-o", "json").out)
    assert answer.keys() == served.admin("/v1/explain", {"pod": pod}).keys()
    assert (answer["feasibleNodes"], answer["reasons"]) == (2, [])


def test_explain_prints_reasons_cures_and_nearest_misses(ask, manifest, monkeypatch):
    text = manifest(b.deployment("big", 1, cpu="8300m"), b.deployment("small", 1)).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    outcome = ask("explain", "-f", "-", "--per-node")
    assert outcome.code == 0
    for line in [
        "It is larger than any node: it needs 8300m cpu, and the largest has 8 cpu.",
        "    2  NodeResourcesFit  Insufficient cpu  n1, n2",
        "  lower the cpu request from 8300m to 8 (2 nodes)",
        "  n1 lacks 300m cpu",
        "n2    fits",
    ]:
        assert line in outcome.out.splitlines()


def test_namespaces(ask):
    for arguments in (
        ["waiting"],
        ["pod/waiting"],
        ["default/waiting", "-n", "other"],
        [],
        ["-n", "default"],
    ):
        assert "It fits on 2 of 2 nodes." in ask("explain", *arguments).out
    assert ask("explain", "-n", "other").out.startswith("No pod is pending in the namespace other.")
    assert "no pod 'other/waiting'" in ask("explain", "waiting", "-n", "other").err


def test_names_stay_text(ask, manifest):
    assert r"[/red]\x1b[2J" in ask("explain").out
    printed = ask("explain", "-f", manifest(b.pod("p", node_selector={"k": "\x1b[2J\nforged"}))).out
    assert r"drop k=\x1b[2J\nforged" in printed
    assert "\x1b" not in printed


def test_capacity_exits_with_3_if_fewer_fit_than_are_wanted(ask, manifest):
    web = ["capacity", "-f", manifest(b.deployment("web", 5, cpu=4))]
    short = ask(*web)
    assert (short.code, short.err) == (3, "eqclass: Deployment/web: room for 4 of 5\n")
    assert "Insufficient cpu" in short.out
    assert ask(*web, "--replicas", 4).code == 0
    assert ask(*web, "--add-node", "n1").code == 0
    assert ask(*web, "--replicas", 3, "--remove-node", "n2").code == 3
    assert ask(*web, "--replicas", 3, "--remove-node-selector", f"{b.HOSTNAME}=n2").code == 3
    assert "n1+2" in ask(*web, "--add-node", "n1=2", "--per-node").out


def test_several_shapes_share_the_room(ask, manifest):
    both = ["capacity", "-f", manifest(b.deployment("web", 2, cpu=4), b.deployment("db", 3, cpu=4))]
    outcome = ask(*both, "-o", "json")
    assert (outcome.code, [each["replicas"] for each in json.loads(outcome.out)["shapes"]]) == (3, [2, 2])
    fitting = ask(*both, "--replicas", "Deployment/web=1")
    assert fitting.code == 0
    assert "depends on the order" in ask(*both).out
    assert "depends on the order" not in fitting.out


def test_rules_come_from_the_config(ask, tmp_path):
    rule = {"name": "first", "cel": "node.name == 'n1'", "reason": "node(s) were not first"}
    config = tmp_path / "config"
    config.write_text(json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", "rules": [rule]}))
    assert "node(s) were not first (first)" in ask("explain", "waiting", "--config", config).out


def test_classes_of_running_pods(eqclass, tmp_path):
    owner = b.resource("apps/v1", "StatefulSet", "db")
    pods = [b.pod(f"db-{n}", cpu=n, node="n", owner=owner) for n in (1, 2)]
    (tmp_path / "cluster").write_text(json.dumps({"kind": "List", "items": [b.node("n"), *pods]}))
    source = ["--snapshot", tmp_path / "cluster"]
    assert "Try --running" in eqclass("classes", *source).out
    assert eqclass("classes", "--running", *source).out.split()[-3:] == [
        "StatefulSet/default/db",
        "2",
        "requests.cpu",
    ]
    assert eqclass("classes", "--running", *source, "diff", "db-1", "db-2").out.split()[-3:] == [
        "requests.cpu",
        "1",
        "2",
    ]
    assert eqclass("classes", "diff", "db-1", "db-1", "--running", *source).out.startswith("Both are of")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "p", "-f", "x"], "not both"),
        (["explain", "p", "-A"], "--all-namespaces cannot"),
        (["explain", "--per-node"], "needs a pod"),
        (["explain", "-n", ""], "--namespace is empty"),
        (["explain", "--admin", "127.0.0.1:1"], "--admin cannot be combined with --snapshot"),
        (["explain", "--context", ""], "--context is empty"),
        (["capacity"], "-f"),
        (["capacity", "-f", "FILE", "--replicas", "many"], "whole number"),
        (["capacity", "-f", "FILE", "--replicas", "wbe=1"], "there are only: Deployment/web"),
        (["capacity", "-f", "FILE", "--add-node", "ghost=2"], "unknown node 'ghost'"),
        (["capacity", "-f", "FILE", "--remove-node-selector", " "], "is empty"),
        (["classes", "diff", "waiting", "missing.yaml"], "missing.yaml"),
    ],
)
def test_a_mistake_is_named(ask, manifest, arguments, message):
    path = manifest(b.deployment("web", 1))
    outcome = ask(*(path if each == "FILE" else each for each in arguments))
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_flags_that_a_server_would_ignore_are_refused(eqclass, served):
    for flags in (["explain", "--config", "rules.yaml"], ["classes", "--running"]):
        outcome = eqclass(*flags, "--admin", served.admin_url)
        assert outcome.code == 2
        assert "a server" in outcome.err


def test_only_long_work_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("extender.cli.progress.QUIET_SECONDS", 3600)
    with progress("Reading"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("extender.cli.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("extender.cli.progress._LOG_SECONDS", 0.01)
    with progress("Reading") as update:
        update("Pod", 1500)
        wait_for(lambda: "Reading: 1,500 Pod objects" in capsys.readouterr().err, 30, "progress", 0.01)


def test_shell_completion():
    typed = {"_EQCLASS_COMPLETE": "complete_bash", "COMP_WORDS": "eqclass capacity --add", "COMP_CWORD": "2"}
    assert (
        subprocess.run([EQCLASS], env=os.environ | typed, capture_output=True, text=True).stdout
        == "--add-node\n"
    )
