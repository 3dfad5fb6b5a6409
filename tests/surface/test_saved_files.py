"""Files that users keep go on loading, and mean the same. `eqclass snapshot` 0.1.0 wrote snapshot.json."""

import json
import shutil
from pathlib import Path

import yaml

from devkit import Eqclass, run_eqclass
from tests.certificates import Certificates
from tests.examples.test_plugin import SOURCE
from tests.surface.inventory import config_keys

DATA = Path(__file__).with_name("data")


def keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (place := f"{path}.{key}".lstrip("."))
            yield from keys(item, place)


def ask(*arguments):
    return json.loads(run_eqclass(*arguments, "-o", "json", "--snapshot", DATA / "snapshot.json"))


def test_the_config_uses_every_key():
    used = set(keys(yaml.safe_load((DATA / "config.yaml").read_text())))
    assert {path for path, _ in config_keys()} - used == set()


def test_the_config_loads_with_its_plugin_and_certificates(tmp_path, monkeypatch):
    Certificates(tmp_path)
    shutil.copytree(SOURCE / "eqclass_example", tmp_path / "eqclass_example")
    (package := tmp_path / "example-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: example\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[eqclass.predicates]\nquiet-node = eqclass_example.quiet:QuietNode\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert "is valid" in run_eqclass("config", "check", DATA / "config.yaml")


def test_the_snapshot_gives_the_same_answers():
    answers = {each["pods"][0]: each["explanation"] for each in ask("explain", "-A")["classes"]}
    assert {pod: (each["verdict"], each["feasibleNodes"]) for pod, each in answers.items()} == {
        "default/apart": ("fits", 1),
        "default/odd-0": ("fits", 6),
        "default/stateful": ("fits", 2),
        "default/web-0": ("fragmented", 0),
        "default/web-2": ("too-large", 0),
        "ml/train-0": ("too-large", 0),
    }


def test_it_is_served_with_its_opt_out(tmp_path):
    items = json.loads((DATA / "snapshot.json").read_text())["items"]
    pods = {each["metadata"]["name"]: each for each in items if each["kind"] == "Pod"}
    with Eqclass(["--snapshot", DATA / "snapshot.json"], tmp_path / "log").start() as server:
        opted_out = [
            name for name, pod in pods.items() if server.admin("/v1/classify", {"pod": pod})["optedOut"]
        ]
    assert opted_out == ["odd-0"]


def test_its_limit_range_still_gives_a_default(tmp_path):
    (tmp_path / "pod.yaml").write_text("kind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c}]}")
    assert ask("capacity", "-f", tmp_path / "pod.yaml")["replicas"] == 15
