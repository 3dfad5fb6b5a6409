"""python -m bench.cluster [report FILE]"""

import argparse
import re
import sys
from pathlib import Path

from bench.cluster import targets
from bench.cluster.plan import Plan
from bench.cluster.plots import write_plots
from bench.cluster.report import report
from bench.cluster.results import Results, Size
from bench.cluster.run import run
from bench.cluster.setups import SETUPS
from bench.cluster.workloads import WORKLOADS


def size(text: str) -> Size:
    if not (match := re.fullmatch(r"([1-9]\d*)x(\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NODESxPODS, such as 5000x10000")
    return Size(int(match[1]), int(match[2]))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench.cluster", description="Time the schedulers end to end.")
    add = parser.add_argument
    sizes = [targets.SMALL, targets.LARGE, targets.FULL]
    add("--sizes", nargs="+", type=size, default=sizes, metavar="NODESxPODS", help="nodes and running pods")
    add("--setups", nargs="+", choices=SETUPS, metavar="NAME", help=", ".join(SETUPS))
    add("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    add("--repeats", type=positive, default=3, help="default: %(default)s")
    add("--first-repeat", type=positive, default=1, help="to add repeats to a file and replace none")
    add("--pods", type=positive, default=500, help="pods in each backlog; default: %(default)s")
    add("--refused", type=positive, default=1000, help="for behind-refused; default: %(default)s")
    add("--seconds", type=positive, default=15, help="cap on one measurement; default: %(default)s")
    add("--full", action="store_true", help="every set-up and workload at 50,000 running pods too")
    add("--targets-only", action="store_true", help="only the measurements that a target needs")
    add("--out", type=Path, default=Path(".benchmarks/cluster.json"), help="merged into if it exists")
    reporting = parser.add_subparsers(dest="command").add_parser("report", help="tables and plots of a file")
    reporting.add_argument("file", type=Path)
    reporting.add_argument("--details", action="store_true", help="also latency, memory, hits and writes")
    reporting.add_argument("--plots", type=Path, metavar="DIRECTORY", help="default: beside the file")
    return parser


def main() -> int:
    parser = build_parser()
    args = parser.parse_args()
    if args.command == "report":
        if not args.file.is_file():
            parser.error(f"no file {args.file}")
        results, details = Results.read(args.file), args.details
        plots = args.plots or args.file.with_suffix("")
    else:
        plan = Plan(
            sizes=args.sizes,
            setups=args.setups,
            workloads=args.workloads,
            repeats=range(args.first_repeat, args.first_repeat + args.repeats),
            full=args.full,
            targets_only=args.targets_only,
            pods=args.pods,
            refused=args.refused,
            cap_seconds=args.seconds,
        )
        if not plan.count():
            parser.error("these flags leave nothing to measure")
        results, details, plots = run(plan, args.out), True, args.out.with_suffix("")
    print(report(results, details))
    print(f"Wrote {len(write_plots(results, plots))} plots to {plots}", file=sys.stderr)
    return 1 if any(each["violations"] for each in results.measurements) else 0


if __name__ == "__main__":
    sys.exit(main())
