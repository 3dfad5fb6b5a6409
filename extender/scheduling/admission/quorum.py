"""Whether a gang may be planned, and if not, what it is waiting for."""

from collections import Counter
from typing import NamedTuple

from extender.checks.policy import described
from extender.model.gangs import GangKey
from extender.scheduling.admission.gang import Gang, GangState, Standing
from extender.scheduling.pending import Pending

RUNNING = Standing(GangState.RUNNING)


class Quorum(NamedTuple):
    """What a plan must find room for."""

    candidates: list[Pending]
    wanted: int
    by_role: Counter[str]
    """So many of them must be of each role."""


def quorum_of(gang: Gang) -> Quorum | Standing:
    members = {state: each for state, each in gang.pending.items() if not each.problem}
    started = bool(gang.bound) or any(state.assumption for state in members)
    if started and any(each.size == gang.size for each in members.values()):
        # No newcomer may keep a gang that is partly placed from being completed.
        members = {state: each for state, each in members.items() if each.size in (None, gang.size)}
    sizes = {member.size for member in members.values() if member.size is not None}
    if len(sizes) > 1 and not gang.running:
        listed = ", ".join(map(str, sorted(sizes)[:5]))
        return Standing(GangState.INVALID, f"its members disagree about its size: {listed}")
    if len(sizes) == 1:
        gang.size = sizes.pop()
    elif members and not sizes and not started:
        gang.size = None
    minimum = gang.minimum
    if minimum is None:
        if not members:
            return Standing(GangState.INVALID, next((each.problem for each in gang.pending.values()), ""))
        return _without_size(gang)
    present = [state for state, member in members.items() if member.schedulable]
    placed = [*gang.bound.values(), *gang.succeeded.values()]
    # Too few to complete it, so the others have been and gone.
    gang.running |= len(placed) >= minimum or (gang.inherited and len(placed) + len(members) < minimum)
    gang.inherited = False
    if gang.running or minimum <= 1:
        return RUNNING
    role_minimums = Counter(gang.group.role_minimums if gang.group else {})

    def lacking(among: list[Pending]) -> str:
        return _lacking([*placed, *(members[state].role for state in among)], minimum, role_minimums)

    if reason := lacking(present):
        return Standing(GangState.INCOMPLETE, reason)
    if checks := {check for state in present for check in members[state].open_checks}:
        present = [state for state in present if not members[state].open_checks]
        if not started or lacking(present):
            return Standing(GangState.CHECKS, described(tuple(sorted(checks))))
    placed += [members[state].role for state in present if state.assumption is not None]
    candidates = [state for state in present if state.assumption is None]
    return Quorum(candidates, max(0, minimum - len(placed)), role_minimums - Counter(placed))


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
