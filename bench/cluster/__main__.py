"""python -m bench.cluster [report FILE]"""

import argparse
import re
import shutil
import sys
from pathlib import Path

from bench.cluster.plan import choose
from bench.cluster.plots import headline
from bench.cluster.report import report, with_report
from bench.cluster.results import Results, Size
from bench.cluster.run import Options, run
from bench.cluster.setups import SETUPS
from bench.cluster.workloads import WORKLOADS, Demand

DOCS = Path(__file__).parents[2] / "docs"


def size(text: str) -> Size:
    if not (match := re.fullmatch(r"([1-9]\d{0,4})x(\d{1,6})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NODESxPODS, such as 5000x10000")
    return Size(int(match[1]), int(match[2]))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def publish(command: str, text: str) -> None:
    page = DOCS / "performance.md"
    page.write_text(with_report(page.read_text(), command, text))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m bench.cluster",
        description="Time the schedulers end to end. --sizes, --setups and --workloads narrow the published"
        " rows. With both --setups and --workloads, every pair of them is measured once.",
    )
    add = parser.add_argument
    add("--sizes", nargs="+", type=size, metavar="NODESxPODS", help="nodes and running pods")
    add("--setups", nargs="+", choices=SETUPS, metavar="NAME", help=", ".join(SETUPS))
    add("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    add("--repeats", type=positive, help="default: 1 or 3, by row")
    add("--first-repeat", type=positive, default=1, help="to add repeats to a file and replace none")
    add("--pods", type=positive, default=Demand.pods, help="in each backlog; default: %(default)s")
    add("--waiting", type=positive, default=Demand.waiting, help="for behind-*; default: %(default)s")
    add("--seconds", type=positive, default=8, help="cap where pods go one at a time; default: %(default)s")
    add("--profile", action="store_true", help="sample eqclass with py-spy, which slows it down")
    add("--out", type=Path, default=Path(".benchmarks/cluster.json"), help="merged into if it exists")
    reporting = parser.add_subparsers(dest="command").add_parser("report", help="the tables of a file")
    reporting.add_argument("file", type=Path)
    reporting.add_argument("--publish", action="store_true", help="write the tables and the chart to docs/")
    return parser


def main() -> int:
    parser = build_parser()
    args = parser.parse_args()
    if args.command == "report":
        if not args.file.is_file():
            parser.error(f"no file {args.file}")
        results, failed = Results.read(args.file), 0
        if args.publish:
            publish("make bench", report(results))
            (DOCS / "headline.svg").write_text(headline(results))
    else:
        if not (rows := choose(args.sizes, args.setups, args.workloads, args.repeats)):
            parser.error("no published row matches: give both --setups and --workloads")
        if args.profile and not shutil.which("py-spy"):
            parser.error("--profile needs py-spy on the PATH")
        options = Options(args.out, args.pods, args.waiting, args.seconds, args.first_repeat, args.profile)
        results, failed = run(rows, options)
    print(report(results))
    if failed:
        print(f"{failed} measurements failed or broke a rule.", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
