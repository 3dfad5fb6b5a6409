"""The real `eqclass serve`: start-up, memory, a burst of events, a relist and a backlog."""

import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import USUAL, Size
from bench.parts.replay import EXPIRED, Replay, replaying
from devkit import Eqclass
from devkit.eqclass import scheduler_config

EVENT_PODS = 15_000
BACKLOG = 20_000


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
    with replaying(size, {}) as replay, _server(replay, tmp_path) as server:
        benchmark.pedantic(server.start, rounds=1)
        assert server.admin("/v1/stats")["boundPods"] == size.pods

        chunks = [b"".join(events[start : start + 500]) for start in range(0, len(events), 500)]
        started = time.perf_counter()
        for chunk in chunks:
            replay.pod_events.put(chunk)
        burst_pause = longest_pause_until(server, lambda: server.admin("/v1/stats")["pendingPods"] == 1)
        rate = len(events) / (time.perf_counter() - started)

        replay.pod_events.put(EXPIRED)
        relist_pause = longest_pause_until(server, lambda: server.admin("/v1/stats")["pendingPods"] == 0)
        benchmark.extra_info |= {
            "events per second": round(rate),
            "longest pause in the burst, ms": round(1000 * burst_pause),
            "longest pause in a relist, ms": round(1000 * relist_pause),
            "peak resident MB": peak_megabytes(server.pid),
        }


def test_backlog(benchmark: BenchmarkFixture, tmp_path: Path) -> None:
    """The timed part is binding all of it, in batches. The stand-in takes most of that time."""
    pending = objects.pending_pods(BACKLOG)
    window = [objects.node_name(index) for index in range(500)]

    def schedule() -> None:
        while pending:
            name, pod = next(iter(pending.items()))
            answer = server.verb("place", {"Pod": json.loads(pod), "NodeNames": window})
            assert answer.get("NodeNames"), answer
            metadata = json.loads(pod)["metadata"]
            bind = {"PodName": name, "PodNamespace": metadata["namespace"], "PodUID": metadata["uid"]}
            assert not server.verb("bind", bind | {"Node": answer["NodeNames"][0]}).get("Error")

    with replaying(USUAL, pending) as replay, _server(replay, tmp_path) as server:
        stats = server.start().admin("/v1/stats")
        assert (stats["boundPods"], stats["pendingPods"]) == (USUAL.pods, BACKLOG)
        with ThreadPoolExecutor(1) as pool:
            pause = pool.submit(longest_pause_until, server, lambda: not pending)
            try:
                benchmark.pedantic(schedule, rounds=1)
            finally:
                pending.clear()
        assert server.admin("/v1/stats")["batchBound"] > 0.99 * BACKLOG
        benchmark.extra_info |= {
            "longest pause, ms": round(1000 * pause.result()),
            "peak resident MB": peak_megabytes(server.pid),
        }


def peak_megabytes(process: int) -> int:
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return round(int(peak) * 1024 / 10**6)


def _server(replay: Replay, directory: Path) -> Eqclass:
    """In place mode, with no limit on the rate of binds."""
    kubeconfig, config = directory / "kubeconfig", directory / "scheduler"
    server = Eqclass(["--kubeconfig", kubeconfig, "--scheduler-config", config], directory / "log")
    kubeconfig.write_text(json.dumps(_kubeconfig(f"http://127.0.0.1:{replay.server_port}")))
    alone = {"leaderElection": {"leaderElect": False}, "clientConnection": {"qps": -1}}
    config.write_text(json.dumps(scheduler_config("place", server.url) | alone))
    return server


def _kubeconfig(server: str) -> dict[str, object]:
    return {
        "clusters": [{"name": "replay", "cluster": {"server": server}}],
        "users": [{"name": "replay", "user": {}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
        "current-context": "replay",
    }
