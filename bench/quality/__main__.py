"""python -m bench.quality"""

import argparse
import sys
from pathlib import Path

from bench.cluster.results import environment, write_json
from bench.cluster.site import open_site
from bench.quality import parity, windows
from bench.quality.nodes import build_nodes
from bench.quality.report import report

# Fewer would all fit in the smallest window.
MIN_NODES = 120


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.quality", description="Compare placements with stock.")
    add = parser.add_argument
    add("--nodes", type=int, default=1000, help="default: %(default)s")
    add("--pods", type=int, default=200, help="pods in each window experiment; default: %(default)s")
    add("--steer-margin", type=int, default=10, help="default: %(default)s")
    add("--seed", type=int, default=1, help="of the mixed workload; default: %(default)s")
    add("--only", choices=["mixed", "windows"], help="run one of the two parts")
    add("--out", type=Path, default=Path(".benchmarks/quality.json"), help="default: %(default)s")
    args = parser.parse_args()
    if args.nodes < MIN_NODES or min(args.pods, args.steer_margin) < 1:
        parser.error(f"--nodes must be at least {MIN_NODES}; --pods and --steer-margin at least 1")

    results = {"environment": environment(), "nodes": args.nodes, "seed": args.seed, "window_pods": args.pods}
    failures, runs = [], []
    with open_site(build_nodes(args.nodes)) as site:
        if args.only != "windows":
            results["mixed"] = mixed = parity.compare(site, args.seed)
            write_json(args.out, results)
            failures += parity.failures(mixed["stock"], mixed["place"])
            runs += mixed.values()
        if args.only != "mixed":
            results["windows"] = windows.sweep(site, args.pods, args.steer_margin)
            write_json(args.out, results)
            runs += [run for setup in results["windows"].values() for run in setup.values()]
    print(report(results))
    failures += [violation for run in runs for violation in run["violations"]]
    for failure in failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
