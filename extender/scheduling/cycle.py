"""One `place` or `filter` call, from the scheduler's request to our answer. Read it from the top."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extender.cache.cache import Cache
from extender.cache.identity import ClassKey
from extender.cache.rule_query import RuleQuery
from extender.cache.rule_verdicts import NO_RULES
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.cluster.ledger import Occupant
from extender.gangs.gangs import Gangs
from extender.model.errors import Unavailable
from extender.model.gangs import is_gang_member
from extender.model.pod import Pod
from extender.model.window import is_window
from extender.pods.pending import Attempts, PendingPod
from extender.pods.phases import REFUSED, Binding, Evicting, Planned, Steered
from extender.pods.tracker import PodTracker
from extender.predicates.coverage import doubted_filters, scheduler_must_choose
from extender.scheduling import refusals
from extender.scheduling.answers import FilterResult, Totals
from extender.scheduling.assumptions import Assumptions
from extender.scheduling.batch import Batch
from extender.scheduling.choices import Choices
from extender.scheduling.eviction import Evictor
from extender.scheduling.held_back import HeldBack
from extender.scheduling.refusals import Refusal, filters_left_to_us
from extender.scheduling.steering import MAX_STRIKES, Steering
from extender.solver.solve import best_of
from extender.solver.victims import VictimSearch
from extender.solver.view import View

# This many refusals with no change in the cluster mean that the message still depends on the window.
_LOOPING = 4


@dataclass(slots=True)
class Call:
    pod: Pod
    offered: Sequence[str]
    placing: bool
    """Whether we choose the node. Otherwise we pass all that fit."""
    windowed: bool
    """Whether the scheduler may have stopped looking before it had seen every node."""
    query: RuleQuery
    counted: bool = False
    eviction_helps: bool = False
    assumed_on: str = ""
    """The node of this call's first decision. A batch may since have bound pods that need it there."""

    @property
    def evict_among(self) -> Sequence[str] | None:
        """None for any node. Otherwise only these are known to pass the filters that the scheduler keeps."""
        return None if self.windowed and not self.pod.uses_disks_or_devices else self.offered


@dataclass(slots=True)
class Evaluation:
    view: View
    key: ClassKey
    verdicts: Verdicts
    rows: Rows
    """Those of the offered nodes."""
    fitting: Rows


