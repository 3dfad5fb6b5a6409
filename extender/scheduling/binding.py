"""Writes bindings, for the bind verb and for the batch."""

import asyncio
from dataclasses import dataclass, field, replace

from extender.cache.cache import Cache
from extender.cache.rule_query import RuleFailed, RuleQuery
from extender.gangs.gangs import Gangs
from extender.model.api_server import ApiError, ClusterApi
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.pods.pending import PendingPod
from extender.pods.phases import Assumed, Binding
from extender.pods.tracker import PodTracker
from extender.predicates.coverage import doubted_filters
from extender.scheduling.assumptions import WAIT_SECONDS, Assumptions
from extender.solver.view import View

MAX_IN_FLIGHT = 256


@dataclass
class Binder:
    api: ClusterApi
    cache: Cache
    pods: PodTracker
    gangs: Gangs
    assumptions: Assumptions
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_IN_FLIGHT))

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> None:
        """The bind verb: check and claim in one step, then write the binding."""
        self.cache.cluster.require_sync()
        if (member := self.pods.pending.get(uid)) is not None and self.gangs.binds_with_others(member):
            await self._wait_for_gang(member, node)
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            self._give_up(self.pods.pending.get(uid))
            raise Unavailable(f"{MAX_IN_FLIGHT} binds are already in flight") from None
        try:
            if (state := await self._find(namespace, name, uid, node)) is not None:
                await self._check(state, node, claim=True)
                await self.write(state, state.pod)
        except ApiError as error:
            raise Unavailable(f"the bind failed: {error}") from None
        finally:
            self._slots.release()

    async def write(self, state: PendingPod, judged: Pod) -> None:
        """For a pod in the Binding phase. Raises ApiError unless the pod is then on that node."""
        phase, pods = state.phase, self.pods
        if not isinstance(phase, Binding):
            raise ApiError(409, "the pod was bound or deleted meanwhile")
        try:
            # The scheduler has not checked a batched pod, so no version but the one judged may be bound.
            await self.api.bind(judged.metadata, phase.node, unchanged=phase.batched)
        except ApiError as error:
            if error.status == 409:
                # The API server also answers 409 when the pod is already on that very node.
                found = await self.assumptions.settle_by_reading(state)
                if found is not None and found.spec.node_name == phase.node:
                    return
            elif error.definite and state.phase is phase:
                pods.release(state, "the bind was refused")
            raise
        else:
            if pods.is_current(state):
                pods.bound(state.pod, phase.node)
        finally:
            if state.phase is phase:
                pods.move(state, replace(phase, in_flight=False), "nobody knows whether the bind was stored")

    async def _find(self, namespace: str, name: str, uid: str, node: str) -> PendingPod | None:
        """None if the pod is already bound to that node."""
        cluster, pod = self.cache.cluster, None
        if uid not in self.pods.pending and cluster.ledger.get(uid) is None:
            try:
                pod = await self.api.read_pod(namespace, name)
            except ApiError as error:
                raise Unavailable(f"cannot read the pod: {error}") from None
            if pod is not None and pod.uid == uid:
                self.pods.from_call(pod)
        cluster.require_sync()
        state, occupant = self.pods.pending.get(uid), cluster.ledger.get(uid)
        if state is not None and (state.pod.metadata.namespace, state.pod.metadata.name) == (namespace, name):
            return state
        if (
            state is None
            and occupant is not None
            and (occupant.namespace, occupant.name) == (namespace, name)
        ):
            bound_to = occupant.node
        else:
            bound_to = pod.spec.node_name if pod is not None and pod.uid == uid else ""
        if not bound_to:
            raise Unavailable(f"there is no pending pod {f'{namespace}/{name}'!r} with the UID {uid!r}")
        if bound_to != node:
            raise Unavailable(f"the pod is already bound to {bound_to!r}")
        return None

    async def _wait_for_gang(self, state: PendingPod, node: str) -> None:
        await self._check(state, node, claim=False)
        if objection := await self.gangs.wait_for_the_others(state, node):
            self._give_up(state)
            raise Unavailable(objection)

    async def _check(self, state: PendingPod, node: str, *, claim: bool) -> None:
        query = RuleQuery(self.cache, state.pod, fresh=self.cache.opt_outs.check(state.pod.metadata))
        try:
            await query.decide(lambda: self._decide(state, query, node, claim))
        except RuleFailed:
            self._give_up(state)
            raise

    def _decide(self, state: PendingPod, query: RuleQuery, node: str, claim: bool) -> None:
        query.pod = state.pod
        if not self.pods.is_current(state):
            raise Unavailable("the pod was bound or deleted meanwhile")
        if isinstance(state.phase, Binding):
            raise Unavailable("an earlier bind of the pod is not settled yet")
        if objection := self._objection(state, query, node):
            self._give_up(state)
            raise Unavailable(objection)
        if claim:
            self.pods.move(state, Binding(node, batched=False), "the scheduler asks for the bind")

    def _objection(self, state: PendingPod, query: RuleQuery, node: str) -> str:
        cache, pod, phase = self.cache, state.pod, state.phase
        if node not in cache.cluster.nodes:
            return f"eqclass does not know the node {node!r}"
        if reason := self.gangs.why_not_bind(state, node):
            return reason
        rows = cache.cluster.nodes.rows([node])
        if isinstance(phase, Assumed) and phase.node == node and _is_unchanged(phase.checked_as, pod):
            # Only the user's rules are checked again: a disk may already have been made for that node.
            rules = query.verdicts(cache.key_of(pod)).once_assumed() if cache.rules.by_name else None
            reasons = [reason for reason, _ in rules.refusals(rows)] if rules else []
        else:
            key = cache.key_of(pod)
            verdicts = (
                View.for_pod(cache, pod).verdicts(key, fresh=query.fresh).with_rules(query.verdicts(key))
            )
            verdicts = verdicts.without(doubted_filters(pod, cache.cluster))
            reasons = [reason for failure in verdicts.failures(rows) for reason in failure.reasons]
        return f"the pod no longer fits {node!r}: {', '.join(reasons)}" if reasons else ""

    def _give_up(self, state: PendingPod | None) -> None:
        if state is not None:
            self.assumptions.forget_last_answer(state)


def _is_unchanged(before: Pod, now: Pod) -> bool:
    return before is now or (before.spec == now.spec and before.metadata.labels == now.metadata.labels)
