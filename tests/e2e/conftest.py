from collections.abc import Iterator

import pytest

from devkit import ControlPlane
from tests.e2e.rig import Rig


@pytest.fixture(scope="package")
def shared_rig(control_plane: ControlPlane) -> Iterator[Rig]:
    control_plane.reset()
    control_plane.audit()  # Other tests may have earned their 403s.
    shared = Rig(control_plane)
    yield shared
    control_plane.stop_components()
    shared.empty()


@pytest.fixture
def rig(shared_rig: Rig) -> Iterator[Rig]:
    """An empty cluster. Processes are left running for the next test that wants the same flags."""
    shared_rig.empty()
    yield shared_rig
    log = shared_rig.new_log()
    print(log)
    assert "Traceback" not in log
    assert shared_rig.plane.forbidden() == [], "deploy/chart/templates/role.yaml lacks a right"


@pytest.fixture
def earlier_config(rig: Rig) -> Iterator[None]:
    """A scheduler that leaves spread and pod affinity to eqclass, and gets one answer per pod."""
    rig.mode = "earlier-place"
    yield
    rig.mode = "place"
