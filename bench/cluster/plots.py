"""Results as SVG bar charts."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from bench.cluster.report import measured, number
from bench.cluster.results import Results, Size
from bench.cluster.targets import CPU, RATE

# Told apart with any common colour blindness; greys for what eqclass is compared with.
COLOURS = {
    "stock": "#666666",
    "stock-1pct": "#aaaaaa",
    "assist": "#e69f00",
    "place": "#0072b2",
    "place-bind": "#56b4e9",
    "place-opted-out": "#cc79a7",
    "ceiling": "#dddddd",
    "place-window-500": "#009e73",
    "place-all-filters": "#d55e00",
}
TITLES = {RATE: "Pods bound per second", CPU: "CPU per pod in ms, scheduler plus extender"}
HEADLINE_SETUPS = ("stock", "stock-1pct", "place")
HEADLINE_WORKLOADS = ("plain", "mix", "anti-affinity", "spread")
WIDTH, BARS_LEFT, BARS_WIDTH, ROW = 680, 270, 360, 15

Group = tuple[Size, str]


def write_plots(results: Results, directory: Path) -> list[Path]:
    charts = {}
    sizes = results.sizes()
    for size in sizes:
        workloads, setups = measured(results, size)
        for figure, name in ((RATE, "rate"), (CPU, "cpu")):
            groups = [(size, workload) for workload in workloads]
            charts[f"{name}-{size.nodes}x{size.running}"] = _chart(results, groups, setups, figure)
    headline = [
        (size, workload)
        for size in sizes
        for workload in HEADLINE_WORKLOADS
        if size.nodes == sizes[-1].nodes and results.repeats(size, workload, "place")
    ]
    if headline:
        charts["headline"] = _chart(results, headline, HEADLINE_SETUPS, RATE)
    directory.mkdir(parents=True, exist_ok=True)
    for name, chart in charts.items():
        (directory / f"{name}.svg").write_text(chart)
    return [directory / f"{name}.svg" for name in charts]


def _chart(results: Results, groups: Sequence[Group], setups: Sequence[str], figure: str) -> str:
    bars = {
        group: {setup: found for setup in setups if (found := results.summary(*group, setup, figure))}
        for group in groups
    }
    scale = BARS_WIDTH / (max((bar.high for each in bars.values() for bar in each.values()), default=0) or 1)
    title = f"{TITLES[figure]}, {groups[0][0].nodes:,} nodes"
    shapes = [_text(12, 22, title, 'font-size="14" font-weight="bold"')]
    shapes.append(_text(12, 38, "Bars are medians; lines span the repeats.", 'fill="#666"'))
    y = 52
    for (size, workload), summaries in bars.items():
        shapes.append(_text(12, y + 11, workload, 'font-weight="bold"'))
        shapes.append(_text(12, y + 11 + ROW, f"{size.running:,} running pods", 'fill="#666"'))
        for row, (setup, summary) in enumerate(summaries.items()):
            top = y + row * ROW
            low, high = (BARS_LEFT + value * scale for value in (summary.low, summary.high))
            bar = f'x="{BARS_LEFT}" y="{top + 1}" width="{summary.median * scale:.1f}" height="{ROW - 3}"'
            shapes += [
                _text(BARS_LEFT - 6, top + 11, setup, 'text-anchor="end"'),
                f'<rect {bar} fill="{COLOURS[setup]}"/>',
                f'<path d="M{low:.1f} {top + 7}H{high:.1f}" stroke="#000"/>',
                _text(high + 5, top + 11, number(summary.median)),
            ]
        y += max(2, len(summaries)) * ROW + 10
    frame = f'width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="11"'
    # Its own background keeps it readable on a dark page.
    head = [f"<title>{escape(title)}</title>", f'<rect width="{WIDTH}" height="{y}" fill="#fff"/>']
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *head, *shapes, "</svg>\n"])


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'
