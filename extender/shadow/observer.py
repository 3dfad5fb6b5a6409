"""`serve --shadow`: judges each placement of the stock scheduler on the state just before it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from extender.model.errors import Unavailable
from extender.model.kinds import POD, Kind, KubeObject
from extender.model.pod import Pod
from extender.scheduling.engine import Engine
from extender.shadow.judge import Dispute, Judge
from extender.shadow.read_only import REFUSAL
from extender.shadow.recent_changes import Changes

log = logging.getLogger(__name__)

# How far the scheduler's watches and ours may be apart.
LAG_SECONDS = 3.0
# The scheduler waits up to ten minutes for disks between its decision and the bind.
_LONGEST_BIND_SECONDS = 660.0
# Slow rules must not let events pile up without end. Past this, placements go unjudged.
_MAX_BACKLOG = 20_000
_TURN_SECONDS = 0.01
_REPORT_SECONDS = 60.0


class Shadow:
    """A Sink around the engine. Events wait their turn, so nothing changes while a rule is asked."""

    def __init__(self, engine: Engine) -> None:
        engine.set_leading(False)
        self._engine = engine
        self._changes = Changes(engine)
        self._judge = Judge(engine, self._changes)
        self.verdicts = self._judge.verdicts
        self._backlog = asyncio.Queue[Callable[[], Awaitable[None] | None]]()
        self._started = False
        self._pending_since: dict[str, float] = {}
        self._disputes: set[Dispute] = set()

    @property
    def watch_age_seconds(self) -> float:
        return self._engine.watch_age_seconds

    @watch_age_seconds.setter
    def watch_age_seconds(self, seconds: float) -> None:
        self._engine.watch_age_seconds = seconds

    def put(self, obj: KubeObject) -> None:
        if self._started:
            self._backlog.put_nowait(partial(self._put, obj))
        else:
            self._engine.put(obj)

    def remove(self, obj: KubeObject) -> None:
        self._in_turn(partial(self._apply, self._engine.remove, obj))

    def begin_list(self, kind: Kind[KubeObject]) -> None:
        self._in_turn(partial(self._engine.begin_list, kind))

    def retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        self._in_turn(partial(self._retain, kind, uids))

    def set_synced(self, synced: bool, /) -> None:
        self._in_turn(partial(self._engine.set_synced, synced))
        self._started |= synced

    def refuse_call(self) -> None:
        """A verb would hold room, which would falsify the trial."""
        raise Unavailable(REFUSAL)

    async def run(self) -> None:
        turn_began = time.monotonic()
        while True:
            if (waiting := (await self._backlog.get())()) is not None:
                await waiting
            if time.monotonic() - turn_began > _TURN_SECONDS:
                await asyncio.sleep(0)
                turn_began = time.monotonic()

    async def report(self) -> None:
        """Every minute in which a pod was placed, and at the end."""
        reported = dict(self.verdicts)
        try:
            while True:
                await asyncio.sleep(_REPORT_SECONDS)
                if reported != (reported := dict(self.verdicts)):
                    self._judge.summarize("so far")
        finally:
            while self._disputes:
                self._judge.settle(self._disputes.pop(), early=True)
            self._judge.summarize("summary")

    def _in_turn(self, step: Callable[[], None]) -> None:
        if self._started:
            self._backlog.put_nowait(step)
        else:
            step()

    async def _put(self, obj: KubeObject) -> None:
        pods = self._engine.pods
        # Only a pod that was seen pending was placed by a scheduler.
        state = pods.pending.get(obj.metadata.uid)
        ours = state is not None and state.pod.spec.scheduler_name in pods.scheduler_names
        if not (state and ours and isinstance(obj, Pod) and obj.spec.node_name):
            self._apply(self._engine.put, obj)
            return
        since = self._pending_since.get(obj.uid, 0.0)
        dispute = await self._judge.first_look(
            state.pod, obj.spec.node_name, overloaded=self._backlog.qsize() > _MAX_BACKLOG
        )
        self._apply(self._engine.put, obj)
        if dispute is not None:
            now = self._engine.clock()
            dispute.bound_at, dispute.since = now, max(since, now - _LONGEST_BIND_SECONDS) - LAG_SECONDS
            self._disputes.add(dispute)
            asyncio.get_running_loop().call_later(LAG_SECONDS, self._in_turn, partial(self._settle, dispute))

    def _settle(self, dispute: Dispute) -> None:
        self._disputes.remove(dispute)
        self._judge.settle(dispute)

    def _apply(self, change: Callable[[KubeObject], None], obj: KubeObject) -> None:
        now, uid = self._engine.clock(), obj.metadata.uid
        self._changes.before(obj)
        change(obj)
        self._changes.after(obj, now)
        if uid in self._engine.pods.pending:
            self._pending_since.setdefault(uid, now)
        else:
            self._pending_since.pop(uid, None)

    def _retain(self, kind: Kind[KubeObject], uids: set[str]) -> None:
        self._engine.retain(kind, uids)
        if self._started:
            self._changes.relisted_at = self._engine.clock()
        if kind is POD:
            self._pending_since = {uid: at for uid, at in self._pending_since.items() if uid in uids}
