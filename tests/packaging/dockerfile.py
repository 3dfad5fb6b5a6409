"""Follows the Dockerfile without a container engine.

Each stage gets a directory for its root, and this Python stands in for the base image's.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class Stage:
    root: Path
    workdir: Path
    env: dict[str, str]
    user: str = "0"
    entry_point: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)

    def rooted(self, text: str) -> str:
        return re.sub(r"(?<![^\s=])/", f"{self.root}/", text)


def instructions() -> list[tuple[str, str]]:
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [tuple(line.split(maxsplit=1)) for line in lines if line and not line.startswith("#")]


def build(directory: Path) -> tuple[Stage, Stage]:
    """The build stage and the image. Only what the image copies from the first is left of its installs."""
    stages: list[Stage] = []
    root = directory / "root"
    for word, rest in instructions():
        stage = stages[-1] if stages else None
        match word:
            case "ARG":
                pass
            case "FROM":
                # Scripts name their interpreter by its path, so every stage has its turn at the same one.
                if stage:
                    moved = root.rename(directory / f"stage-{len(stages)}")
                    stage.root, stage.workdir = moved, moved / stage.workdir.relative_to(root)
                root.mkdir()
                stages.append(Stage(root, root, {"PATH": os.defpath}))
            case "WORKDIR":
                stage.workdir = Path(stage.rooted(rest))
                stage.workdir.mkdir(parents=True)
            case "COPY" if rest == ". .":
                _copy_context(stage.workdir)
            case "COPY" if rest.startswith("--from=build "):
                _, source, target = rest.split()
                shutil.copytree(stages[0].rooted(source), stage.rooted(target), True, copy_function=os.link)
            case "RUN":
                env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
                subprocess.run(stage.rooted(rest), shell=True, cwd=stage.workdir, env=env, check=True)
            case "ENV":
                name, _, value = stage.rooted(rest).partition("=")
                stage.env[name] = value.replace("$PATH", stage.env["PATH"])
            case "USER":
                stage.user = rest
            case "ENTRYPOINT":
                stage.entry_point = json.loads(rest)
            case "CMD":
                stage.arguments = json.loads(rest)
            case _:
                raise NotImplementedError(f"{word} {rest}")
    return stages[0], stages[-1]


def _copy_context(target: Path) -> None:
    everything, *patterns = (ROOT / ".dockerignore").read_text().split()
    assert everything == "*"
    ignore = shutil.ignore_patterns(*(each.removeprefix("**/") for each in patterns if each[0] != "!"))
    for name in (each[1:] for each in patterns if each[0] == "!"):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, target / name)
