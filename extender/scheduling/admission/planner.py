"""Finds a node for each member of a gang, with the members before it counted.

It is greedy, so a gang that only a rare arrangement would fit may not be found to fit.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import islice

import numpy as np

from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.cluster.ledger import Hold
from extender.cluster.lookalikes import selectable_labels
from extender.scheduling.admission.quorum import Quorum, plural
from extender.scheduling.admission.roles import Role, confinements, copies, unsettling
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending

# Planning one gang again and again takes at most a tenth of the time.
PAUSE_PER_PLANNING_SECOND = 10
_DOMAINS_TRIED = 3
# Scoring every node takes as long as placing ten members.
_RANKINGS_PER_ROLE = 4
_REASONS_SHOWN = 3
_SCHEDULER_REFUSED = "node(s) were refused by the scheduler"

Plan = dict[Pending, str]


def plan(context: Context, quorum: Quorum, roles: list[Role], *, heed_scheduler: bool) -> Plan | str:
    """A plan, whose room the ledger then holds, or what is short. The members must hold nothing."""
    hints = {state: node for state in quorum.candidates if (node := _hint(state))}
    attempt = _Attempt(context, quorum, heed_scheduler, hints, packing=False)
    order, first = roles, unsettling(roles)
    if len(roles) > 1:
        order = sorted(roles, key=lambda role: (role not in first, attempt.latitude(role)))
    if attempt.run(order):
        return attempt.plan
    stuck = attempt.undo()
    if not attempt.plan:
        return next(iter(stuck.values()))
    # What was placed first may have scattered the room that the others need, or led them to a small domain.
    stuck_first = sorted(order, key=lambda role: (role not in first, role not in stuck))
    retries = [(stuck_first, True)] if len(roles) > 1 or hints else []
    retries += [(each, False) for each in islice(confinements(context, order, quorum.wanted), _DOMAINS_TRIED)]
    most = len(attempt.plan)
    for changed_roles, packing in retries:
        attempt = _Attempt(context, quorum, heed_scheduler, {}, packing)
        if attempt.run(changed_roles):
            return attempt.plan
        short = attempt.undo()
        if not packing and len(attempt.plan) > most:
            stuck, most = short, len(attempt.plan)
    return next(iter(stuck.values()))


def _hint(state: Pending) -> str:
    """Moving a member takes a write, and its bind may already be under way."""
    return state.seat.node if state.seat else state.nominated


class _Attempt:
    def __init__(
        self,
        context: Context,
        quorum: Quorum,
        heed_scheduler: bool,
        hints: Mapping[Pending, str],
        packing: bool,
    ) -> None:
        self.plan: Plan = {}
        self._context = context
        self._nodes = context.nodes
        self._heed_scheduler = heed_scheduler
        self._hints = hints
        self._packing = packing or context.settings.config.scoring.strategy == "MostAllocated"
        self._scored = not packing
        self._owed = Counter(quorum.by_role)
        self._spare = quorum.wanted - self._owed.total()
        self._verdicts: dict[tuple[object, ...], Verdicts] = {}
        self._stuck: dict[Role, Pending] = {}

    def latitude(self, role: Role) -> int:
        """How many of its pods the cluster has resources for, on the nodes that fit."""
        fitting = self._current(role, role.members[0]).fits() & role.permitted
        return int(copies(self._context, role.pod, fitting).sum())

    def run(self, roles: list[Role]) -> bool:
        # A role that needs to be near another may fit once that is placed.
        placed_before = -1
        while placed_before < len(self.plan):
            placed_before = len(self.plan)
            self._stuck.clear()
            for role in roles:
                self._place_role(role)
        return self._spare <= 0 and not +self._owed

    def undo(self) -> dict[Role, str]:
        """Returns what is short for each role that did not fit."""
        short = {role: self._shortage(role, state) for role, state in self._stuck.items()}
        for state in self.plan:
            self._context.ledger.release(state.pod.uid)
        return short

    def _place_role(self, role: Role) -> None:
        unhinted = [state for state in role.members if state not in self.plan]
        # Spread may admit a member to its node only once others are on theirs.
        before = 0
        while self._hints and before != len(unhinted):
            before = len(unhinted)
            unhinted = [state for state in unhinted if not self._follow_hint(role, state)]
        per_ranking = -(-len(unhinted) // _RANKINGS_PER_ROLE)
        for index, state in enumerate(unhinted):
            if not self._wants(role):
                return
            if index % per_ranking == 0:
                ranked, position = self._ranking(role, state), 0
            found = self._next_fitting(role, state, ranked, position)
            if found is not None:
                self._take(role, state, ranked.item(found))
                position = found if self._packing else found + 1
                continue
            self._stuck[role] = state
            if not self._refused(state):
                return

    def _follow_hint(self, role: Role, state: Pending) -> bool:
        row = self._nodes.row(self._hints.get(state, ""))
        if not (row and self._wants(role) and self._fits(role, state, row)):
            return False
        self._take(role, state, row)
        return True

    def _ranking(self, role: Role, state: Pending) -> Rows:
        """Best first, and with the nodes that spread or affinity may open later."""
        rows = np.flatnonzero(self._current(role, state).offerable() & role.permitted)
        if len(rows) < 2 or not self._scored:
            return rows
        bypass = self._context.opt_outs.check(state.pod.metadata)
        scores = self._context.scores.totals(state.pod, rows, bypass=bypass)
        # Ties always break the same way, or a gang that does not fit would keep changing its reason.
        return rows[np.argsort(np.random.default_rng(0).random(len(rows)) - scores)]

    def _next_fitting(self, role: Role, state: Pending, ranked: Rows, position: int) -> int | None:
        """The first place in the ranking from `position` on, going round at the end."""
        if position < len(ranked) and self._fits(role, state, ranked.item(position)):
            return position
        fitting = self._current(role, state).fits()
        if refused := self._refused(state):
            fitting[self._nodes.rows(refused)] = False
        places = np.flatnonzero(fitting[ranked])
        return places.item(places.searchsorted(position) % len(places)) if len(places) else None

    def _wants(self, role: Role) -> bool:
        return self._spare > 0 or self._owed[role.name] > 0

    def _fits(self, role: Role, state: Pending, row: int) -> bool:
        results = self._current(role, state).results
        return (
            role.permitted.item(row)
            and not any(result.codes.item(row) for result in results)
            and self._nodes.names[row] not in self._refused(state)
        )

    def _take(self, role: Role, state: Pending, row: int) -> None:
        self.plan[state] = node = self._nodes.names[row]
        self._context.ledger.hold(state.pod, node, Hold.PLANNED)
        if self._owed[role.name] > 0:
            self._owed[role.name] -= 1
        else:
            self._spare -= 1

    def _refused(self, state: Pending) -> set[str]:
        search = state.search
        return search.excluded | search.passed_over if search and self._heed_scheduler else set()

    def _current(self, role: Role, state: Pending) -> Verdicts:
        """The anti-affinity of a member that is placed can change the class of those that follow."""
        cluster = self._context.cluster
        repelling = cluster.counts.terms_repelling(selectable_labels(state.pod))
        identity = (role, *repelling)
        verdicts = self._verdicts.get(identity)
        if verdicts is None:
            verdicts = self._verdicts[identity] = Verdicts.fresh(
                self._context.cache.key_of(state.pod), cluster
            )
        else:
            verdicts.catch_up()
        return verdicts

    def _shortage(self, role: Role, state: Pending) -> str:
        verdicts, causes = self._current(role, state), Counter[str]()
        for reason, nodes in role.rule_reasons:
            causes[reason] += nodes
        for failure in verdicts.failures(np.flatnonzero(role.permitted)):
            causes.update(dict.fromkeys(failure.reasons, len(failure.rows)))
        causes[_SCHEDULER_REFUSED] = int(np.count_nonzero(verdicts.fits() & role.permitted))
        commonest = sorted(+causes, key=lambda reason: (-causes[reason], reason))[:_REASONS_SHOWN]
        fitting = sum(each in self.plan for each in role.members)
        wanted = min(len(role.members), fitting + max(0, self._spare) + self._owed[role.name])
        return (
            f"{fitting} of {wanted} {plural(role.name)} fit: {', '.join(commonest) or 'there are no nodes'}"
        )
