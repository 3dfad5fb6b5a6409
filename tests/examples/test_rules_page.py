"""The CEL rule and the plugin in docs/rules.md work as shown."""

import re
from pathlib import Path

import yaml

from devkit import builders as b
from tests.driver import World
from tests.unit.test_rules import config

PAGE = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()


def block(containing):
    return next(each for each in re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL) if containing in each)


async def test_the_cel_rule():
    key = "example.com/scratch"
    nodes = [b.node("big", labels={key: "1Ti"}), b.node("small", labels={key: "1Gi"}), b.node("bare")]
    world = World(*nodes, config=config(**yaml.safe_load(block("cel:"))))
    result = await world.filter(b.pod("p", annotations={key: "2Gi"}))
    reason = "node(s) had too little scratch space (scratch-space)"
    assert result.unresolvable == {"small": reason, "bare": reason}
    assert len((await world.filter(b.pod("plain"))).nodes) == 3


def test_the_plugin_and_its_test():
    names = {"__name__": "page"}
    exec(block("class SameTier") + block("check_plugin("), names)
    assert list(names["refusals"]["web"]) == ["n1"]
