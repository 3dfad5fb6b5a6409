"""Fetches the Kubernetes programs from conda-forge, once per version, into .tools/."""

import asyncio
import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

DEFAULT_VERSION = "1.34.3"
PREVIOUS_VERSION = "1.33.4"
TOOLS_DIR = Path(__file__).resolve().parents[2] / ".tools"
CHANNEL = "conda-forge"


def tool(name: str, version: str = DEFAULT_VERSION) -> Path:
    """The path of etcd, kubectl or a kube-* program, installing them all on first use."""
    prefix = TOOLS_DIR / f"kubernetes-{version}"
    complete = prefix / ".complete"
    TOOLS_DIR.mkdir(exist_ok=True)
    # Two test runs may start at once, and an interrupted install must not pass for a whole one.
    with (TOOLS_DIR / f"{version}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            _install(prefix, version)
            complete.touch()
    return prefix / "bin" / name


def _install(prefix: Path, version: str) -> None:
    print(f"Fetching Kubernetes v{version} from {CHANNEL} into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    specs = [f"kubernetes-server=={version}", f"kubernetes-client=={version}", "etcd", "openssl"]
    if micromamba := shutil.which("micromamba"):
        options = ["--quiet", "--yes", "--override-channels", "--channel", CHANNEL, "--prefix", str(prefix)]
        subprocess.run([micromamba, "create", *options, *specs], check=True)
    else:
        asyncio.run(_install_with_rattler(prefix, specs))


async def _install_with_rattler(prefix: Path, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve([CHANNEL], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
