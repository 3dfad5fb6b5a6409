import json
import sys
from dataclasses import dataclass

import pytest

from devkit import Eqclass
from devkit import builders as b
from extender.cli.main import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def eqclass(monkeypatch, capsys):
    """Runs the command in this process. An exception that would be a traceback fails the test."""
    # It would otherwise take over the test run's logging and signals.
    monkeypatch.setattr("extender.cli.serve.start_logging", lambda *_: None)
    monkeypatch.setattr("extender.cli.serve._survive_sighup", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["eqclass", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """Two files. The pending pod's owner has a name that a terminal or rich would act on."""
    directory = tmp_path_factory.mktemp("snapshot")
    owner = b.resource("example.com/v1", "Fleet", "[/red]\x1b[2J")
    contents = {"nodes": [b.node("n1"), b.node("n2")], "pods": [b.pod("waiting", cpu=1, owner=owner)]}
    for name, items in contents.items():
        (directory / name).write_text(json.dumps({"kind": "List", "items": items}))
    return [directory / name for name in contents]


@pytest.fixture(scope="module")
def served(snapshot):
    with Eqclass(["--snapshot", *snapshot], snapshot[0].with_name("log")).start() as process:
        yield process
