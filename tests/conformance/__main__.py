"""The long run behind `make conformance`. Exits with 1 on any mismatch."""

import argparse
import json
import sys
import time
from collections import Counter
from functools import partial

from tests.conformance.history import Asked, mismatches, record
from tests.conformance.oracle import Oracle
from tests.conformance.shrink import describe_mismatch
from tests.conformance.versions import reference_for, upgraded
from tests.driver import World
from tests.harness import DEFAULT_VERSION, ControlPlane

PODS_PER_CLUSTER = 100


def run(oracle: Oracle, pod_count: int, first_seed: int) -> bool:
    verdicts, differences, wrong = Counter[str](), Counter[str](), Counter(reference=0, engine=0)
    shapes = set()
    started = time.monotonic()
    for seed, done in enumerate(range(0, pod_count, PODS_PER_CLUSTER), first_seed):
        history = record(oracle, seed, min(PODS_PER_CLUSTER, pod_count - done))
        current, touched = upgraded(history, oracle.version)
        differences.update(touched)
        subjects = [
            ("reference", partial(reference_for, oracle.version), history),
            ("engine", World, current),
        ]
        for name, new_subject, expected in subjects:
            positions = mismatches(expected, new_subject())
            if positions and not wrong[name]:
                print(f"The {name} is wrong on seed {seed}. Shrinking...", flush=True)
                print(describe_mismatch(expected, positions[0], new_subject, oracle), flush=True)
            wrong[name] += len(positions)
        for pod, answer in (step for step in history if isinstance(step, Asked)):
            metadata = pod["metadata"]
            shapes.add(json.dumps([metadata["namespace"], metadata.get("labels"), pod["spec"]]))
            verdicts.update(", ".join(why[:1]) or "(fits)" for why in answer.values())
        if (done + PODS_PER_CLUSTER) % 1000 == 0:
            print(f"{done + PODS_PER_CLUSTER} pods, {wrong.total()} mismatches", file=sys.stderr)

    print(f"kube-scheduler v{oracle.version}: {pod_count} pods ({len(shapes)} distinct)", end=", ")
    print(f"{verdicts.total()} node verdicts, {time.monotonic() - started:.0f} s")
    for reason, count in verdicts.most_common():
        print(f"{count:8} {reason}")
    for difference, count in sorted(differences.items()):
        print(f"Known difference, {count} pods: {difference}")
    print(f"Mismatches: engine {wrong['engine']}, reference {wrong['reference']}")
    return not wrong.total()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("--kubernetes", default=DEFAULT_VERSION, help="a release that conda-forge has")
    parser.add_argument("--pods", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first cluster; the others count up")
    arguments = parser.parse_args()
    if arguments.pods < 1:
        parser.error("--pods must be at least 1")
    with ControlPlane(arguments.kubernetes) as plane, Oracle(plane) as oracle:
        sys.exit(0 if run(oracle, arguments.pods, arguments.seed) else 1)


if __name__ == "__main__":
    main()
