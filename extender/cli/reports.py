"""The answers to questions, as text."""

import sys
from typing import TYPE_CHECKING, Any

from extender.cli.output import first_few, one_line, print_section, print_table

if TYPE_CHECKING:
    from extender.manifests.workloads import Manifests

Answer = dict[str, Any]


def print_notes(manifests: "Manifests") -> None:
    for template in manifests.templates:
        for note in template.notes:
            print(one_line(f"note: {template.name}: {note}"), file=sys.stderr)
    for each in manifests.unread:
        fields = first_few(each.fields, shown=8)
        said = f"{each.name} ({each.where}) looks like a workload, but these are not counted: {fields}"
        print(one_line(f"note: {said}"), file=sys.stderr)


def print_explanation(title: str, answer: Answer) -> None:
    print(one_line(title + (f" (class {answer['classId']})" if answer["classId"] else "")))
    print(one_line(answer["summary"]))
    if answer["optedOutBy"]:
        print(f"It has opted out of the cache, through {one_line(answer['optedOutBy'])}.")
    print_section("The scheduler's last message", filter(None, [answer["schedulerMessage"]]))
    if (choice := answer.get("choice")) and choice["scores"]:
        _print_scores(choice)
    print_section("Held back", answer["waiting"])
    _print_reasons(answer["reasons"])
    _print_changes("Any one of these would make it fit", answer["changes"])
    if answer["nearestMisses"] and not answer["changes"]:
        print("\nNo single change that was tried makes it fit.")
    print_section("Nearest misses", (f"{each['node']} {_details(each)}" for each in answer["nearestMisses"]))
    print_section("Not evaluated", answer["notEvaluated"])
    if answer["perNode"]:
        print()
        print_table(
            ("NODE", "BLOCKERS"), [(each["node"], _details(each) or "fits") for each in answer["perNode"]]
        )


def _print_scores(choice: Answer) -> None:
    sides = [side for side in ("node", "runnerUp") if choice[side]]
    rows = [(each["scorer"], *(each[side] for side in sides)) for each in choice["scores"]]
    print()
    total = ("total", *(sum(each[side] for each in choice["scores"]) for side in sides))
    print_table(("SCORER", *(choice[side] for side in sides)), [*rows, total])


def print_capacity(answer: Answer, *, per_node: bool, drained: bool, pending: bool, auto: bool) -> None:
    displaced, shapes = answer["displaced"], answer["shapes"]
    left_over = [each for each in displaced if each["leftOver"]]
    if auto:
        print(f"Nodes to add: {answer['addedNodes']:,}.\n")
    if drained:
        pods, moved = (sum(each[key] for each in displaced) for key in ("wanted", "replicas"))
        print(f"Pods to move: {pods:,}. Placed again: {moved:,}. Left over: {pods - moved:,}.")
        print(end="\n" if left_over or shapes else "")
    if pending and not shapes:
        print("No pod is pending.")
    rows = [
        (
            shape["name"],
            shape["wanted"],
            f"{shape['replicas']}+" if shape["atLeast"] else shape["replicas"],
            shape["nodes"],
            first_few([f"{zone}: {count}" for zone, count in shape["zones"].items()], shown=6),
        )
        for shape in (*left_over, *shapes)
    ]
    if rows:
        print_table(("SHAPE", "WANTED", "FIT", "NODES", "ZONES"), rows)
    for shape in (*left_over, *shapes):
        _print_obstacles(shape)
    print_section("No controller would recreate", answer["unmanagedPods"])
    budgets = (f"{each['name']}: {each['reason']}" for each in answer["blockingBudgets"])
    print_section("Disruption budgets that would block the drain", budgets)
    if per_node and (placements := [*answer["moves"], *answer["placements"]]):
        print()
        print_table(
            ("NODE", "SHAPE", "REPLICAS"),
            [(each["node"], each["shape"], each["replicas"]) for each in placements],
        )
    notes = []
    if any(shape["atLeast"] for shape in (*displaced, *shapes)):
        notes.append("Counting stopped at its limit of work where there is a +, so more may fit.")
    if answer["orderDependent"]:
        notes.append("The count depends on the order of placement, so the scheduler may reach another.")
    print_section("Notes", [*notes, *answer["notes"]])


def _print_obstacles(shape: Answer) -> None:
    short = shape["replicas"] < shape["wanted"]
    if shape["reasons"] or shape["summary"]:
        print(f"\nWhat stops one more of {one_line(shape['name'])}:", end="")
        if shape["summary"] and (short or not shape["reasons"]):
            print(f"\n{one_line(shape['summary'])}", end="" if shape["reasons"] else "\n")
        _print_reasons(shape["reasons"])
    if shape["leftOver"]:
        print(f"Left over: {one_line(first_few(shape['leftOver'], shown=10))}")
    _print_changes("Any one of these would make one more fit", shape["changes"] if short else [])


def _print_changes(heading: str, changes: list[Answer]) -> None:
    print_section(heading, (f"{each['change']} ({_nodes(each['nodes'])})" for each in changes))


def _print_reasons(reasons: list[Answer]) -> None:
    if reasons:
        print()
        rows = [
            (each["nodes"], each["predicate"], each["reason"], first_few(each["examples"], each["nodes"]))
            for each in reasons
        ]
        print_table(("NODES", "PREDICATE", "FIRST REASON", "SUCH AS"), rows)


def _details(report: Answer) -> str:
    return "; ".join(blocker["detail"] for blocker in report["blockers"])


def _nodes(count: int) -> str:
    return f"{count:,} node{'' if count == 1 else 's'}"
