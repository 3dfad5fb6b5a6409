"""Wakes refused pods as room appears. The scheduler hears of no change that only we can see."""

from extender.cluster.arrays import Mask
from extender.scheduling.context import Context
from extender.scheduling.pending import Pending, Search
from extender.scheduling.steering import MAX_STRIKES, Steering

# Binds that were in flight while we listed land within this time.
ADOPTION_DELAY_SECONDS = 0.5
# Per round, so that the verbs are served in between.
_MAX_WOKEN = 100


class Waker:
    def __init__(self, context: Context, steering: Steering) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering
        self._adopt_at: float | None = None
        self._seen: tuple[int, int] | None = None

    def adopt_soon(self) -> None:
        self._adopt_at = self._context.clock() + ADOPTION_DELAY_SECONDS

    def look_again(self) -> None:
        self._seen = None

    def run_round(self) -> None:
        context = self._context
        if not context.synced or not self._pods.leading:
            return
        if (
            self._adopt_at is not None
            and context.clock() >= self._adopt_at
            and context.settings.scheduler_binds
        ):
            self._adopt_at = None
            self._adopt()
        for state in list(self._pods.waiting.values()):
            self._steering.run_timers(state)
        if context.settings.scheduler_binds and self._seen != self._progress():
            finished = self._wake_placeable()
            self._seen = self._progress() if finished else None

    def _progress(self) -> tuple[int, int]:
        return self._context.cluster.version, self._context.totals.refusals

    def _adopt(self) -> None:
        """We may have refused any unschedulable pod before we started, or while another replica led."""
        for state in list(self._pods.pending.values()):
            if state.assumption or state.search or not self._pods.is_ours(state.pod):
                continue
            if state.pod.is_unschedulable:
                self._pods.search_of(state).refused = True
                if state.nominated and not self._steering.awaits_victims(state):
                    self._steering.steer(state, state.nominated)
            self._pods.settle(state)
        self.look_again()

    def _wake_placeable(self) -> bool:
        """Each woken pod reserves its node, so no more are woken than fit. Returns False if cut short."""
        parked = [
            (state, state.search)
            for state in self._pods.waiting.values()
            if state.search is not None and _is_parked(state, state.search)
        ]
        parked.sort(
            key=lambda each: (-each[0].pod.spec.priority, each[0].pod.metadata.creation_timestamp or "")
        )
        feasible_by_class: dict[tuple[str, int], Mask | None] = {}
        woken = 0
        for state, search in parked:
            if self._wake_if_placeable(state, search, feasible_by_class):
                woken += 1
                if woken == _MAX_WOKEN:
                    return False
                feasible_by_class = {key: None for key, mask in feasible_by_class.items() if mask is None}
        return True

    def _wake_if_placeable(
        self, state: Pending, search: Search, known: dict[tuple[str, int], Mask | None]
    ) -> bool:
        context, pod = self._context, state.pod
        context.ledger.view_as(pod.spec.priority)
        own_hold = context.ledger.get(pod.uid)
        if own_hold is not None:
            context.ledger.release(pod.uid)
            known = {}
        key, class_id = self._pods.class_of(state)
        if (class_id, pod.spec.priority) not in known:
            mask = context.classes.peek(key, bypass=context.opt_outs.check(pod.metadata)).fits()
            known[class_id, pod.spec.priority] = mask if mask.any() else None
        feasible = known[class_id, pod.spec.priority]
        rows = None if feasible is None else self._steering.candidates(search, feasible)
        placeable = rows is not None and len(rows) > 0
        if rows is not None and placeable:
            row = context.nodes.row(own_hold.node if own_hold else "")
            if row not in rows:
                row = context.best_of(pod, rows, bypass=context.opt_outs.check(pod.metadata))
            context.totals.wakes += 1
            self._steering.steer(state, context.nodes.names[row])
        elif state.target is not None and not any(map(context.ledger.get, state.target.victims)):
            # The victims are gone and it still does not fit. Its next attempt plans again.
            self._steering.drop_target(state)
            self._steering.back_off(state, exhausted=False)
        if placeable or own_hold is not None:
            self._pods.settle(state)
        return placeable


def _is_parked(state: Pending, search: Search) -> bool:
    if not search.refused or state.assumption is not None or state.pod.metadata.deletion_timestamp:
        return False
    return search.strikes < MAX_STRIKES if state.target is None else bool(state.target.victims)
