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
    print_section("Held back", answer["waiting"])
    _print_reasons(answer["reasons"])
    changes = (f"{each['change']} ({_nodes(each['nodes'])})" for each in answer["changes"])
    print_section("Any one of these would make it fit", changes)
    if answer["nearestMisses"] and not answer["changes"]:
        print("\nNo single change that was tried makes it fit.")
    print_section("Nearest misses", (f"{each['node']} {_details(each)}" for each in answer["nearestMisses"]))
    print_section("Not evaluated", answer["notEvaluated"])
    if answer["perNode"]:
        print()
        print_table(
            ("NODE", "BLOCKERS"), [(each["node"], _details(each) or "fits") for each in answer["perNode"]]
        )


def print_capacity(answer: Answer, *, per_node: bool) -> None:
    rows = [
        (
            shape["name"],
            shape.get("wanted", "-"),
            f"{shape['replicas']}+" if shape["atLeast"] else shape["replicas"],
            shape["nodes"],
            first_few([f"{zone}: {count}" for zone, count in shape["zones"].items()], shown=6),
        )
        for shape in answer["shapes"]
    ]
    print_table(("SHAPE", "WANTED", "FIT", "NODES", "ZONES"), rows)
    for shape in answer["shapes"]:
        if shape["reasons"]:
            print(f"\nWhat stops one more of {one_line(shape['name'])}:", end="")
            _print_reasons(shape["reasons"])
    if per_node and answer["placements"]:
        print()
        placements = [(each["node"], each["shape"], each["replicas"]) for each in answer["placements"]]
        print_table(("NODE", "SHAPE", "REPLICAS"), placements)
    notes = []
    if any(shape["atLeast"] for shape in answer["shapes"]):
        notes.append("Counting stopped at its limit of work where there is a +, so more may fit.")
    if answer["orderDependent"]:
        notes.append("The count depends on the order of placement, so the scheduler may reach another.")
    print_section("Notes", [*notes, *answer["notes"]])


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
