"""The bind verb: check and claim in one step, then write the binding."""

import asyncio

from extender.cache.rule_verdicts import NO_RULES
from extender.model.api_server import ApiError
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.scheduling.admission.gate import Gate
from extender.scheduling.assumptions import RECHECK_SECONDS, WAIT_SECONDS, Assumptions
from extender.scheduling.context import Context
from extender.scheduling.inquiry import Inquiry, RuleFailed
from extender.scheduling.pending import Assumption, Bind, Pending
from extender.scheduling.steering import Steering

MAX_IN_FLIGHT = 256


class Binder:
    def __init__(self, context: Context, assumptions: Assumptions, steering: Steering, gate: Gate) -> None:
        self._context = context
        self._pods = context.pods
        self._assumptions = assumptions
        self._steering = steering
        self._gate = gate
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> None:
        self._context.require_sync()
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            self._release_unbound(uid)
            raise Unavailable(f"{MAX_IN_FLIGHT} binds are already in flight") from None
        try:
            state = await self._find(namespace, name, uid, node)
            if state is not None:
                bypass = self._context.opt_outs.check(state.pod.metadata)
                inquiry = Inquiry(self._context, state.pod, bypass=bypass)
                await self._write(state, await inquiry.decide(lambda: self._claim(state, inquiry, node)))
        except RuleFailed:
            self._release_unbound(uid)
            raise
        finally:
            self._slots.release()

    async def _find(self, namespace: str, name: str, uid: str, node: str) -> Pending | None:
        """None if the pod is already bound to that node."""
        context = self._context
        pod = None
        if uid not in self._pods.pending and context.ledger.get(uid) is None:
            try:
                pod = await context.api.read_pod(namespace, name)
            except ApiError as error:
                raise Unavailable(f"cannot read the pod: {error}") from None
            if pod is not None and pod.uid == uid:
                self._pods.from_call(pod)
        context.require_sync()
        state, occupant = self._pods.pending.get(uid), context.ledger.get(uid)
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

    def _claim(self, state: Pending, inquiry: Inquiry, node: str) -> Assumption:
        context, pod, assumption = self._context, state.pod, state.assumption
        inquiry.pod = pod
        if not self._pods.is_current(state):
            raise Unavailable("the pod was bound or deleted meanwhile")
        if state.bind_unsettled:
            raise Unavailable("an earlier bind of the pod is not settled yet")
        if node not in context.nodes:
            if assumption is not None and assumption.node == node:
                self._assumptions.release(state)
            raise Unavailable(f"eqclass does not know the node {node!r}")
        if reason := self._gate.reason_not_to_bind(state, node):
            self._assumptions.release(state)
            raise Unavailable(reason)
        rows = context.nodes.rows([node])
        # Only the user's rules are checked again: a disk may already have been made for that node.
        if assumption is not None and assumption.node == node and _is_unchanged(assumption.checked_as, pod):
            rules = inquiry.rules(context.cache.key_of(pod)) if context.book.by_name else NO_RULES
            for reason, _ in rules.once_assumed().refusals(rows):
                self._assumptions.release(state)
                raise Unavailable(f"the pod no longer fits {node!r}: {reason}")
            return assumption
        state.assumption = None
        with self._pods.deciding(state):
            for failure in inquiry.verdicts(context.cache.key_of(pod)).failures(rows):
                raise Unavailable(f"the pod no longer fits {node!r}: {', '.join(failure.reasons)}")
            self._steering.drop_target(state)
            return self._assumptions.make(state, pod, node)

    async def _write(self, state: Pending, assumption: Assumption) -> None:
        assumption.bind = Bind.IN_FLIGHT
        try:
            await self._context.api.bind(state.pod.metadata, assumption.node)
        except ApiError as error:
            if not await self._is_bound_after_all(state, assumption, error):
                raise Unavailable(f"the bind failed: {error}") from None
        else:
            if self._pods.is_current(state):
                self._assumptions.note_bound(state.pod.uid)
                self._pods.bound(state.pod, assumption.node)
        finally:
            # If the assumption still stands, nobody knows whether the write took effect.
            assumption.bind = Bind.UNKNOWN
            assumption.check_at = self._context.clock() + RECHECK_SECONDS

    async def _is_bound_after_all(self, state: Pending, assumption: Assumption, error: ApiError) -> bool:
        if error.status == 409:
            # The API server also answers 409 when the pod is already on that very node.
            try:
                pod = await self._assumptions.settle_by_reading(state, assumption)
            except ApiError:
                return False
            return pod is not None and pod.spec.node_name == assumption.node
        if error.definite and self._pods.is_current(state):
            self._assumptions.release(state)
        return False

    def _release_unbound(self, uid: str) -> None:
        state = self._pods.assumed.get(uid)
        if state is not None and not state.bind_unsettled:
            self._assumptions.release(state)


def _is_unchanged(before: Pod, now: Pod) -> bool:
    return before is now or (before.spec == now.spec and before.metadata.labels == now.metadata.labels)
