"""Faults at length on the real control plane, and a check that memory stays flat."""

import argparse
import asyncio
import sys

from tests.faults.catalogue import STRIKES
from tests.soak.faults import check_faults
from tests.soak.memory import WARM_UP_PODS, check_memory


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tests.soak", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--only", choices=["faults", "memory"], help="run one part")
    parser.add_argument("--seed", type=int, default=1, help="for the order of faults and the workloads")
    parser.add_argument("--minutes", type=float, default=20, help="of faults; every fault runs at least once")
    parser.add_argument("--replicas", type=int, default=90, help="in each of a burst's four workloads")
    parser.add_argument("--outage", type=float, default=20, help="the most seconds that a fault is kept up")
    parser.add_argument("--pods", type=int, default=1_000_000, help="lifetimes in the memory check")
    options = parser.parse_args()
    if options.pods < 2 * WARM_UP_PODS:
        parser.error(f"--pods must be at least {2 * WARM_UP_PODS}, or no growth could show after the warm-up")
    if options.replicas < 4 * STRIKES:
        parser.error(f"--replicas must be at least {4 * STRIKES}, or a burst could end before its fault")
    failures = []
    # Memory first, while the heap has no holes for a leak to hide in.
    if options.only != "faults":
        failures += asyncio.run(check_memory(options.pods, options.seed))
    if options.only != "memory":
        failures += check_faults(options.minutes, options.replicas, options.seed, options.outage)
    sys.exit("\n".join(f"FAILED {each}" for each in failures) or None)


if __name__ == "__main__":
    main()
