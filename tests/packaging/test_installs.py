"""The wheel, as the Dockerfile builds and installs it, and an install from a git URL."""

import json
import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest

from devkit import Process, free_port
from devkit import builders as b
from tests.packaging.dockerfile import ROOT, build

IMPORT_EVERYTHING = """
import importlib, pkgutil, extender
for module in pkgutil.walk_packages(extender.__path__, "extender."):
    importlib.import_module(module.name)
print(extender.__file__)
"""


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return build(tmp_path_factory.mktemp("image"))


@pytest.fixture(scope="module")
def image(stages):
    return stages[1]


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """An empty working directory, which is also the home and the place for temporary files."""
    (directory := tmp_path / "outside").mkdir()
    monkeypatch.chdir(directory)
    return directory


def launcher(path, outside):
    """Starts a command with nothing of our environment."""
    return ["env", "-i", f"PATH={path}", f"HOME={outside}", f"TMPDIR={outside}"]


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def check_demo_and_serve(eqclass, serve, tmp_path):
    assert "Invalidated:" in output(*eqclass, "demo", "--nodes", "30", "--pods", "40")

    (snapshot := tmp_path / "nodes.json").write_text(json.dumps([b.node("small", cpu=1), b.node("large")]))
    listen, admin, grpc = (f"127.0.0.1:{free_port()}" for _ in range(3))
    flags = ["--snapshot", snapshot, "--listen", listen, "--admin", admin, "--grpc", grpc]
    server = Process([*eqclass, *serve, *flags], tmp_path / "log", f"http://{listen}")
    try:
        server.start()
        call = {"Pod": b.pod("p", cpu=2), "NodeNames": ["small", "large"]}
        assert server.http.request("POST", f"{server.url}/filter", json=call).json()["NodeNames"] == ["large"]
        assert server.stop() == 0
    finally:
        server.kill()


def test_the_image_runs_and_writes_nothing(image, outside, tmp_path):
    def last_changes():
        return {path: path.lstat().st_mtime_ns for path in (outside, image.root, *image.root.rglob("*"))}

    before = last_changes()
    eqclass = [*launcher(image.env["PATH"], outside), *image.entry_point]
    check_demo_and_serve(eqclass, image.arguments, tmp_path)
    assert last_changes() == before
    assert all(int(number) > 0 for number in image.user.split(":"))
    assert all(path.lstat().st_mode & 0o004 for path in image.root.rglob("*.py*"))


def test_the_declared_dependencies_suffice_for_every_module(image, outside):
    imported = output(*launcher(image.env["PATH"], outside), "python", "-c", IMPORT_EVERYTHING)
    assert Path(imported.strip()).is_relative_to(image.root)


def test_the_image_has_locked_runtime_dependencies_only(image):
    locked = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text()))
    found = distributions(path=[str(path) for path in image.root.rglob("site-packages")])
    installed = {re.sub(r"[_.]", "-", each.name.lower()): each.version for each in found}
    del installed["eqclass-extender"]
    assert installed.items() <= locked.items()
    assert "aiohttp" in installed
    assert not installed.keys() & {"pytest", "mypy", "grpcio-tools", "uv", "hatchling"}


def test_the_wheel_ships_every_file_with_the_types_protos_and_licence(stages):
    (wheel,) = stages[0].workdir.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    source = [path for path in (stages[0].workdir / "extender").rglob("*") if path.is_file()]
    expected = {str(path.relative_to(stages[0].workdir)) for path in source}
    expected |= {f"extender/{path.relative_to(ROOT)}" for path in (ROOT / "protos").rglob("*.proto")}
    assert {name for name in shipped if ".dist-info/" not in name} == expected
    assert {"extender/py.typed", "extender/server/v1/eqclass_pb2.pyi"} <= shipped
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in shipped)


def test_an_install_from_a_git_url_runs(outside, tmp_path):
    # A repository of its own, so that what is tested is the working tree and not its last commit.
    repository, environment = tmp_path / "eqclass.git", tmp_path / "environment"
    git = ["env", "-i", f"PATH={os.environ['PATH']}", "git", f"--git-dir={repository}"]
    output(*git, "init", "--quiet", "--bare")
    git += [f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    output(*git, "add", "--all")
    output(*git, "commit", "--message=test")

    uv = [sys.executable, "-m", "uv", "--quiet"]
    output(*uv, "venv", environment)
    pins = ["--constraints", ROOT / "requirements.lock", "--build-constraints", ROOT / "requirements.lock"]
    output(*uv, "pip", "install", "--python", environment, *pins, f"git+{repository.as_uri()}")
    check_demo_and_serve([*launcher(environment / "bin", outside), "eqclass"], ["serve"], tmp_path)