@dataclass
class Cycle:
    cache: Cache
    pods: PodTracker
    gangs: Gangs
    assumptions: Assumptions
    steering: Steering
    held_back: HeldBack
    evictor: Evictor
    batch: Batch
    choices: Choices
    totals: Totals

    async def answer(
        self, pod: Pod, offered: Sequence[str], *, placing: bool, fresh: bool, batching: bool
    ) -> FilterResult:
        """`fresh` is for a pod that opted out of the cache."""
        cluster = self.cache.cluster
        if not offered:
            return FilterResult([])

        # Wait for what a decision cannot wait for.
        await self.assumptions.settle_earlier_bind(pod)
        if placing:
            await self.assumptions.wait_for_room(pod.uid)
        query = RuleQuery(self.cache, pod, fresh=fresh)
        if self.cache.rules.by_name:
            await query.audit(cluster.nodes.rows(offered))
        if not any(map(cluster.nodes.uids.__contains__, offered)):
            # The scheduler may be ahead of our watch. It retries an error without waiting for an event.
            raise Unavailable(f"eqclass knows none of the offered nodes, such as {offered[0][:253]!r}")
        if is_gang_member(pod):
            await self.gangs.prepare(pod, offered, placing=placing)

        # Decide in one step, which starts again whenever one of the user's rules has to be asked.
        call = Call(pod, offered, placing, is_window(len(offered), len(cluster.nodes)), query)
        result = await query.decide(lambda: self._decide(call))
        if call.eviction_helps and self.evictor.enabled:
            await self.evictor.make_room(self.pods.pending[pod.uid], query, call.evict_among)

        # The scheduler does nothing else until we answer, so bind the rest of its backlog now.
        if batching:
            before = self._versions_for(pod)
            await self.batch.run(pod)
            if result.nodes and self._versions_for(pod) != before:
                cluster.require_sync()
                result = await query.decide(lambda: self._decide(call))
        return result

    def _decide(self, call: Call) -> FilterResult:
        state = self.pods.from_call(call.pod)
        if state is None:
            return self._answer_late_call(call)
        if isinstance(state.phase, Binding):
            raise Unavailable("an earlier bind of the pod is not settled yet")
        self.assumptions.forget_last_answer(state)
        self.held_back.forget(state)
        if self.gangs.why_held(state):
            return self._hold_back(state, call)
        found = self._evaluate(call)
        if isinstance(state.phase, Planned):
            return self._follow_gang_plan(state, state.phase, call, found)
        trying_nomination = self.steering.begin_call(state, call.pod, call.offered)
        if not len(found.fitting):
            return self._none_fits(state, call, found, trying_nomination)
        if call.assumed_on and self.cache.cluster.nodes.row(call.assumed_on) in found.fitting:
            return self._assume(state, call, call.assumed_on)
        if call.placing and call.windowed and self._steer_for_score(state, call, found):
            return refusals.steered(call.offered)
        return self._accept(state, call, found)

    def _evaluate(self, call: Call) -> Evaluation:
        """Reads every verdict that the decision will need, so that it does not have to stop halfway."""
        cache, pod, fresh = self.cache, call.pod, call.query.fresh
        view, key, rows = View.for_pod(cache, pod), cache.key_of(pod), cache.cluster.nodes.rows(call.offered)
        verdicts = view.verdicts(key, fresh=fresh) if call.counted else view.answer(key, pod, fresh=fresh)
        call.counted = True
        if key.rules:
            verdicts = verdicts.with_rules(call.query.verdicts(key))
        fitting = rows[verdicts.fits(rows)]
        if not len(fitting) and (nominated := self._nominated_by_scheduler(call)):
            fitting = self._fitting_node_by_node(call, key, verdicts, rows, nominated)
        if not len(fitting) and (doubted := doubted_filters(pod, cache.cluster, placing=call.placing)):
            # The scheduler has passed these nodes, and understands something about the pod that we do not.
            fitting = rows[verdicts.without(doubted).fits(rows)]
        looks_further = call.placing and call.windowed and cache.config.scoring.steer_margin is not None
        if key.rules and (looks_further or not len(fitting)):
            verdicts.fits()
        return Evaluation(view, key, verdicts, rows, fitting)

    def _accept(self, state: PendingPod, call: Call, found: Evaluation) -> FilterResult:
        """Some offered node fits."""
        state.attempts = Attempts()
        if self.gangs.is_left_to_scheduler(call.pod):
            # It takes all answers back if one member fails, so we must hold no node.
            self.assumptions.leave_to_scheduler(state)
            return self._all_that_fit(call, found)
        if call.placing and not scheduler_must_choose(call.pod, self.cache.cluster):
            node, ranking = best_of(found.view, call.pod, found.fitting, fresh=call.query.fresh)
            self.choices.record(call.pod.uid, node, ranking, 0, batched=False)
            return self._assume(state, call, node)
        result = self._all_that_fit(call, found)
        if len(result.nodes) == 1 and (call.placing or state.phase == Steered(result.nodes[0])):
            # The scheduler has no choice, and a second pod must not be sent there.
            self._assume(state, call, result.nodes[0])
        else:
            self.assumptions.leave_to_scheduler(state)
        return result

    def _assume(self, state: PendingPod, call: Call, node: str) -> FilterResult:
        call.assumed_on = node
        self.assumptions.assume(state, call.pod, node)
        return FilterResult([node])

    def _none_fits(
        self, state: PendingPod, call: Call, found: Evaluation, trying_nomination: bool
    ) -> FilterResult:
        """Steers the pod to a node that was not offered, or else refuses it."""
        steering, attempts, nodes = self.steering, state.attempts, self.cache.cluster.nodes
        attempts.window_missed_as = call.pod.metadata.resource_version if call.windowed else None
        attempts.passed_over = attempts.doubted = frozenset()
        feasible = found.verdicts.fits()
        if call.query.fresh and found.key.rules:
            # The waker may not ask the rules about this pod, so it must know where they said no.
            ruled_out = found.verdicts.with_rules(NO_RULES).fits() & ~feasible
            attempts.passed_over = frozenset(nodes.names_of(np.flatnonzero(ruled_out)))
        # A full pass would have offered the reserved node, unless it began before our reservation.
        if isinstance(state.phase, Steered) and feasible[nodes.row(state.phase.node)]:
            return refusals.steered(call.offered)
        note, candidates = "", steering.candidates(state, feasible)
        if feasible.any() and not trying_nomination:
            if call.windowed:
                candidates = steering.note_window(state, call.offered, feasible)
                if len(candidates) and attempts.strikes < MAX_STRIKES and self.pods.leading:
                    self._steer(state, best_of(found.view, call.pod, candidates, fresh=call.query.fresh)[0])
                    return refusals.steered(call.offered)
                steering.back_off(state, exhausted=not len(candidates))
                note = refusals.ELSEWHERE
            else:
                attempts.passed_over |= frozenset(nodes.names_of(np.flatnonzero(feasible)))
                candidates = candidates[:0]
        if not (trying_nomination or len(candidates)) and self._would_eviction_help(state, call, found):
            call.eviction_helps, note = True, note if self.evictor.enabled else refusals.PREEMPTION_HINT
        return self._refuse(state, call, found, note)

    def _refuse(self, state: PendingPod, call: Call, found: Evaluation, note: str) -> FilterResult:
        self.totals.refusals += 1
        refusal = self._refusal(call, found.verdicts, note)
        if call.windowed:
            result = refusal.for_any_window(call.offered, name_all=self._is_looping(state))
        else:
            result = refusal.node_by_node(call.offered, found.rows)
        if state.nominated in result.unresolvable and self.steering.awaits_victims(state):
            # The scheduler would take "unresolvable" on the nominated node as leave to preempt again.
            result.failed[state.nominated] = result.unresolvable.pop(state.nominated)
        if not isinstance(state.phase, Evicting):
            self.pods.move(state, REFUSED, "no offered node fits")
        return result

    def _hold_back(self, state: PendingPod, call: Call) -> FilterResult:
        """The pod waits for its gang or a check. The user's rules are not asked about it."""
        self.totals.refusals += 1
        reason = self.held_back.refuse(state, call.pod)
        verdicts = View.for_pod(self.cache, call.pod).verdicts(
            self.pods.class_of(state), fresh=call.query.fresh
        )
        name_all = call.windowed and self._is_looping(state)
        return self._refusal(call, verdicts).held_back(
            call.offered, reason, windowed=call.windowed, name_all=name_all
        )

    def _follow_gang_plan(
        self, state: PendingPod, planned: Planned, call: Call, found: Evaluation
    ) -> FilterResult:
        fits = bool(found.verdicts.fits(self.cache.cluster.nodes.rows([planned.node]))[0])
        accepted = self.steering.begin_planned_call(state, call.pod, call.offered)
        node = self.gangs.claim(state, call.offered, plan_holds=fits and accepted)
        if node is not None:
            self.choices.record(call.pod.uid, node, None, 0, batched=False)
            return self._assume(state, call, node)
        if state.planned is None:
            return self._hold_back(state, call)
        self.steering.nominate_again(state)
        return refusals.steered(call.offered)

    def _answer_late_call(self, call: Call) -> FilterResult:
        """The pod is already bound or deleted, so nothing is held for it."""
        bound = self.cache.cluster.ledger.get(call.pod.uid)
        if bound is not None and call.placing and not call.pod.spec.node_name:
            if bound.node in call.offered:
                return FilterResult([bound.node])
            if self.batch.runs:
                # A refusal would have the scheduler look for victims.
                raise Unavailable(f"the pod is already bound to {bound.node!r}")
        found = self._evaluate(call)
        if call.placing and len(found.fitting):
            return FilterResult([best_of(found.view, call.pod, found.fitting, fresh=call.query.fresh)[0]])
        return self._all_that_fit(call, found)

    def _all_that_fit(self, call: Call, found: Evaluation) -> FilterResult:
        if len(found.fitting) == len(found.rows):
            return FilterResult(list(call.offered))
        refused = np.flatnonzero(~np.isin(found.rows, found.fitting))
        names = [call.offered[index] for index in refused.tolist()]
        result = self._refusal(call, found.verdicts).node_by_node(names, found.rows[refused])
        result.nodes = self.cache.cluster.nodes.names_of(found.fitting)
        return result

    def _steer_for_score(self, state: PendingPod, call: Call, found: Evaluation) -> bool:
        """`scoring.steerMargin`. At most once per pod, so that it cannot keep a pod from a node that fits."""
        margin, nodes, phase = self.cache.config.scoring.steer_margin, self.cache.cluster.nodes, state.phase
        if margin is None or not self.pods.leading or scheduler_must_choose(call.pod, self.cache.cluster):
            return False
        feasible = found.verdicts.fits()
        if state.steered_for_score:
            under_way = isinstance(phase, Steered) and feasible[nodes.row(phase.node)]
            return isinstance(phase, Steered) and bool(under_way) and phase.node not in call.offered
        rows, scores = self.steering.candidates(state, feasible), np.zeros(nodes.capacity, np.int64)
        if len(rows):
            scores[rows] = found.view.scores.totals(call.pod, rows, bypass=call.query.fresh)
        if scores.max() - scores[found.rows].max() >= margin:
            state.steered_for_score = True
            self._steer(state, nodes.names[scores.argmax()])
        return state.steered_for_score

    def _steer(self, state: PendingPod, node: str) -> None:
        self.totals.steered += 1
        self.pods.move(state, Steered(node), "the node was not offered")

    def _would_eviction_help(self, state: PendingPod, call: Call, found: Evaluation) -> bool:
        """For the filters that the scheduler has left to us, and so does not preempt for."""
        pod, cluster = call.pod, self.cache.cluster
        filters = filters_left_to_us(pod, cluster, placing=call.placing)
        if not filters or isinstance(state.phase, Evicting) or pod.spec.preemption_policy == "Never":
            return False
        if not cluster.ledger.has_priority_below(pod.spec.priority) or self.steering.awaits_victims(state):
            return False
        search = VictimSearch(self.cache, pod, found.verdicts.rules.so_far(), spared=state.stuck_victims)
        return any(search.plans(filters, call.evict_among))

    def _nominated_by_scheduler(self, call: Call) -> list[Occupant]:
        """Those that the pod must leave room for, if the scheduler runs every filter itself."""
        pods, cluster = self.pods, self.cache.cluster
        if not call.placing or filters_left_to_us(call.pod, cluster, placing=True):
            return []
        return [
            each
            for each in cluster.ledger.reservations_below(2**31)
            if each.priority >= call.pod.spec.priority and each.uid != call.pod.uid
            if (state := pods.pending[each.uid]).nomination is None and state.nominated
        ]

    def _fitting_node_by_node(
        self, call: Call, key: ClassKey, verdicts: Verdicts, rows: Rows, nominated: list[Occupant]
    ) -> Rows:
        """We count a nominated pod in its whole zone. The scheduler counts it only on its own node."""
        pod, nodes = call.pod, self.cache.cluster.nodes
        view = View(self.cache, pod.spec.priority, [pod.uid, *(each.uid for each in nominated)])
        rows = rows[view.verdicts(key, fresh=call.query.fresh).with_rules(verdicts.rules).fits(rows)]
        unclaimed = rows[~np.isin(rows, nodes.rows([each.node for each in nominated]))]
        for row in () if len(unclaimed) else rows.tolist():
            here = [each for each in nominated if each.node == nodes.names[row]]
            for each in here:
                view.restore(each)
            if view.verdicts(key).fits_row(row):
                return np.array([row])
            for each in here:
                view.remove(each)
        return unclaimed

    def _refusal(self, call: Call, verdicts: Verdicts, note: str = "") -> Refusal:
        cluster = self.cache.cluster
        return Refusal(
            cluster.nodes, verdicts, filters_left_to_us(call.pod, cluster, placing=call.placing), note
        )

    def _is_looping(self, state: PendingPod) -> bool:
        """Counts a refusal."""
        attempts, version = state.attempts, self.cache.cluster.ledger.version
        if attempts.repeats < _LOOPING:
            attempts.repeats = attempts.repeats + 1 if attempts.refused_at_version == version else 1
        attempts.refused_at_version = version
        return attempts.repeats >= _LOOPING

    def _versions_for(self, pod: Pod) -> tuple[int, int, int]:
        """Of what may change while the pod holds its room: nodes, answers, and the pods that it needs."""
        cluster = self.cache.cluster
        neighbours = cluster.ledger.version if pod.terms.affinity else 0
        return cluster.nodes.view_stamps.version, self.cache.classes.generation, neighbours
