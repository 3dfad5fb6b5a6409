"""Tells members why their gang waits when their scheduling message cannot.

A pod that fails the scheduler's own filters on every node never reaches us, as on any full cluster.
"""

from dataclasses import dataclass, field
from itertools import islice

from extender.gangs.gang import Gang, GangState, of_gang
from extender.gangs.roster import Roster
from extender.model.api_server import Event
from extender.scheduling.events import Events

_MEMBERS_TOLD = 32
_PAUSE_SECONDS = 10.0


@dataclass
class GangEvents:
    roster: Roster
    events: Events
    _told: dict[Gang, tuple[str, float]] = field(default_factory=dict)

    def run_round(self, now: float) -> None:
        self._told = {gang: told for gang, told in self._told.items() if gang in self.roster.unfinished}
        for gang in self.roster.unfinished:
            note, (told, again_at) = of_gang(gang.key, gang.standing.reason), self._told.get(gang, ("", now))
            if gang.standing.state is not GangState.NO_ROOM or note == told or now < again_at:
                continue
            pods = [state.pod for state in islice(gang.pending, _MEMBERS_TOLD)]
            # Until the scheduler has tried them all, it may yet give them the reason.
            if all(pod.is_unschedulable or pod.spec.scheduling_gates for pod in pods):
                self._told[gang] = note, now + _PAUSE_SECONDS
                for pod in pods:
                    if not any(note in each.message for each in pod.status.conditions):
                        name = pod.spec.scheduler_name
                        self.events.add(Event.about(pod.metadata, name, "WaitingForGang", "Scheduling", note))
