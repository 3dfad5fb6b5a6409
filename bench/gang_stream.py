"""Replays one stream of 1-GPU pods and 8-GPU gangs against the stock scheduler and against eqclass.

python -m bench.gang_stream [--publish]
"""

import argparse
import json
import random
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from bench.cluster.report import table, with_report
from devkit import Api, ControlPlane, start_scheduler, start_stack, wait_for
from devkit import builders as b

GPU = "nvidia.com/gpu"
NODES, GPUS_PER_NODE, GANG = 6, 8, 8
STREAM_SECONDS, DRAIN_SECONDS = 35.0, 20.0
RUNS_FOR_SECONDS = (3.0, 7.0)
# What the stream asks for, as a share of the cluster. Gangs ask for a third of it.
LOAD, GANG_SHARE = 1.15, 1 / 3
# A second stands for a minute, so the second row has the default times.
SETUPS = {
    "stock": None,
    "eqclass": {"collectAfter": "2s", "collectFor": "30s"},
    "eqclass, not collecting": {"collectFor": "0s"},
}
HEADER = [
    "scheduler",
    "GPUs in use",
    "GPUs held by incomplete gangs: mean",
    "most",
    "a gang's wait: median",
    "longest",
    "a small pod's wait: median",
    "longest",
    "never started",
]


@dataclass
class Job:
    name: str
    size: int
    arrives: float
    runs_for: float
    started: float | None = None
    created: bool = False
    done: bool = False
    pods: list[str] = field(default_factory=list)

    def create(self, api: Api) -> None:
        labels = b.gang_labels(self.name, self.size) if self.size > 1 else None
        pods = [b.pod(f"{self.name}-{index}", labels=labels, requests={GPU: 1}) for index in range(self.size)]
        self.pods, self.created = [each["metadata"]["name"] for each in api.create_many(pods)], True


def stream() -> list[Job]:
    """The same in every run. It begins with the cluster full of small pods."""
    rng, total = random.Random(1), NODES * GPUS_PER_NODE
    asked = round(LOAD * total * STREAM_SECONDS / statistics.mean(RUNS_FOR_SECONDS))
    sizes = [GANG] * round(asked * GANG_SHARE / GANG) + [1] * round(asked * (1 - GANG_SHARE))
    jobs = [Job(f"first{index}", 1, 0, rng.uniform(0.5, RUNS_FOR_SECONDS[1])) for index in range(total)]
    for index, size in enumerate(sizes):
        jobs.append(
            Job(f"job{index}", size, rng.uniform(0.5, STREAM_SECONDS), rng.uniform(*RUNS_FOR_SECONDS))
        )
    return sorted(jobs, key=lambda job: job.arrives)


def replay(api: Api) -> list[str]:
    """Stands in for the users and the kubelets. A job runs from when all its pods are bound."""
    jobs, began = stream(), time.monotonic()
    working, idle = list[int](), list[int]()
    while (now := time.monotonic() - began) < STREAM_SECONDS + DRAIN_SECONDS:
        bound = api.placements()
        live = [job for job in jobs if job.created and not job.done]
        for job in live:
            if job.started is None and all(name in bound for name in job.pods):
                job.started = now
        if now < STREAM_SECONDS:
            working.append(sum(job.size for job in live if job.started is not None))
            idle.append(len(bound) - working[-1])
        elif all(job.started is not None for job in jobs):
            break
        ending = [job for job in live if job.started is not None and now >= job.started + job.runs_for]
        api.parallel(lambda name: api.delete("Pod", name), [name for job in ending for name in job.pods])
        for job in ending:
            job.done = True
        for job in jobs:
            if not job.created and now >= job.arrives:
                job.create(api)
        time.sleep(max(0, now + 0.1 - (time.monotonic() - began)))
    row = [
        f"{statistics.mean(working) / (NODES * GPUS_PER_NODE):.0%}",
        f"{statistics.mean(idle):.1f}",
        str(max(idle)),
    ]
    for size in (GANG, 1):
        # A job that never started has waited at least until the end.
        waits = [(job.started or now) - job.arrives for job in jobs if job.size == size and job.arrives]
        row += [f"{statistics.median(waits):.1f} s", f"{max(waits):.1f} s"]
    return [*row, str(sum(job.started is None for job in jobs))]


def measure(plane: ControlPlane, gangs: dict[str, str] | None) -> list[str]:
    plane.reset()
    plane.api.create_many(b.node(f"n{index}", resources={GPU: GPUS_PER_NODE}) for index in range(NODES))
    if gangs is None:
        start_scheduler(plane)
    else:
        path = plane.new_file("config.yaml")
        path.write_text(json.dumps({"apiVersion": "eqclass.extender/v1", "kind": "Config", "gangs": gangs}))
        start_stack(plane, "place", ["--config", path])
    plane.api.create(b.pod("warm-up"))
    wait_for(plane.api.placements, what="the scheduler to work")
    plane.api.delete("Pod", "warm-up")
    return replay(plane.api)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.gang_stream", description=__doc__.splitlines()[0])
    parser.add_argument("--publish", action="store_true", help="write the table to docs/gangs.md")
    publish = parser.parse_args().publish
    with ControlPlane() as plane:
        text = table(HEADER, [[name, *measure(plane, gangs)] for name, gangs in SETUPS.items()])
    print(text)
    if publish:
        page = Path(__file__).parents[1] / "docs/gangs.md"
        page.write_text(with_report(page.read_text(), "make bench-gangs", text))


if __name__ == "__main__":
    main()
