"""Debian's chromium, driven by Playwright, whose own browsers are never downloaded."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from playwright.async_api import Browser, async_playwright

from devkit.tools import TOOLS_DIR

SETTING = "EQCLASS_CHROMIUM"
NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # It looks up its maker's hosts at every start, whatever the flags above say.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_APT_GET = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300")
_ADVICE = f"install chromium, or set {SETTING} to the path of Chromium or Chrome"


@asynccontextmanager
async def launched() -> AsyncIterator[Browser]:
    path = chromium()
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=FLAGS) as browser,
    ):
        yield browser


def chromium() -> str:
    """The program's path, installing the package if there is none."""
    if wanted := os.environ.get(SETTING):
        if path := shutil.which(wanted):
            return path
        raise RuntimeError(f"{SETTING} is {wanted!r}, which is not a program")
    TOOLS_DIR.mkdir(exist_ok=True)
    # Look only under the lock: while another run installs it, the program is there before it works.
    with (TOOLS_DIR / "chromium.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _on_path():
            _install()
        if path := _on_path():
            return path
    raise RuntimeError(f"apt-get left no chromium on PATH: {_ADVICE}")


def _on_path() -> str | None:
    return next(filter(None, map(shutil.which, NAMES)), None)


def _install() -> None:
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if not shutil.which("apt-get") or (sudo and not (shutil.which("sudo") and _run(*sudo, "true") is None)):
        raise RuntimeError(f"the page's tests need a browser, and cannot run apt-get as root: {_ADVICE}")
    print("Installing chromium with apt-get", file=sys.stderr)
    # One broken source fails the update, and need not be the one that has chromium.
    _run(*sudo, *_APT_GET, "update")
    packages = ("chromium", "fonts-dejavu-core")
    if error := _run(*sudo, *_APT_GET, "install", "--yes", "--no-install-recommends", *packages):
        raise RuntimeError(f"apt-get could not install chromium: {_ADVICE}\n{error}")


def _run(*command: str) -> str | None:
    """What went wrong, if anything."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return f"exit code {done.returncode}: {done.stderr[-2000:]}" if done.returncode else None
