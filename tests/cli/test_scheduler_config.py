import json
import subprocess

import pytest
import yaml

from devkit import tool

URL = "http://127.0.0.1:8888"


@pytest.fixture
def config(eqclass):
    return lambda mode, *flags: yaml.safe_load(
        eqclass("scheduler-config", "--mode", mode, "--url", URL, *flags).out
    )


@pytest.fixture
def as_loaded(eqclass, control_plane):
    """The configuration as the real kube-scheduler reports it, once it has built its profiles from it."""

    def load(mode, *flags):
        given, loaded = control_plane.new_file("given.yaml"), control_plane.new_file("loaded.yaml")
        flags = ["--mode", mode, "--url", URL, "--kubeconfig", control_plane.kubeconfig, *flags]
        given.write_text(eqclass("scheduler-config", *flags).out)
        command = [
            tool("kube-scheduler"),
            f"--config={given}",
            f"--write-config-to={loaded}",
            "--secure-port=0",
        ]
        subprocess.run(command, check=True, timeout=60)
        return yaml.safe_load(loaded.read_text())

    return load


def test_the_real_scheduler_accepts_place_mode(as_loaded):
    loaded = as_loaded("place", "--bind", "--scheduler-name", "second", "-o", "json")
    (extender,), (profile,) = loaded["extenders"], loaded["profiles"]

    assert (extender["filterVerb"], extender["preemptVerb"], extender["bindVerb"]) == (
        "place",
        "preempt",
        "bind",
    )
    assert profile["schedulerName"] == loaded["leaderElection"]["resourceName"] == "second"
    assert loaded["percentageOfNodesToScore"] == 1
    enabled = {plugin["name"] for plugin in profile["plugins"]["multiPoint"]["enabled"]}
    assert {"NodeResourcesFit", "DefaultPreemption"} <= enabled
    assert not {"PodTopologySpread", "InterPodAffinity"} & enabled


def test_the_real_scheduler_accepts_assist_mode(as_loaded):
    loaded = as_loaded("assist")
    # Without nodeCacheCapable the scheduler rebuilds nodes from our answer, and scores them all as empty.
    expected = {
        "filterVerb": "filter",
        "preemptVerb": "preempt",
        "nodeCacheCapable": True,
        "httpTimeout": "10s",
    }
    assert loaded["extenders"] == [{"urlPrefix": URL, **expected}]
    assert (loaded["percentageOfNodesToScore"], loaded["clientConnection"]["qps"]) == (0, 5000)
    assert "disabled" not in json.dumps(loaded["profiles"])


@pytest.mark.parametrize(
    ("window", "nodes", "percentage"), [(100, 200, 1), (500, 5000, 10), (150, 1100, 14), (900, 300, 100)]
)
def test_a_window_becomes_a_percentage_that_covers_it(config, window, nodes, percentage):
    assert config("assist", "--window", window, "--nodes", nodes)["percentageOfNodesToScore"] == percentage


@pytest.mark.parametrize(
    "flags",
    [
        ["--url", "127.0.0.1:8888"],
        ["--url", "http://127.0.0.1:port"],
        ["--url", "http://127.0.0.1/?a"],
        ["--window", "99"],
        ["--scheduler-name", "My Scheduler"],
        ["--mode", "both"],
    ],
)
def test_a_bad_flag_prints_no_config(eqclass, flags):
    outcome = eqclass("scheduler-config", "--mode", "place", "--url", URL, *flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert flags[0] in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--url", URL, "--tls-ca", "ca.crt"], "starts with https://"),
        (["--url", "https://127.0.0.1:8888", "--tls-cert", "tls.crt"], "go together"),
        (["--url", URL, "--scheduler-name", "kube-scheduler"], "default scheduler's Lease"),
    ],
)
def test_flags_that_would_stall_the_scheduler_are_refused(eqclass, flags, message):
    outcome = eqclass("scheduler-config", "--mode", "place", *flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
