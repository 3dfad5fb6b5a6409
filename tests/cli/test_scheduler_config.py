import json
import subprocess

import pytest
import yaml

from devkit import tool
from extender.manifests.scheduler_file import HEADER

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
    loaded = as_loaded("place", "--scheduler-name", "second", "-o", "json")
    (extender,), (profile,) = loaded["extenders"], loaded["profiles"]

    assert (extender["filterVerb"], extender["preemptVerb"], extender["bindVerb"]) == (
        "place",
        "preempt",
        "bind",
    )
    assert profile["schedulerName"] == loaded["leaderElection"]["resourceName"] == "second"
    assert loaded["percentageOfNodesToScore"] == 0
    assert "disabled" not in json.dumps(profile)


def test_no_bind_and_all_filters(config):
    printed = config("place", "--no-bind", "--all-filters")
    assert "bindVerb" not in printed["extenders"][0]
    assert printed["percentageOfNodesToScore"] == 1
    assert {"name": "NodeResourcesFit"} in printed["profiles"][0]["plugins"]["multiPoint"]["disabled"]


def test_failing_open_takes_two_ignorable_entries(as_loaded):
    entries = as_loaded("place", "--fail-open")["extenders"]
    assert [(each["urlPrefix"], each["filterVerb"], each["ignorable"]) for each in entries] == [
        (URL, "place", True),
        (URL, "batch", True),
    ]


def test_from_keeps_the_rest_of_a_config_and_replaces_eqclass(config, as_loaded, tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    other = {"urlPrefix": "http://127.0.0.1:9000", "filterVerb": "filter", "httpTimeout": "1s"}
    mine = HEADER | {
        "parallelism": 8,
        "clientConnection": {"qps": 300, "burst": 400},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "a"}, {"schedulerName": "b", "pluginConfig": [packing]}],
        "extenders": [{"urlPrefix": "http://earlier", "filterVerb": "place", "bindVerb": "bind"}, other],
    }
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(mine))

    added = config("place", "--from", path)
    assert added == mine | {"extenders": [other, *config("place")["extenders"]]}
    path.write_text(yaml.safe_dump(added))
    assert config("place", "--from", path) == added
    assert len(as_loaded("place", "--from", path)["profiles"]) == 2
    path.write_text(yaml.safe_dump(HEADER))
    assert config("place", "--from", path) == config("place")


@pytest.mark.parametrize(
    ("mine", "flags", "message"),
    [
        ({"extenders": [{"urlPrefix": "http://other", "bindVerb": "bind"}]}, [], "add --no-bind"),
        ({"profiles": [{"plugins": {"bind": {"enabled": [{"name": "Own"}]}}}]}, [], "add --no-bind"),
        ({"profiles": [{"plugins": {"score": {}}}]}, ["--all-filters"], "would overwrite"),
        ({}, ["--scheduler-name", "a"], "cannot be combined"),
        ({"profile": []}, [], "line 3: profile: unknown key; did you mean profiles?"),
    ],
)
def test_from_overrules_nothing(eqclass, tmp_path, mine, flags, message):
    (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(HEADER | mine, sort_keys=False))
    outcome = eqclass("scheduler-config", "--mode", "place", "--url", URL, "--from", path, *flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_real_scheduler_accepts_assist_mode(as_loaded):
    loaded = as_loaded("assist")
    # Without nodeCacheCapable the scheduler rebuilds nodes from our answer, and scores them all as empty.
    expected = {
        "filterVerb": "filter",
        "preemptVerb": "preempt",
        "bindVerb": "bind",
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
        ["--fail-open", "--all-filters"],
        ["--fail-open", "--mode", "assist"],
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
