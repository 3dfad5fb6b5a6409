"""python -m bench.quality"""

import argparse
import sys
from dataclasses import replace

from bench.cluster.__main__ import publish
from bench.cluster.measure import warm_up
from bench.cluster.report import table
from bench.cluster.run import progress
from bench.cluster.setups import SETUPS, started
from bench.cluster.site import open_site
from bench.quality.placing import place_all
from bench.quality.scenarios import SCENARIOS, Scenario

ARRIVALS = {"as a backlog": True, "one at a time": False}
COMPARED = ("stock", "place")


def compare(scenario: Scenario) -> tuple[list[list[str]], list[str]]:
    """The scenario's rows of the table, and its failures."""
    bound, failures = {}, []
    with open_site(scenario.nodes) as site:
        for setup in COMPARED:
            with started(site.plane, replace(SETUPS[setup], scheduler=scenario.scheduler)) as running:
                warm_up(site, running)
                for arrival, as_backlog in ARRIVALS.items():
                    progress(f"{scenario.title}: {setup}, {arrival}")
                    pods = place_all(site, running, scenario.pods, as_backlog)
                    bound[arrival, setup] = [pod for pod in pods if pod["spec"].get("nodeName")]
                    failures += site.checker.violations(pods)
    rows = []
    for figure in scenario.figures:
        rows.append(["" if rows else scenario.title, figure.title])
        for arrival in ARRIVALS:
            stock, place = (figure.read(scenario.nodes, bound[arrival, setup]) for setup in COMPARED)
            rows[-1] += [f"{stock:.3g}", f"{place:.3g}"]
            if figure.is_worse(stock, place):
                failures.append(f"{figure.title}, {arrival}: {place:.3g} for place, {stock:.3g} for stock")
    return rows, failures


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.quality", description="Compare placements with stock.")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    choice.add_argument("--publish", action="store_true", help="write the table to docs/performance.md")
    args = parser.parse_args()
    outcomes = [compare(SCENARIOS[name]()) for name in args.only]
    header = [
        "scenario",
        "figure",
        *(each for arrival in ARRIVALS for each in (f"{arrival}: stock", "place")),
    ]
    print(text := table(header, [row for rows, _ in outcomes for row in rows]))
    if args.publish:
        publish("make quality", text)
    failures = [failure for _, failures in outcomes for failure in failures]
    for failure in failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
