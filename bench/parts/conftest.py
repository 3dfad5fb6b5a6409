import asyncio
import gc
from collections.abc import Iterator
from functools import cache

import pytest

from bench.parts.objects import USUAL, Size
from bench.parts.scheduler import load_engine
from extender.scheduling.engine import Engine

SIZES = [Size(5_000, 15_000), USUAL, Size(50_000, 150_000)]


@pytest.fixture(params=SIZES, ids=str)
def size(request: pytest.FixtureRequest) -> Size:
    chosen: Size = request.param
    return chosen


@pytest.fixture(scope="session")
def runner() -> Iterator[asyncio.Runner]:
    with asyncio.Runner() as runner:
        yield runner


@cache
def _loaded(size: Size) -> Engine:
    engine = load_engine(size)
    gc.freeze()
    return engine


@pytest.fixture
def engine(size: Size) -> Engine:
    """Shared, so leave it as it was."""
    return _loaded(size)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """pytest-benchmark's own table has no p99 and no extra figures."""
    results = config._benchmarksession.benchmarks  # type: ignore[attr-defined]
    terminalreporter.section("median and p99, in microseconds")
    for result in sorted((each for each in results if each.stats.data), key=lambda each: each.name):
        extra = dict(result.extra_info)
        p99 = f"{extra.pop('p99') * 1e6:10.0f}" if "p99" in extra else ""
        terminalreporter.line(f"{result.name:52} {result.stats.median * 1e6:10.0f} {p99} {extra or ''}")
