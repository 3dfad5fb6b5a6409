import asyncio
import gc
from collections.abc import Iterator

import pytest

from bench.parts.objects import Size
from bench.parts.scheduler import load_engine
from extender.scheduling.engine import Engine

SIZES = [Size(5_000, 15_000), Size(5_000, 150_000), Size(50_000, 150_000)]


@pytest.fixture(scope="session", params=SIZES, ids=str)
def size(request: pytest.FixtureRequest) -> Size:
    chosen: Size = request.param
    return chosen


@pytest.fixture(scope="session")
def runner() -> Iterator[asyncio.Runner]:
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="session")
def engine(size: Size) -> Iterator[Engine]:
    engine = load_engine(size)
    gc.freeze()
    yield engine
    gc.unfreeze()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """pytest-benchmark's own table has no p99 and no extra figures."""
    results = config._benchmarksession.benchmarks  # type: ignore[attr-defined]
    terminalreporter.section("median and p99, in microseconds")
    for result in sorted((each for each in results if each.stats.data), key=lambda each: each.name):
        extra = dict(result.extra_info)
        p99 = f"{extra.pop('p99') * 1e6:10.0f}" if "p99" in extra else ""
        terminalreporter.line(f"{result.name:52} {result.stats.median * 1e6:10.0f} {p99} {extra or ''}")
