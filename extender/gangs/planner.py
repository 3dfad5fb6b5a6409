"""Finds a node for each member of a gang: the solver, tried on the roles in a few orders."""

import random
from collections import Counter
from itertools import islice

import numpy as np

from extender.cache.cache import Cache
from extender.cluster.arrays import Mask
from extender.gangs.quorum import Quorum, plural
from extender.gangs.roles import Role, confinements, counted_by_others, most_copies
from extender.pods.pending import PendingPod
from extender.solver.plan import Demand
from extender.solver.solve import solve
from extender.solver.view import View

# Planning one gang again and again takes at most a tenth of the time.
PAUSE_PER_PLANNING_SECOND = 10
_DOMAINS_TRIED = 3
_REASONS_SHOWN = 3
_SCHEDULER_REFUSED = "node(s) were refused by the scheduler"
_ONE = np.ones(1, np.int64)

GangPlan = dict[PendingPod, str]


def plan(cache: Cache, quorum: Quorum, roles: list[Role], *, heed_scheduler: bool) -> GangPlan | str:
    """A node for enough members, or what is short. It changes nothing."""
    # Moving a member takes a write, and its bind may already be under way.
    hints = {state: state.planned.node if state.planned else state.nominated for state in quorum.candidates}
    hints = {state: node for state, node in hints.items() if node}
    attempt = _Attempt(cache, quorum, heed_scheduler, hints, packing=False)
    order, first = roles, counted_by_others(cache, roles)
    if len(roles) > 1:
        order = sorted(roles, key=lambda role: (role not in first, attempt.room_for(role)))
    if attempt.run(order):
        return attempt.plan
    stuck = attempt.shortages()
    if not attempt.plan:
        return next(iter(stuck.values()))
    # What was placed first may have scattered the room that the others need, or led them to a small domain.
    stuck_first = sorted(order, key=lambda role: (role not in first, role not in stuck))
    retries = [(stuck_first, True)] if len(roles) > 1 or hints else []
    confined = confinements(view_for(cache, quorum), order, quorum.wanted)
    retries += [(each, False) for each in islice(confined, _DOMAINS_TRIED)]
    most = len(attempt.plan)
    for changed_roles, packing in retries:
        attempt = _Attempt(cache, quorum, heed_scheduler, {}, packing)
        if attempt.run(changed_roles):
            return attempt.plan
        if not packing and len(attempt.plan) > most:
            stuck, most = attempt.shortages(), len(attempt.plan)
    return next(iter(stuck.values()))


def view_for(cache: Cache, quorum: Quorum) -> View:
    """Without what the members hold now."""
    return View(cache, quorum.priority, [state.pod.uid for state in quorum.candidates])


class _Attempt:
    def __init__(
        self, cache: Cache, quorum: Quorum, heed_scheduler: bool, hints: GangPlan, packing: bool
    ) -> None:
        self.plan: GangPlan = {}
        self._view, self._nodes = view_for(cache, quorum), cache.cluster.nodes
        self._heed_scheduler, self._hints, self._packing = heed_scheduler, hints, packing
        self._owed = Counter(quorum.by_role)
        self._spare = quorum.wanted - self._owed.total()
        self._stuck: dict[Role, None] = {}
        # Ties always break the same way, or a gang that does not fit would keep changing its reason.
        self._ties = random.Random(0)

    def room_for(self, role: Role) -> int:
        """How many of its pods the cluster has resources for, on the nodes that fit."""
        fitting = self._view.verdicts(self._view.key_of(role.pod), fresh=role.fresh).fits() & role.permitted
        return int(most_copies(self._view, role.pod)[fitting].sum())

    def run(self, roles: list[Role]) -> bool:
        # A role that needs to be near another may fit once that is placed.
        placed_before = -1
        while placed_before < len(self.plan):
            placed_before = len(self.plan)
            self._stuck.clear()
            for role in roles:
                self._place_role(role)
        return self._spare <= 0 and not +self._owed

    def shortages(self) -> dict[Role, str]:
        """What is short for each role that did not fit."""
        return {role: self._shortage(role) for role in self._stuck}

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
            count = min(len(members), self._wanted(role))
            demand = Demand(role.pod, count, self._allowed(role, refused), role.fresh, packed=self._packing)
            found = solve(self._view, [demand], scored=not self._packing, ties=self._ties)
            for state, node in zip(members, found.nodes(), strict=False):
                self._take(role, state, node)
            if not found.is_complete:
                self._stuck[role] = None

    def _follow_hint(self, role: Role, state: PendingPod) -> bool:
        node, view = self._hints.get(state, ""), self._view
        row = self._nodes.row(node)
        if not (self._wanted(role) and role.permitted.item(row) and node not in self._refused(state)):
            return False
        if not view.verdicts(view.key_of(role.pod), fresh=role.fresh).fits_row(row):
            return False
        view.add(role.pod, np.array([row]), _ONE)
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

    def _shortage(self, role: Role) -> str:
        verdicts = self._view.verdicts(self._view.key_of(role.pod), fresh=role.fresh)
        causes = Counter[str]()
        for reason, nodes in role.rule_reasons:
            causes[reason] += nodes
        for failure in verdicts.failures(np.flatnonzero(role.permitted)):
            causes.update(dict.fromkeys(failure.reasons, len(failure.rows)))
        causes[_SCHEDULER_REFUSED] = int(np.count_nonzero(verdicts.fits() & role.permitted))
        commonest = sorted(+causes, key=lambda reason: (-causes[reason], reason))[:_REASONS_SHOWN]
        fitting = sum(each in self.plan for each in role.members)
        wanted = min(len(role.members), fitting + self._wanted(role))
        return (
            f"{fitting} of {wanted} {plural(role.name)} fit: {', '.join(commonest) or 'there are no nodes'}"
        )
