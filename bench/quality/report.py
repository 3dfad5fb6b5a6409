"""The quality results as Markdown tables."""

from bench.cluster.report import describe_machine, number, table
from bench.quality.nodes import FAVOURITES

_MIXED_ROWS = {
    "pending": "pods left pending",
    "zone_skew": "zone skew, mean over workloads",
    "cpu_deviation": "standard deviation of CPU utilisation, points",
    "memory_deviation": "standard deviation of memory utilisation, points",
    "pods_per_second": "pods/s",
}


def report(results: dict) -> str:
    parts = [f"{results['nodes']:,} nodes. {describe_machine(results['environment'])}"]
    if mixed := results.get("mixed"):
        parts += _mixed(mixed["stock"], mixed["place"])
    if windows := results.get("windows"):
        parts += _windows(windows, results["window_pods"])
    return "\n\n".join(parts)


def _mixed(stock: dict, place: dict) -> list[str]:
    rows = [
        [
            label,
            f"{stock[key]:.4g}",
            f"{place[key]:.4g}",
            f"{place[key] / stock[key]:.2f}" if stock[key] else "",
        ]
        for key, label in _MIXED_ROWS.items()
    ]
    title = f"### A mixed workload of {stock['pods']:,} pods, of which {stock['unplaceable']} cannot fit"
    return [title, table(["figure", "stock", "place", "place / stock"], rows)]


def _windows(windows: dict[str, dict], pods: int) -> list[str]:
    def rows(experiment: str, figure: str) -> list[list[str]]:
        keys = (figure, "pods_per_second", "steered", "pending")
        return [
            [name, *("" if each[experiment][key] is None else number(each[experiment][key]) for key in keys)]
            for name, each in windows.items()
        ]

    fewest = windows["stock"]["packing"]["fewest_possible"]
    return [
        f"### {pods} pods that prefer {FAVOURITES} scattered nodes",
        table(
            ["set-up", "preference met, %", "pods/s", "steered", "pending"], rows("preference", "met_percent")
        ),
        f"### MostAllocated packing of {pods} pods that need {fewest} nodes",
        table(["set-up", "nodes used", "pods/s", "steered", "pending"], rows("packing", "nodes_used")),
    ]
