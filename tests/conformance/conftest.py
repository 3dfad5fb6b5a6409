from collections.abc import Iterator

import pytest

from devkit import ControlPlane
from tests.conformance.history import History, record
from tests.conformance.oracle import Oracle
from tests.reference import Generator
from tests.reference.random_volumes import VolumeGenerator


@pytest.fixture(scope="package")
def oracle() -> Iterator[Oracle]:
    # Its own control plane, because the shared one is wiped between tests.
    with ControlPlane() as plane, Oracle(plane) as oracle:
        yield oracle


@pytest.fixture(scope="package")
def histories(oracle: Oracle) -> list[History]:
    return [record(oracle, Generator(seed), pod_count=60) for seed in range(6)]


@pytest.fixture(scope="package")
def volume_histories(oracle: Oracle) -> list[History]:
    return [record(oracle, VolumeGenerator(seed), pod_count=60) for seed in range(2)]
