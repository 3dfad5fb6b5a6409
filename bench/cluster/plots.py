"""The headline figures as an SVG bar chart."""

from html import escape

from bench.cluster.report import number
from bench.cluster.results import Results
from bench.cluster.targets import EVENT_RATE, LIMIT_WORKLOAD, RATE

# A label, a set-up, a figure and a colour. Greys for what eqclass is compared with.
BARS = (
    ("stock", "stock", RATE, "#666666"),
    ("eqclass", "place", RATE, "#0072b2"),
    ("eqclass, to the last event", "place", EVENT_RATE, "#56b4e9"),
    ("limit: binds alone", "limit", RATE, "#cccccc"),
)
WORKLOADS = {"anti-affinity": "Host anti-affinity", "mix": "200 mixed workloads"}
WIDTH, BARS_LEFT, BARS_WIDTH, ROW = 680, 300, 330, 15


def headline(results: Results) -> str:
    """For the sizes with the most nodes."""
    sizes = results.sizes()
    groups = {
        (size, workload): [
            (label, colour, summary)
            for label, setup, figure, colour in BARS
            if (
                summary := results.summary(
                    size, LIMIT_WORKLOAD if setup == "limit" else workload, setup, figure
                )
            )
        ]
        for workload in WORKLOADS
        for size in sizes
        if size.nodes == sizes[-1].nodes and results.repeats(size, workload, "place")
    }
    scale = BARS_WIDTH / (max((bar[2].high for bars in groups.values() for bar in bars), default=0) or 1)
    title = f"Pods bound per second, {sizes[-1].nodes:,} nodes"
    shapes = [_text(12, 22, title, 'font-size="14" font-weight="bold"')]
    shapes.append(_text(12, 38, "Bars are medians; lines span the repeats.", 'fill="#666"'))
    y = 52
    for (size, workload), bars in groups.items():
        shapes.append(_text(12, y + 11, WORKLOADS[workload], 'font-weight="bold"'))
        shapes.append(_text(12, y + 11 + ROW, f"{size.running:,} running pods", 'fill="#666"'))
        for row, (label, colour, summary) in enumerate(bars):
            top = y + row * ROW
            low, high = (BARS_LEFT + value * scale for value in (summary.low, summary.high))
            bar = f'x="{BARS_LEFT}" y="{top + 1}" width="{summary.median * scale:.1f}" height="{ROW - 3}"'
            shapes += [
                _text(BARS_LEFT - 6, top + 11, label, 'text-anchor="end"'),
                f'<rect {bar} fill="{colour}"/>',
                f'<path d="M{low:.1f} {top + 7}H{high:.1f}" stroke="#000"/>',
                _text(high + 5, top + 11, number(summary.median)),
            ]
        y += max(2, len(bars)) * ROW + 10
    frame = f'width="{WIDTH}" height="{y}" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="11"'
    # Its own background keeps it readable on a dark page.
    head = [f"<title>{escape(title)}</title>", f'<rect width="{WIDTH}" height="{y}" fill="#fff"/>']
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *head, *shapes, "</svg>\n"])


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'
