"""The part of a batch that binds planned gangs. Each is sent whole, even if the batch's time is up."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from extender.gangs.gang import Gang
from extender.gangs.gangs import Gangs
from extender.pods.phases import Binding, Planned
from extender.pods.tracker import PodTracker
from extender.scheduling.choices import Choices
from extender.scheduling.sending import Sender

# Well inside the httpTimeout. A gang that takes longer keeps its room, and the next call goes on with it.
LONGEST_HOLD_SECONDS = 5.0
# A bind is for the version of the pod that was judged, and the scheduler may just have written another.
_TRIES = 3


@dataclass
class GangBinds:
    pods: PodTracker
    gangs: Gangs
    sender: Sender
    choices: Choices

    async def send(
        self, gangs: list[Gang], called: str, deadline: float, may_go_on: Callable[[], bool]
    ) -> None:
        """No gang is begun after the deadline. The scheduler itself binds the pod with the UID `called`."""
        begun, last_moment = [], deadline + LONGEST_HOLD_SECONDS
        for gang in gangs:
            if gang.committed or time.monotonic() < deadline:
                begun.append(gang)
                await self._send(gang, called, last_moment, may_go_on)
        for _ in range(_TRIES - 1):
            await self.sender.wait_for_answers(last_moment)
            for gang in begun:
                await self._send(gang, called, last_moment, may_go_on)

    async def _send(self, gang: Gang, called: str, deadline: float, may_go_on: Callable[[], bool]) -> None:
        members = iter([each for each in gang.planned if each.pod.uid != called])
        while True:
            unsent = (each for each in members if isinstance(each.phase, Planned))
            if (first := next(unsent, None)) is None or time.monotonic() >= deadline:
                return
            if not (await self.sender.wait_for_slots(deadline) and may_go_on()):
                return
            some = [first, *islice(unsent, self.sender.free_slots - 1)]
            for state, node in self.gangs.take_for_batch(gang, some).items():
                self.pods.move(state, Binding(node, batched=True), "its gang is being bound")
                self.choices.record(state.pod.uid, node, None, 0, batched=True)
                self.sender.send(state, state.pod, node)
