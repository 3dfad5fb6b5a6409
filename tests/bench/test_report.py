"""Ratios and verdicts follow from the measurements."""

from xml.etree import ElementTree

import pytest

from bench.cluster.__main__ import DOCS
from bench.cluster.plan import PUBLISHED, Row, choose
from bench.cluster.plots import headline
from bench.cluster.report import report, with_report
from bench.cluster.results import Results
from bench.cluster.targets import (
    BIND_CPU,
    LIMIT_WORKLOAD,
    MEDIAN,
    MEDIUM,
    RATE,
    TARGETS,
    Target,
    Verdict,
    judge,
)
from bench.quality import scenarios
from devkit import builders as b


def measurement(setup, repeat, value):
    workload = LIMIT_WORKLOAD if setup == "limit" else "anti-affinity"
    identity = {**MEDIUM._asdict(), "workload": workload, "setup": setup, "repeat": repeat}
    figures = dict.fromkeys((RATE, BIND_CPU, MEDIAN), value)
    return identity | figures | {"bound": 10, "capped": setup == "stock", "violations": []}


def results_of(values):
    return Results(
        measurement(setup, *each) for setup, repeats in values.items() for each in enumerate(repeats)
    )


@pytest.mark.parametrize(
    ("figure", "bound", "baseline", "place", "verdict"),
    [
        (RATE, 5, "stock", [900, 100, 10], Verdict(5, True)),
        (RATE, 5, "stock", [80], Verdict(4, False)),
        (RATE, 0.75, "limit", [200], Verdict(0.5, False)),
        (MEDIAN, 5, "stock", [25], Verdict(5, True)),
        (MEDIAN, 5, "stock", [26], Verdict(6, False)),
        (BIND_CPU, 0.5, None, [0.4], Verdict(0.4, True)),
        (BIND_CPU, 0.5, None, [0.6], Verdict(0.6, False)),
        (RATE, 5, "stock-1pct", [100], None),
    ],
)
def test_the_median_is_held_to_the_baseline(figure, bound, baseline, place, verdict):
    results = results_of({"stock": [20], "limit": [400], "place": place})
    assert judge(Target(MEDIUM, "anti-affinity", figure, bound, baseline), results) == verdict


def test_the_published_rows_give_every_target_a_verdict():
    figures = dict.fromkeys((target.figure for target in TARGETS), 1)
    results = Results(row.size._asdict() | row._asdict() | figures for row in PUBLISHED)
    assert [target for target in TARGETS if judge(target, results) is None] == []


def test_one_row_can_be_chosen():
    assert choose([MEDIUM], ["place"], ["soft"], 2) == [Row(MEDIUM, "place", "soft", 2)]
    assert {(row.setup, row.workload) for row in choose(None, None, ["gang"], None)} == {("place", "gang")}


def test_the_report_and_chart_show_medians_and_verdicts():
    results = results_of({"stock": [30], "place": [100, 120, 170], "limit": [150]})
    text = report(results)
    assert "at least 15 times stock |  | anti-affinity on 50,000: 4.0 |" in text
    assert "at least 0.75 times the limit | anti-affinity on 50,000: 0.80 |  |" in text
    assert "| 50,000 | anti-affinity | 30 † | 120 (100-170) |" in text
    assert {"30", "120", "150"} <= set(ElementTree.fromstring(headline(results)).itertext())


@pytest.mark.parametrize("command", ["make bench", "make quality", "make bench-delegate"])
def test_publishing_replaces_only_the_earlier_tables(command):
    page = (DOCS / "performance.md").read_text()
    again = with_report(with_report(page, command, "| earlier |"), command, "| later |")
    assert again == with_report(page, command, "| later |")
    assert "| later |" in again
    assert [line for line in again.splitlines() if line.startswith("## ")] == [
        line for line in page.splitlines() if line.startswith("## ")
    ]


def test_a_later_run_replaces_only_what_it_measures_again(tmp_path):
    results_of({"stock": [30], "place": [100, 110]}).write(tmp_path / "results.json")
    results = Results.read(tmp_path / "results.json")
    results.add(measurement("place", 1, 200))
    assert results.summary(MEDIUM, "anti-affinity", "place", RATE) == (150, 100, 200)
    assert results.summary(MEDIUM, "anti-affinity", "stock", RATE) == (30, 30, 30)


def test_quality_allows_ten_percent_and_no_difference_in_pending_pods():
    pending, skew, *_ = scenarios.mixed().figures
    assert [pending.is_worse(20, place) for place in (19, 20, 21)] == [True, False, True]
    assert [skew.is_worse(2, place) for place in (1, 2.19, 2.21)] == [False, False, True]


def test_quality_figures_count_empty_zones_and_nodes():
    nodes = [b.node("a", cpu="4", zone="a"), b.node("b", cpu="4", zone="b")]
    pods = [b.pod(name, labels={"app": "web"}, cpu="1", node="a") for name in ("one", "two")]
    assert scenarios.zone_skew(nodes, pods) == 2
    assert scenarios.utilisation_deviation(nodes, pods, "cpu") == 25
    assert scenarios.in_one_zone("web", nodes, pods) == 1
    assert scenarios.in_one_zone("web", nodes, [*pods, b.pod("three", labels={"app": "web"}, node="b")]) == 0
