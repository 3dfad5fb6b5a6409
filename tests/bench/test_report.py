"""Ratios and verdicts follow from the measurements."""

from xml.etree import ElementTree

import pytest

from bench.cluster.plots import write_plots
from bench.cluster.report import report
from bench.cluster.results import Results
from bench.cluster.targets import CPU, EITHER_STOCK, FULL, RATE, Target, Verdict, judge
from bench.quality import parity
from devkit import builders as b


def measurement(setup, repeat, value):
    identity = {**FULL._asdict(), "workload": "spread", "setup": setup, "repeat": repeat}
    return identity | {RATE: value, CPU: value, "bound": 10, "capped": False, "violations": []}


def results_of(values):
    return Results(
        measurement(setup, *each) for setup, repeats in values.items() for each in enumerate(repeats)
    )


@pytest.mark.parametrize(
    ("figure", "bound", "place", "verdict"),
    [
        (RATE, 5, [900, 200, 10], Verdict("stock-1pct", 5, True)),
        (RATE, 5, [160], Verdict("stock-1pct", 4, False)),
        (CPU, 1 / 8, [2], Verdict("stock", 0.1, True)),
        (CPU, 1 / 8, [4], Verdict("stock", 0.2, False)),
    ],
)
def test_the_median_is_held_to_the_better_baseline(figure, bound, place, verdict):
    results = results_of({"stock": [20], "stock-1pct": [40], "place": place})
    assert judge(Target(FULL, "spread", EITHER_STOCK, bound, figure), results) == verdict


def test_there_is_no_verdict_without_every_baseline():
    assert judge(Target(FULL, "spread", EITHER_STOCK, 5), results_of({"stock": [1], "place": [99]})) is None


def test_the_report_and_plots_show_medians_and_verdicts(tmp_path):
    results = results_of({"stock": [30], "stock-1pct": [40], "place": [100, 120, 170], "ceiling": [150]})
    text = report(results, details=True)
    assert "| 50,000 | spread | pods/s | stock-1pct | ≥ 5 | 3 | **missed** |" in text
    assert "| 50,000 | spread | pods/s | ceiling | ≥ 0.75 | 0.8 | met |" in text
    assert "| spread | 30 | 40 | 120 (100-170) | 150 |" in text
    write_plots(results, tmp_path)
    assert "120" in ElementTree.parse(tmp_path / "headline.svg").getroot().itertext()


def test_a_later_run_replaces_only_what_it_measures_again(tmp_path):
    results_of({"stock": [30], "place": [100, 110]}).write(tmp_path / "results.json")
    results = Results.read(tmp_path / "results.json")
    results.add(measurement("place", 1, 200))
    assert results.summary(FULL, "spread", "place", RATE) == (150, 100, 200)
    assert results.summary(FULL, "spread", "stock", RATE) == (30, 30, 30)


@pytest.mark.parametrize(
    ("change", "fails"),
    [
        ({"zone_skew": 2.19, "cpu_deviation": 1}, False),
        ({"zone_skew": 2.21}, True),
        ({"cpu_deviation": 5.6}, True),
        ({"memory_deviation": 5.6}, True),
        ({"pending": 19}, True),
        ({"pending": 21}, True),
    ],
)
def test_quality_allows_ten_percent_and_no_difference_in_pending_pods(change, fails):
    stock = {"pending": 20, "zone_skew": 2, "cpu_deviation": 5, "memory_deviation": 5}
    assert bool(parity.failures(stock, stock | change)) == fails


def test_quality_figures_count_empty_zones_and_nodes():
    nodes = [b.node("a", cpu="4", zone="a"), b.node("b", cpu="4", zone="b")]
    pods = [b.pod(name, labels={"app": "web"}, cpu="1", node="a") for name in ("one", "two")]
    assert parity.zone_skew(nodes, pods) == 2
    assert parity.utilisation_deviation(nodes, pods, "cpu") == 25
