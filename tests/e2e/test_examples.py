"""The files under examples/ do what they say."""

from pathlib import Path

from extender.model.config import DEFAULT_CONFIG
from tests.driver import read_config

EXAMPLE_CONFIG = Path(__file__).parents[2] / "examples" / "config.yaml"


def test_the_example_config_shows_the_defaults():
    assert read_config(EXAMPLE_CONFIG) == DEFAULT_CONFIG


def test_its_commented_setting_loads_too(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(EXAMPLE_CONFIG.read_text().replace("# steerMargin", "steerMargin"))

    assert read_config(path).scoring.steer_margin == 100
