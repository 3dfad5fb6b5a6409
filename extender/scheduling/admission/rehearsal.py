"""How a plan would come out, for listings and explanations. Nothing is reserved, and no rule is asked."""

import time

from extender.scheduling.admission.gang import Gang, GangState, Standing
from extender.scheduling.admission.planner import PAUSE_PER_PLANNING_SECOND, plan
from extender.scheduling.admission.quorum import Quorum
from extender.scheduling.admission.roles import roles_of
from extender.scheduling.admission.rulings import Rulings
from extender.scheduling.context import Context

# A smaller gang is planned within milliseconds.
_LARGE = 100


class Rehearsals:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._recent = dict[Gang, tuple[Quorum, Standing, float]]()

    def outcome(self, gang: Gang, quorum: Quorum) -> Standing:
        """For a gang that holds nothing. That of a large one is reused for a moment."""
        clock = self._context.clock
        self._recent = {each: recent for each, recent in self._recent.items() if clock() < recent[2]}
        if (recent := self._recent.get(gang)) is not None and recent[0] == quorum:
            return recent[1]
        started = time.perf_counter()
        standing = self._rehearse(gang, quorum)
        if len(quorum.candidates) >= _LARGE:
            pause = PAUSE_PER_PLANNING_SECOND * (time.perf_counter() - started)
            self._recent[gang] = quorum, standing, clock() + pause
        return standing

    def _rehearse(self, gang: Gang, quorum: Quorum) -> Standing:
        context = self._context
        context.ledger.view_as(gang.priority)
        with context.ledger.unnoticed():
            context.pods.lift_holds(quorum.candidates)
            roles = roles_of(context, quorum.candidates, Rulings(context).so_far)
            found = plan(context, quorum, roles, heed_scheduler=True)
            for state in quorum.candidates:
                context.pods.settle(state)
        return Standing(GangState.NO_ROOM, found) if isinstance(found, str) else Standing(GangState.FITS)
