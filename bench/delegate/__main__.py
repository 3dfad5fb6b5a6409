"""python -m bench.delegate"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from bench.cluster.__main__ import positive, publish
from bench.cluster.results import environment
from bench.cluster.run import progress
from bench.cluster.site import open_site, standard_nodes
from bench.delegate.measure import measure
from bench.delegate.report import report
from bench.delegate.wiring import WIRINGS


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.delegate", description="Time a slow extender.")
    add = parser.add_argument
    add("--nodes", type=positive, default=1000, help="default: %(default)s")
    add("--pods", type=positive, default=1000, help="default: %(default)s")
    add("--repeats", type=positive, default=3, help="default: %(default)s")
    add("--seconds", type=positive, default=6, help="cap on one measurement; default: %(default)s")
    add("--out", type=Path, default=Path(".benchmarks/delegate.json"), help="default: %(default)s")
    add("--publish", action="store_true", help="write the table to docs/performance.md")
    args = parser.parse_args()
    args.out.parent.mkdir(parents=True, exist_ok=True)
    header = {"environment": environment(), "nodes": args.nodes, "pods": args.pods}

    measurements = []
    progress(f"creating {args.nodes:,} nodes")
    with open_site(standard_nodes(args.nodes)) as site:
        for repeat in range(args.repeats):
            # Each repeat starts elsewhere in the list, so that no wiring always meets the same drift.
            first = repeat % len(WIRINGS)
            for wiring in WIRINGS[first:] + WIRINGS[:first]:
                measurements.append(each := measure(site, wiring, args.pods, args.seconds))
                args.out.write_text(json.dumps(header | {"measurements": list(map(asdict, measurements))}))
                rate = f"{each.pods_per_second:5.0f} pods/s, {each.bound}/{args.pods} bound"
                progress(f"repeat {repeat + 1} {wiring:6} {rate}")
    print(report(measurements))
    if args.publish:
        publish("make bench-delegate", report(measurements))
    violations = [violation for each in measurements for violation in each.violations]
    for violation in violations[:10]:
        print(f"VIOLATION {violation}", file=sys.stderr)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
