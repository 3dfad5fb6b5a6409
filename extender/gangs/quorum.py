"""Whether a gang may be planned, and if not, what it is waiting for."""

from collections import Counter
from typing import NamedTuple

from extender.checks.policy import described
from extender.gangs.gang import Gang, GangState, Member, Standing
from extender.model.gangs import GangKey
from extender.pods.pending import PendingPod

RUNNING = Standing(GangState.RUNNING)


class Quorum(NamedTuple):
    """What a plan must find room for."""

    candidates: list[PendingPod]
    wanted: int
    by_role: Counter[str]
    """So many of them must be of each role."""
    priority: int


class Headcount(NamedTuple):
    outcome: Quorum | Standing
    size: int | None
    running: bool
    """These two are for the leader to keep, once it acts on the outcome."""


def count_members(gang: Gang) -> Headcount:
    """It changes nothing."""
    members = {state: each for state, each in gang.pending.items() if not each.problem}
    started, size = bool(gang.bound) or any(state.is_placed for state in members), gang.size
    if started and any(each.size == size for each in members.values()):
        # No newcomer may keep a gang that is partly placed from being completed.
        members = {state: each for state, each in members.items() if each.size in (None, size)}
    sizes = {member.size for member in members.values() if member.size is not None}
    if len(sizes) > 1 and not gang.running:
        listed = ", ".join(map(str, sorted(sizes)[:5]))
        return Headcount(
            Standing(GangState.INVALID, f"its members disagree about its size: {listed}"), size, False
        )
    if len(sizes) == 1:
        size = sizes.pop()
    elif members and not sizes and not started:
        size = None
    minimum = gang.minimum_for(size)
    if minimum is None:
        invalid = Standing(GangState.INVALID, next((each.problem for each in gang.pending.values()), ""))
        return Headcount(_without_size(gang) if members else invalid, size, gang.running)
    placed = len(gang.bound) + len(gang.succeeded)
    # Too few to complete it, so the others have been and gone.
    running = gang.running or placed >= minimum or (gang.inherited and placed + len(members) < minimum)
    return Headcount(
        RUNNING if running or minimum <= 1 else _quorum(gang, members, minimum, started), size, running
    )


def _quorum(gang: Gang, members: dict[PendingPod, Member], minimum: int, started: bool) -> Quorum | Standing:
    present = [state for state, member in members.items() if member.schedulable]
    placed = [*gang.bound.values(), *gang.succeeded.values()]
    role_minimums = Counter(gang.group.role_minimums if gang.group else {})

    def lacking(among: list[PendingPod]) -> str:
        return _lacking([*placed, *(members[state].role for state in among)], minimum, role_minimums)

    if reason := lacking(present):
        return Standing(GangState.INCOMPLETE, reason)
    if checks := {check for state in present for check in members[state].open_checks}:
        present = [state for state in present if not members[state].open_checks]
        if not started or lacking(present):
            return Standing(GangState.CHECKS, described(tuple(sorted(checks))))
    placed += [members[state].role for state in present if state.is_placed]
    candidates = [state for state in present if not state.is_placed]
    return Quorum(candidates, max(0, minimum - len(placed)), role_minimums - Counter(placed), gang.priority)


def plural(role: str) -> str:
    role = role[:63]
    return "members" if not role else f"{role}s" if role.endswith(("er", "or")) else f"{role} pods"


def missing_group(key: GangKey) -> str:
    kind = key.convention.sources[0].partition(".")[0]
    sizes = key.convention.sizes
    return f"its {kind} does not exist" + (f", and {sizes[0]} is missing" if sizes else "")


def _lacking(roles: list[str], minimum: int, role_minimums: Counter[str]) -> str:
    if len(roles) < minimum:
        return f"{len(roles)} of {minimum} members exist"
    existing = Counter(roles)
    for role in sorted(role_minimums - existing):
        return f"{existing[role]} of {role_minimums[role]} {plural(role)} exist"
    return ""


def _without_size(gang: Gang) -> Standing:
    group = gang.group
    if group is None:
        return Standing(GangState.MISSING_GROUP, missing_group(gang.key))
    problem = group.problem or f"it has no pod group {gang.key.part!r}"
    return Standing(GangState.INVALID, f"its {group.source} is invalid: {problem}")
