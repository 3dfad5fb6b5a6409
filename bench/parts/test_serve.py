"""The real `eqclass serve`: start-up, memory, a burst of events and a relist."""

import json
import re
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import Size
from bench.parts.replay import EXPIRED, replaying
from devkit import Eqclass

EVENT_PODS = 15_000


def longest_pause_until(server: Eqclass, done: Callable[[], bool]) -> float:
    """The slowest answer to a health probe, sent every 5 ms, bounds how long the event loop stood still."""
    longest, deadline = 0.0, time.monotonic() + 300
    while not done():
        assert time.monotonic() < deadline, server.log()
        for _ in range(10):
            started = time.perf_counter()
            server.http.request("GET", server.url + "/healthz")
            longest = max(longest, time.perf_counter() - started)
            time.sleep(0.005)
    return longest


def burst(size: Size) -> list[bytes]:
    """Each pod is updated twice, deleted and added again. A pending pod marks the end."""
    pods = list(islice(objects.running_pods(size, version=2), EVENT_PODS))
    events = [(kind, pod) for pod in pods for kind in (b"MODIFIED", b"MODIFIED", b"DELETED", b"ADDED")]
    events.append((b"ADDED", objects.new_pod("plain", "last", schedulerName="other")))
    return [b'{"type":"%s","object":%s}\n' % event for event in events]


def test_serve(benchmark: BenchmarkFixture, size: Size, tmp_path: Path) -> None:
    """The timed part is from the start of the process until it is ready."""
    events = burst(size)
    with replaying(size) as replay:
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(json.dumps(_kubeconfig(f"http://127.0.0.1:{replay.server_port}")))
        with Eqclass(["--kubeconfig", kubeconfig], tmp_path / "log") as server:
            benchmark.pedantic(server.start, rounds=1)
            assert server.admin("/v1/stats")["boundPods"] == size.pods

            stream, started = b"".join(events), time.perf_counter()
            replay.pod_events.put(stream)
            burst_pause = longest_pause_until(server, lambda: server.admin("/v1/stats")["pendingPods"] == 1)
            rate = len(events) / (time.perf_counter() - started)

            replay.pod_events.put(EXPIRED)
            relist_pause = longest_pause_until(server, lambda: server.admin("/v1/stats")["pendingPods"] == 0)
            (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())
    benchmark.extra_info |= {
        "events per second": round(rate),
        "longest pause in the burst, ms": round(1000 * burst_pause),
        "longest pause in a relist, ms": round(1000 * relist_pause),
        "peak resident MB": round(int(peak) * 1024 / 10**6),
    }


def _kubeconfig(server: str) -> dict[str, object]:
    return {
        "clusters": [{"name": "replay", "cluster": {"server": server}}],
        "users": [{"name": "replay", "user": {}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
        "current-context": "replay",
    }
