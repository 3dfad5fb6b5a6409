"""`kubectl eqclass`, through the real kubectl."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from devkit import tool


@pytest.fixture
def kubectl(tmp_path):
    contexts = [{"name": name, "context": {"cluster": "none"}} for name in ("prod", "staging")]
    (tmp_path / "config").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "contexts": contexts}))
    path = os.pathsep.join(map(str, (tool("kubectl").parent, Path(sys.executable).parent, os.defpath)))
    env = {"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "config")}
    return lambda *words: subprocess.run(["kubectl", *words], env=env, capture_output=True, text=True)


def test_help_names_the_plugin(kubectl):
    assert kubectl("eqclass", "--help").stdout.startswith("Usage: kubectl eqclass [OPTIONS]")
    assert "Usage: kubectl eqclass snapshot" in kubectl("eqclass", "snapshot", "--wrong").stderr


def test_flags_and_the_exit_code_pass_through(kubectl):
    outcome = kubectl("eqclass", "snapshot", "--context", "test")
    assert outcome.returncode == 2
    assert "no context is named 'test'; there are: prod, staging" in outcome.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["snap"], ["snapshot", ":4"]),
        (["config", ""], ["check", "schema", ":4"]),
        (["config", "check", ""], [":0"]),
        (["demo", ""], [":4"]),
        (["snapshot", "--kube"], ["--kubeconfig", ":4"]),
        (["snapshot", "--kubeconfig", ""], [":0"]),
        (["snapshot", "--context", "st"], ["staging", ":4"]),
        (["scheduler-config", "--mode", ""], ["assist", "place", ":4"]),
        (["scheduler-config", "--mode=p"], ["place", ":4"]),
    ],
    ids=" ".join,
)
def test_kubectl_completes_the_arguments(kubectl, words, expected):
    outcome = kubectl("__complete", "eqclass", *words)
    assert "Traceback" not in outcome.stderr
    assert [line.partition("\t")[0] for line in outcome.stdout.splitlines()] == expected
