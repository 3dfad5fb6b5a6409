"""Finds a node for each member of a gang: the solver, tried on the roles in a few orders."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cluster.arrays import Integers, Mask
from extender.cluster.ledger import Occupant
from extender.gangs.gang import GangPlan
from extender.gangs.quorum import Quorum, plural
from extender.gangs.roles import Role, confinements, counted_by_others, most_copies
from extender.model.quantity import amount_of, counted
from extender.pods.pending import PendingPod
from extender.pods.phases import Collecting
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View

# Planning one gang again and again takes at most a tenth of the time.
PAUSE_PER_PLANNING_SECOND = 10
_DOMAINS_TRIED = 3
_REASONS_SHOWN = 3
_SCHEDULER_REFUSED = "node(s) were refused by the scheduler"
_ONE = np.ones(1, np.int64)


def search(
    cache: Cache, quorum: Quorum, roles: list[Role], hints: GangPlan, gone: Sequence[Occupant] = ()
) -> "Attempt":
    """An attempt that fits, or else the one that tells best what is short. It changes nothing."""
    best = Attempt(view_for(cache, quorum, gone), quorum, hints)
    order = best.in_order(cache, roles)
    if best.run(order) or not best.plan:
        return best
    # What was placed first may have scattered the room that the others need, or led them to a small domain.
    first = counted_by_others(cache, roles)
    stuck_first = sorted(order, key=lambda role: (role not in first, role not in best.stuck))
    retries = [(stuck_first, True)] if len(roles) > 1 or hints else []
    confined = confinements(view_for(cache, quorum, gone), order, quorum.wanted)
    retries += [(each, False) for each in islice(confined, _DOMAINS_TRIED)]
    for changed_roles, packing in retries:
        attempt = Attempt(view_for(cache, quorum, gone), quorum, {}, packing=packing)
        if attempt.run(changed_roles):
            return attempt
        if not packing and len(attempt.plan) > len(best.plan):
            best = attempt
    return best


def hints_of(quorum: Quorum) -> GangPlan:
    """Where members hold room now. Moving one takes a write, and its bind may already be under way."""
    hints = {}
    for state in quorum.candidates:
        held = state.phase if isinstance(state.phase, Collecting) else state.planned
        if node := held.node if held else state.nominated:
            hints[state] = node
    return hints


def view_for(cache: Cache, quorum: Quorum, gone: Sequence[Occupant] = ()) -> View:
    """Without what the members hold now."""
    view = View(cache, quorum.priority, [*(state.pod.uid for state in quorum.candidates), *quorum.outranks])
    view.remove(*gone)
    return view


class Attempt:
    """Places members on a view. Once more room has been made there, `run` goes on where it stopped."""

    def __init__(self, view: View, quorum: Quorum, hints: GangPlan, *, packing: bool = False) -> None:
        self.view = view
        self.plan: GangPlan = {}
        self.stuck: dict[Role, None] = {}
        self.victims: list[Occupant] = []
        """The pods that the view lacks, and without which the plan holds."""
        self.fill_order: Integers | None = None
        """When packing: by row, the highest is filled first."""
        self._nodes = view.cluster.nodes
        self._heed_scheduler, self._hints, self._packing = quorum.heeds_scheduler, hints, packing
        self._class: tuple[Role | None, int, ClassKey] = None, 0, ClassKey((), ())
        """That of the last member, which is the next one's too unless something has changed."""
        self._owed = Counter(quorum.by_role)
        self._spare = quorum.wanted - self._owed.total()
        # Ties always break the same way, or a gang that does not fit would keep changing its reason.
        self._ties = random.Random(0)

    @property
    def fits(self) -> bool:
        return self._spare <= 0 and not +self._owed

    def in_order(self, cache: Cache, roles: list[Role]) -> list[Role]:
        """Those that only count towards another's spread, then those with the least room."""
        if len(roles) < 2:
            return roles
        first = counted_by_others(cache, roles)
        return sorted(roles, key=lambda role: (role not in first, self._room_for(role)))

    def run(self, roles: list[Role]) -> bool:
        # A role that needs to be near another may fit once that is placed.
        placed_before = -1
        while placed_before < len(self.plan):
            placed_before = len(self.plan)
            self.stuck.clear()
            for role in roles:
                self._place_role(role)
        return self.fits

    def shortage(self, where: str = "") -> str:
        """What is short for the first role that did not fit, and how much for the whole gang."""
        owed, spare, pods, amounts = Counter(self._owed), max(0, self._spare), 0, Counter[str]()
        for role in self.stuck:
            left = sum(each not in self.plan for each in role.members)
            own = min(left, owed[role.name])
            more = min(left - own, spare)
            owed[role.name], spare, pods = owed[role.name] - own, spare - more, pods + own + more
            amounts.update({name: amount * (own + more) for name, amount in role.pod.demand.amounts})
        requests = ", ".join(amount_of(*each) for each in (+amounts).items())
        lack = f"it lacks room for {counted(pods, 'pod')}" + (f" ({requests})" if requests else "")
        return f"{self._shortage(next(iter(self.stuck)), where)}; {lack}"

    def _room_for(self, role: Role) -> int:
        """How many of its pods the cluster has resources for, on the nodes that fit."""
        fitting = self.view.verdicts(self.view.key_of(role.pod), fresh=role.fresh).fits() & role.permitted
        return int(most_copies(self.view, role.pod)[fitting].sum())

    def _place_role(self, role: Role) -> None:
        left, before = [state for state in role.members if state not in self.plan], 0
        # Spread may admit a member to its node only once others are on theirs.
        while self._hints and before != len(left):
            before = len(left)
            left = [state for state in left if not self._follow_hint(role, state)]
        by_refusals: dict[frozenset[str], list[PendingPod]] = {}
        for state in left:
            by_refusals.setdefault(self._refused(state), []).append(state)
        for refused, members in by_refusals.items():
            count, allowed = min(len(members), self._wanted(role)), self._allowed(role, refused)
            pods = [state.pod for state in members] if role.pod.demand.volumes else ()
            demand = Demand(role.pod, count, allowed, role.fresh, pods, self._packing, self.fill_order)
            found = solve(self.view, [demand], scored=not self._packing, ties=self._ties)
            for state, node in zip(members, found.nodes(), strict=False):
                self._take(role, state, node)
            if not found.is_complete:
                self.stuck[role] = None

    def _follow_hint(self, role: Role, state: PendingPod) -> bool:
        node, view = self._hints.get(state, ""), self.view
        row = self._nodes.row(node)
        if not (self._wanted(role) and role.permitted.item(row) and node not in self._refused(state)):
            return False
        if state.pod.demand.volumes or self._class[:2] != (role, view.cluster.class_version):
            self._class = role, view.cluster.class_version, view.key_of(state.pod)
        if not view.verdicts(self._class[2], fresh=role.fresh).fits_row(row):
            return False
        view.add(state.pod, np.array([row]), _ONE, [(state.pod, row)])
        self._take(role, state, node)
        return True

    def _wanted(self, role: Role) -> int:
        return max(0, self._spare) + self._owed[role.name]

    def _take(self, role: Role, state: PendingPod, node: str) -> None:
        self.plan[state] = node
        if self._owed[role.name] > 0:
            self._owed[role.name] -= 1
        else:
            self._spare -= 1

    def _refused(self, state: PendingPod) -> frozenset[str]:
        return state.attempts.excluded | state.attempts.passed_over if self._heed_scheduler else frozenset()

    def _allowed(self, role: Role, refused: frozenset[str]) -> Mask:
        allowed = role.permitted.copy()
        allowed[self._nodes.rows(list(refused))] = False
        return allowed

    def _shortage(self, role: Role, where: str) -> str:
        verdicts = self.view.verdicts(self.view.key_of(role.pod), fresh=role.fresh)
        causes = Counter[str]()
        for reason, nodes in role.rule_reasons:
            causes[reason] += nodes
        for failure in verdicts.failures(np.flatnonzero(role.permitted)):
            causes.update(dict.fromkeys(failure.reasons, len(failure.rows)))
        causes[_SCHEDULER_REFUSED] = int(np.count_nonzero(verdicts.fits() & role.permitted))
        commonest = sorted(+causes, key=lambda reason: (-causes[reason], reason))[:_REASONS_SHOWN]
        fitting = sum(each in self.plan for each in role.members)
        wanted = min(len(role.members), fitting + self._wanted(role))
        why = ", ".join(commonest) or "there are no nodes"
        return f"{fitting} of {wanted} {plural(role.name)} fit{where}: {why}"
