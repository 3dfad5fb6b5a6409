"""Fetches the Kubernetes programs, helm and Prometheus from conda-forge, once per version, into .tools/."""

import asyncio
import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

DEFAULT_VERSION = "1.34.3"
PREVIOUS_VERSION = "1.33.4"
TOOLS_DIR = Path(__file__).resolve().parents[1] / ".tools"
CHANNEL = "conda-forge"
SEPARATE_PACKAGES = {"helm": "kubernetes-helm==4.2.0", "prometheus": "prometheus==2.34.0"}


def tool(name: str, version: str = DEFAULT_VERSION) -> Path:
    """The path of a program, installed on first use. etcd, kubectl and the kube* programs come together."""
    if name in SEPARATE_PACKAGES:
        folder, specs = SEPARATE_PACKAGES[name].replace("==", "-"), [SEPARATE_PACKAGES[name]]
    else:
        folder = f"kubernetes-{version}"
        specs = [f"kubernetes-server=={version}", f"kubernetes-client=={version}", "etcd", "openssl"]
    prefix = TOOLS_DIR / folder
    complete = prefix / ".complete"
    if not complete.exists():
        TOOLS_DIR.mkdir(exist_ok=True)
        # Two test runs may start at once, and an interrupted install must not pass for a whole one.
        with (TOOLS_DIR / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _install(prefix, specs)
                complete.touch()
    return prefix / "bin" / name


def _install(prefix: Path, specs: list[str]) -> None:
    print(f"Fetching {', '.join(specs)} from {CHANNEL} into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    if micromamba := shutil.which("micromamba"):
        options = ["--quiet", "--yes", "--override-channels", "--channel", CHANNEL, "--prefix", str(prefix)]
        subprocess.run([micromamba, "create", *options, *specs], check=True)
    else:
        asyncio.run(_install_with_rattler(prefix, specs))


async def _install_with_rattler(prefix: Path, specs: list[str]) -> None:
    import rattler

    records = await rattler.solve([CHANNEL], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
