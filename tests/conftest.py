"""Fixtures for tests on the real control plane. A test that asks for neither starts nothing."""

from collections.abc import Iterator

import pytest

from devkit import ControlPlane


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def cluster(control_plane: ControlPlane) -> Iterator[ControlPlane]:
    """The shared control plane, empty. Whatever the test starts against it is stopped afterwards."""
    control_plane.reset()
    yield control_plane
    control_plane.stop_components()
