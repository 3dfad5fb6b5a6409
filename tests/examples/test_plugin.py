"""The example package, installed by pip and found through its entry points."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from devkit import builders as b
from extender.model.errors import BadField
from extender.rules.plugin import load_plugin
from extender.testing import check_plugin
from tests.driver import World
from tests.unit.test_rules import config

SOURCE = Path(__file__).parents[2] / "examples" / "plugin"
SENSITIVE = {"example.com/latency-sensitive": "true"}


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugin")
    source, target = shutil.copytree(SOURCE, directory / "source"), directory / "target"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source], check=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(target)
        yield


def node(name, kernel="6.1.0-generic"):
    return b.node(name, labels={"example.com/kernel": kernel})


async def test_its_config_file_puts_all_three_forms_to_work():
    async def planned(_):
        return web.json_response({"due": 2, "good": 100})

    app = web.Application()
    app.router.add_get("/planned", planned)
    plugins = yaml.safe_load((SOURCE / "config.yaml").read_text())["plugins"]
    objects = [*map(node, ["good", "busy", "due"]), node("old", "5.15"), b.pod("load", node="busy", cpu="4")]
    wants = {"example.com/min-kernel": "6.1", "example.com/runs-for-hours": "8"}
    async with Server(app, host="127.0.0.1") as calendar:
        plugins[2]["settings"]["url"] = str(calendar.make_url("/planned"))
        world = World(*objects, config=config(plugins=plugins))
        result = await world.filter(b.pod("p", cpu="1", labels=SENSITIVE, annotations=wants))
    assert result.nodes == ["good"]
    assert result.unresolvable == {
        "old": "node(s) had too old a kernel (min-kernel)",
        "busy": "node(s) were too busy (quiet-node)",
        "due": "node(s) were due for maintenance (maintenance)",
    }
    assert len((await world.filter(b.pod("plain"))).nodes) == 4


def test_its_cached_answers_are_right():
    load = b.pod("load", node="n1", cpu="6")
    refusals = check_plugin(
        load_plugin("quiet-node"),
        nodes=[node("n1"), node("n2")],
        pods=[b.pod("p", cpu="1", labels=SENSITIVE)],
        changes=[load, {"type": "DELETED", "object": load}, b.node("n2", cpu="1")],
        settings={"maxCpuPercent": 75},
    )
    assert refusals == {"p": {"n2": "node(s) were too busy"}}


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ({"name": "quiet"}, "no package has the entry point 'quiet'.*installed: .*quiet-node"),
        ({"name": "quiet-node", "settings": {"maxCpuPercent": 0}}, "refuses its settings: .*from 1 to 100"),
        ({"name": "min-kernel", "settings": {"a": 1}}, "refuses its settings: it takes none"),
        ({"name": "maintenance"}, "refuses its settings: it needs"),
    ],
)
def test_a_bad_entry_is_a_load_error(plugin, message):
    with pytest.raises(BadField, match=rf"plugins\[0\].*{message}"):
        World(config=config(plugins=[plugin]))
