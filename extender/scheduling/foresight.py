"""`steering.nominateAhead`: steers a pod before its first attempt if the window would probably miss."""

from collections import deque

import numpy as np

from extender.cache.rule_verdicts import Unanswered
from extender.model.window import SMALLEST_WINDOW
from extender.scheduling.admission.gate import Gate
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry
from extender.scheduling.pending import Pending
from extender.scheduling.steering import Steering

# Per round, so that the verbs are served in between.
_MAX_CONSIDERED = 50


class Foresight:
    def __init__(self, context: Context, steering: Steering, gate: Gate) -> None:
        self._context = context
        self._pods = context.pods
        self._steering = steering
        self._gate = gate
        self._arrivals = deque[Pending]()

    def note_arrival(self, state: Pending) -> None:
        settings, pod = self._context.settings, state.pod
        # The scheduler does not try a gated pod, and knows more than we do about disks and devices.
        foreseeable = not pod.spec.scheduling_gates and not pod.uses_disks_or_devices
        if settings.config.steering.nominate_ahead and settings.live and foreseeable:
            self._arrivals.append(state)

    def run_round(self) -> bool:
        """Returns whether it stopped with work left."""
        if not self._context.synced:
            return False
        for _ in range(min(len(self._arrivals), _MAX_CONSIDERED)):
            state = self._arrivals.popleft()
            tried = state.assumption or state.search or state.passed or state.nominated
            if self._pods.is_current(state) and self._pods.is_ours(state.pod) and not tried:
                self._consider(state)
        return bool(self._arrivals)

    def _consider(self, state: Pending) -> None:
        context, pod = self._context, state.pod
        if pod.is_unschedulable or pod.metadata.deletion_timestamp or context.opt_outs.check(pod.metadata):
            return
        if self._gate.reason(state):
            return
        context.ledger.view_as(pod.spec.priority)
        verdicts = Inquiry(context, pod, bypass=False).verdicts(context.cache.key_of(pod))
        try:
            feasible = np.flatnonzero(verdicts.fits())
        except Unanswered:
            return
        # A window is then expected to hold less than one node that fits.
        if 0 < len(feasible) * SMALLEST_WINDOW < np.count_nonzero(verdicts.offerable()):
            context.totals.steered += 1
            self._steering.steer(state, context.nodes.names[context.best_of(pod, feasible, bypass=False)])
            self._pods.settle(state)
