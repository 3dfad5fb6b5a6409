"""classes, invalidate, demo and what all commands share."""

import json
import re
import subprocess
import sys

import pytest

from devkit import builders as b
from devkit import free_port


@pytest.fixture
def admin(served):
    served.http.request("POST", f"{served.url}/filter", json={"Pod": b.pod("p", cpu=1), "NodeNames": ["n1"]})
    return ["--admin", served.admin_url]


def test_version(eqclass):
    assert re.fullmatch(r"eqclass \d+\.\d+\.\d+\n", eqclass("--version").out)


def test_start_up_imports_nothing_heavy():
    script = "import sys, extender.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "aiohttp", "grpc", "kubernetes_asyncio", "rich", "yaml"} & set(loaded.split())


def test_classes_prints_whole_ids_and_names_as_plain_text(eqclass, admin):
    (listed,) = json.loads(eqclass("classes", *admin, "-o", "json").out)["classes"]
    assert "default/waiting" in listed["pendingPods"]

    table = eqclass("classes", *admin).out
    assert listed["classId"] in table
    assert re.search(r"BATCHED +WHY NOT .*\n.* 0  - ", table)
    assert r"Fleet/default/[/red]\x1b[2J" in table
    assert "\x1b" not in table


def test_invalidate(eqclass, admin):
    selection = ["--node", "n1", "n2", "--predicate", "NodeResourcesFit", "-l", b.HOSTNAME]
    assert eqclass("invalidate", *selection, *admin).out.startswith("Invalidated results of 1 class;")
    assert set(json.loads(eqclass("invalidate", "--all", *admin, "-o", "json").out)) == {
        "invalidated",
        "generation",
        "unknownNodes",
    }
    printed = eqclass("invalidate", "--node", "n1", "gone", "\x1b[2J", *admin).out
    assert printed.endswith(". Unknown nodes: gone, \\x1b[2J.\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "give either --all"),
        (["--all", "--node", "n1"], "give either --all"),
        (["--predicate", "NodePorts", "-l", ""], "--node-selector is empty"),
        (["--node", "[/b]"], "[/b]"),
    ],
)
def test_a_mistaken_invalidation_changes_nothing(eqclass, served, admin, flags, message):
    before = served.admin("/v1/stats")["generation"]
    outcome = eqclass("invalidate", *flags, *admin)
    assert outcome.code == 2
    assert message in outcome.err
    assert served.admin("/v1/stats")["generation"] == before


def test_the_wrong_address_is_explained(eqclass, served):
    for address, message in [
        (f"127.0.0.1:{free_port()}", "cannot reach"),
        (served.url, "is not the admin port"),
        (served.grpc_address, "the admin port"),
    ]:
        outcome = eqclass("classes", "--admin", address)
        assert outcome.code == 1
        assert message in outcome.err


def test_demo_places_what_fits(eqclass):
    outcome = eqclass("demo", "--nodes", 120, "--pods", 1300)
    assert outcome.code == 0
    assert re.search(r"zone spread +650 +650 ", outcome.out)
    assert re.search(r"host anti-affinity +130 +120 +120 ", outcome.out)
    assert re.search(r"Hit rate: +99\.\d%", outcome.out)
    calls, batched = re.search(r"Calls: +(\d+), during which batches bound 1,(\d+)", outcome.out).groups()
    # Each call is for a pod that no batch bound.
    assert int(calls) + 1000 + int(batched) == 1300
    assert int(calls) < 50
    assert "pods/s" in outcome.out
