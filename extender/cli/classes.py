"""eqclass classes"""

from extender.cli.options import DEFAULT_ADMIN, AdminOption, Format, FormatOption
from extender.cli.output import hit_rate, print_json, print_table

OWNERS_SHOWN = 3


def classes(admin: AdminOption = DEFAULT_ADMIN, output: FormatOption = Format.TEXT) -> None:
    """List the classes of a running server, busiest first."""
    from extender.cli.admin_client import call_admin

    answer = call_admin(admin, "/v1/classes")
    if output is Format.JSON:
        print_json(answer)
        return
    found = answer["classes"]
    if not found:
        print("No classes: no pod is pending, and no result is cached.")
        return
    rows = [
        (
            each["classId"],
            each["hits"],
            each.get("feasibleNodes", "-"),
            len(each["pendingPods"]),
            _first_few(each["owners"]),
        )
        for each in found
    ]
    print_table(("CLASS", "HITS", "FEASIBLE NODES", "PENDING PODS", "OWNERS"), rows)
    stats = call_admin(admin, "/v1/stats")
    counts = ", ".join(f"{name} {stats[name]}" for name in ("hits", "misses", "bypasses"))
    print(f"\nHit rate: {hit_rate(stats['hits'], stats['misses'])} ({counts})")


def _first_few(owners: list[str]) -> str:
    more = f" and {len(owners) - OWNERS_SHOWN} more" if len(owners) > OWNERS_SHOWN else ""
    return ", ".join(owners[:OWNERS_SHOWN]) + more or "-"
