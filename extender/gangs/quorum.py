"""Whether a gang may be planned, and if not, what it is waiting for."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from extender.checks.policy import described
from extender.gangs.gang import Gang, GangState, Member, Standing
from extender.model.gangs import GangKey
from extender.model.topology import Topology, pod_set_of
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Binding, Planned

RUNNING = Standing(GangState.RUNNING)
# The search for each goes over those before it again.
MAX_POD_SETS = 20
PLACED_SINGLY = (GangState.RUNNING, GangState.LEFT)


class Scope(NamedTuple):
    """Members that must, or would like to, share a value of each of these node labels."""

    pod_set: str
    """Empty for the whole gang."""
    required: tuple[str, ...]
    preferred: tuple[str, ...]
    anchors: list[str]
    """The nodes of those that have one already."""


class Quorum(NamedTuple):
    """What a plan must find room for."""

    candidates: list[PendingPod]
    wanted: int
    by_role: Counter[str]
    """So many of them must be of each role."""
    priority: int
    scopes: list[Scope]
    bound: Collection[str] = ()
    """The UIDs of its bound members."""
    outranks: Collection[str] = ()
    """The UIDs of pods whose reservations it may take, whatever their priority."""
    heeds_scheduler: bool = True
    """Whether a member stays off the nodes that the scheduler has refused it."""


class Headcount(NamedTuple):
    outcome: Quorum | Standing
    size: int | None
    running: bool
    """These two are for the leader to keep, once it acts on the outcome."""


def count_members(gang: Gang) -> Headcount:
    """It changes nothing."""
    if gang.left_to_scheduler:
        return Headcount(Standing(GangState.LEFT), gang.size, gang.running)
    members = {state: each for state, each in gang.pending.items() if not each.problem}
    if unmet := [each.topology for each in members.values() if isinstance(each.topology, str)]:
        return Headcount(Standing(GangState.INVALID, unmet[0]), gang.size, gang.running)
    if len({each.topology for each in members.values()}) > MAX_POD_SETS:
        too_many = Standing(
            GangState.INVALID, f"its members make over {MAX_POD_SETS} different topology requests"
        )
        return Headcount(too_many, gang.size, gang.running)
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
    running = (
        gang.running or placed >= max(1, minimum) or (gang.inherited and placed + len(members) < minimum)
    )
    # The first member decides the domain of all, so it needs a plan even if it is the whole minimum.
    singly = running or (minimum <= 1 and not any(each.topology for each in members.values()))
    if not singly:
        return Headcount(_quorum(gang, members, max(1, minimum), started), size, running)
    return Headcount(RUNNING, size, running)


def scopes_of(gang: Gang, *, with_planned: bool = False) -> list[Scope]:
    """A request for the whole gang makes those for its pod sets count for the whole gang too."""
    requests = {each.topology for each in gang.pending.values() if isinstance(each.topology, Topology)}
    if not requests:
        return []
    whole = any(not each.pod_set for each in requests)
    placed = [(each.pod_set, each.node) for each in gang.bound.values()]
    for state in gang.pending:
        if isinstance(state.phase, (Assumed, Binding)) or (with_planned and isinstance(state.phase, Planned)):
            placed.append((pod_set_of(state.pod), state.phase.node))
    scopes = []
    for name in [""] if whole else sorted({each.pod_set for each in requests}):
        own = [each for each in requests if name in ("", each.pod_set)]
        required = tuple(sorted({key for each in own for key in each.required}))
        preferred = tuple(sorted({key for each in own for key in each.preferred}))
        scopes.append(Scope(name, required, preferred, [node for of, node in placed if name in ("", of)]))
    return sorted(scopes, key=lambda each: not each.required)


def _quorum(gang: Gang, members: dict[PendingPod, Member], minimum: int, started: bool) -> Quorum | Standing:
    present = [state for state, member in members.items() if member.schedulable]
    placed = [*(each.role for each in gang.bound.values()), *gang.succeeded.values()]
    role_minimums = Counter(gang.group.role_minimums if gang.group else {})

    def lacking(among: list[PendingPod]) -> str:
        return _lacking([*placed, *(members[state].role for state in among)], minimum, role_minimums)

    if reason := lacking(present):
        return Standing(GangState.INCOMPLETE, reason)
    if checks := {check for state in present for check in members[state].open_checks}:
        present = [state for state in present if not members[state].open_checks]
        if not started or lacking(present):
            return Standing(GangState.CHECKS, described(tuple(sorted(checks))))
    present = [state for state in present if not members[state].spec.scheduling_gates]
    if lacking(present):
        return Standing(GangState.GATED, "eqclass is removing its members' scheduling gate")
    placed += [members[state].role for state in present if state.is_placed]
    candidates, wanted = [state for state in present if not state.is_placed], max(0, minimum - len(placed))
    return Quorum(
        candidates, wanted, role_minimums - Counter(placed), gang.priority, scopes_of(gang), gang.bound
    )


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
