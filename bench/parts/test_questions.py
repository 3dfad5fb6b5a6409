"""explain and capacity on a warm `eqclass serve`, and how long they hold up the scheduler's requests."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from bench.parts import objects
from bench.parts.objects import Size
from devkit import Eqclass
from devkit import builders as b

SIZE = Size(5_000, 150_000)
REPLICAS = 10_000
PENDING_WORKLOADS, PENDING_EACH = 20, 500
JSON = {"Content-Type": "application/json"}
EXPLAIN_SECONDS, CAPACITY_SECONDS, HOLD_UP_SECONDS = 0.02, 1.0, 0.05
ZONE_LOSS_SECONDS, SCALE_UP_SECONDS = 5.0, 2.0


def pod(shape: str, app: str = "new", **options: Any) -> dict[str, Any]:
    made: dict[str, Any] = json.loads(objects.new_pod(shape, app, **options).replace(b"POD", app.encode()))
    return made


def spread_twice() -> dict[str, Any]:
    return pod("plain", spread=[b.spread({"app": "new"}, max_skew=2), b.spread({"app": "new"}, b.HOSTNAME)])


# The route, the request, and the target for its median.
QUESTIONS: dict[str, tuple[str, dict[str, Any], float | None]] = {
    "explain-fits": ("explain", {"pod": pod("spread", "app-3")}, EXPLAIN_SECONDS),
    "explain-no-room": ("explain", {"pod": pod("spread", "app-3", cpu="63")}, EXPLAIN_SECONDS),
    "explain-by-name": ("explain", {"name": "default/pending-1-1"}, EXPLAIN_SECONDS),
    "explain-per-node": ("explain", {"pod": pod("spread", cpu="63"), "perNode": True}, None),
    "explain-pending": ("explain-pending", {}, None),
    "capacity-plain": ("capacity", {"pod": pod("plain"), "replicas": REPLICAS}, CAPACITY_SECONDS),
    "capacity-spread": ("capacity", {"pod": pod("spread"), "replicas": REPLICAS}, CAPACITY_SECONDS),
    "capacity-spread-twice": ("capacity", {"pod": spread_twice(), "replicas": REPLICAS}, CAPACITY_SECONDS),
    "capacity-added-nodes": (
        "capacity",
        {
            "pod": pod("anti-affinity"),
            "replicas": REPLICAS,
            "addNodes": [{"like": "node-00001", "count": 5000}],
        },
        CAPACITY_SECONDS,
    ),
    "capacity-until-full": ("capacity", {"pod": pod("spread")}, None),
    "capacity-zone-loss": ("capacity", {"removeNodeSelector": f"{b.ZONE}=z0"}, ZONE_LOSS_SECONDS),
    "capacity-scale-up": (
        "capacity",
        {"pending": True, "addNodes": [{"like": "node-00001", "auto": True}]},
        SCALE_UP_SECONDS,
    ),
}


def _pending(workload: int) -> Iterator[bytes]:
    app, shape = f"pending-{workload}", ("plain", "preferences", "anti-affinity")[workload % 3]
    template = objects.new_pod(shape, app, cpu=f"{26_000 + 500 * workload}m")
    return (template.replace(b"POD", f"{app}-{n}".encode()) for n in range(PENDING_EACH))


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Eqclass]:
    """With 10,000 pending pods of 26 to 36 cpu, too many for the nodes."""
    directory = tmp_path_factory.mktemp("questions")
    pending = [each for workload in range(PENDING_WORKLOADS) for each in _pending(workload)]
    items = b",".join([*objects.nodes(SIZE), *objects.running_pods(SIZE), *pending])
    (directory / "snapshot").write_bytes(b'{"kind":"List","items":[%s]}' % items)
    del items
    with Eqclass(["--snapshot", directory / "snapshot"], directory / "log").start() as process:
        (directory / "snapshot").unlink()
        yield process


@pytest.mark.parametrize("name", QUESTIONS)
def test_question(benchmark: BenchmarkFixture, server: Eqclass, name: str) -> None:
    route, request, target = QUESTIONS[name]
    answer = server.admin(f"/v1/{route}", request)
    if name == "capacity-zone-loss":
        assert sum(each["replicas"] for each in answer["displaced"]) >= SIZE.pods // objects.ZONES
    else:
        assert answer.get("replicas", REPLICAS) >= REPLICAS
    assert name != "capacity-scale-up" or answer["addedNodes"] > 0
    body = json.dumps(request).encode()

    def ask() -> None:
        assert (
            server.http.request("POST", f"{server.admin_url}/v1/{route}", body=body, headers=JSON).status
            == 200
        )

    rounds = 50 if target == EXPLAIN_SECONDS else 3
    benchmark.pedantic(ask, rounds=rounds)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(lambda: [ask() for _ in range(rounds)])
        waits = [_time_a_scheduling_request(server)]
        while not asking.done():
            time.sleep(0.002)
            waits.append(_time_a_scheduling_request(server))
        asking.result()
    met = max(waits) <= HOLD_UP_SECONDS and (target is None or benchmark.stats["median"] <= target)
    benchmark.extra_info |= {"slowest scheduling request, ms": round(1000 * max(waits)), "targets met": met}
    if "replicas" in answer:
        benchmark.extra_info |= {"replicas": answer["replicas"], "added nodes": answer["addedNodes"]}


_WINDOW = {"Pod": b.pod("probe", cpu="100m"), "NodeNames": [objects.node_name(n) for n in range(100)]}


def _time_a_scheduling_request(server: Eqclass) -> float:
    started = time.perf_counter()
    assert server.verb("filter", _WINDOW)["NodeNames"]
    return time.perf_counter() - started
