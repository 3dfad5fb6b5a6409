import os

import pytest

from devkit import browser


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Writes shell scripts into a folder that is all of PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(browser.SETTING, raising=False)
    monkeypatch.setattr(browser, "TOOLS_DIR", tmp_path)

    def write(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return write


def test_the_setting_comes_before_the_path(programs, monkeypatch):
    assert programs("chromium") == browser.chromium()
    monkeypatch.setenv(browser.SETTING, own := programs("own"))
    assert browser.chromium() == own
    monkeypatch.setenv(browser.SETTING, "absent")
    with pytest.raises(RuntimeError, match="'absent', which is not a program"):
        browser.chromium()


def test_without_the_right_to_install_it_says_what_to_do(programs, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    programs("apt-get")
    programs("sudo", "exit 1")
    with pytest.raises(RuntimeError, match="cannot run apt-get as root: install chromium, or set"):
        browser.chromium()
