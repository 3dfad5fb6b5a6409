"""One try at placing all the shapes of a capacity question, on a private view of the cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from msgspec.structs import replace

from extender.cluster.arrays import Integers, Mask, Rows
from extender.cluster.ledger import Hold
from extender.insight.evaluation import POD_DEPENDENT, Evaluation, Obstacle
from extender.insight.order import best_start, one_depends_on_order, several_depend_on_order
from extender.insight.question import Question
from extender.insight.quotas import Quotas, exists
from extender.insight.shapes import Shape
from extender.insight.storage import use_storage
from extender.insight.what_if import Given, copy_of, original_of
from extender.model.node import NodeView
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.model.requests import ANY_IP, NATIVE_RESOURCES, HostPort
from extender.model.storage import ClaimKey
from extender.predicates.node_affinity import NamedNodes, NodeAffinity
from extender.predicates.node_name import NodeName
from extender.predicates.taint_toleration import TaintToleration
from extender.predicates.volume_coverage import storage_holds
from extender.solver.plan import Demand, Plan, Step
from extender.solver.solve import rounds
from extender.solver.view import View

MAX_REPLICAS = 10_000_000
# A few seconds' worth, and enough to fill 5,000 empty nodes. Dealing one replica to a node counts as 1.
MAX_WORK = 3_000_000
_WORK_PER_ROUND = 200
# The rounds that even the simplest shape takes, which the limit leaves out.
_ROUNDS_PER_SHAPE = 4
# By these the DaemonSet controller picks the nodes that get a pod.
_SELECTING = (NamedNodes, NodeAffinity, NodeName, TaintToleration)


@dataclass(frozen=True)
class Job:
    """What all the tries of one question have in common."""

    question: Question
    shapes: Sequence[Shape]
    pending: Sequence[str]
    """The UIDs of the pending pods among them that have a reservation, which is not in their way."""
    removed: set[str]
    added: Sequence[tuple[NodeView, int | None]]
    daemons: Mapping[str, Sequence[Pod]]
    """By node, the pods that a copy of it runs too."""
    objects: Sequence[Given]
    gone_claims: Sequence[ClaimKey]
    """The ephemeral ones of evicted pods. Their successors get new ones."""


@dataclass(eq=False)
class Outcome:
    """Of one shape."""

    shape: Shape
    wanted: int | None
    demand: Demand
    held_back: str
    """Why the demand is for fewer than are wanted, if it is."""
    rules: list[Obstacle]
    steps: list[Step] = field(default_factory=list)
    placed: int = 0

    @property
    def next_pod(self) -> Pod:
        """The first that has no node. Those before it may have taken volumes."""
        waiting = self.shape.members[self.placed : self.placed + 1]
        return waiting[0] if waiting and self.shape.pod.demand.volumes else self.shape.pod

    def by_row(self, rows: int) -> Integers:
        total = np.zeros(rows, np.int64)
        for step in self.steps:
            np.add.at(total, step.rows, step.numbers)
        return total


class Packing:
    """`copies` is for the node whose number of copies was left open."""

    def __init__(self, job: Job, copies: int, pace: Pace) -> None:
        self.job, self.copies, self._pace = job, copies, pace
        self.outcomes: dict[Shape, Outcome] = {}
        self.finished = self.order_dependent = False
        priority = min((each.pod.spec.priority for each in job.shapes), default=0)
        self.view = View(job.question.cache, priority, without=job.pending)
        self.nodes = self.view.isolate().nodes
        self.names: list[str] = []
        self._serial = 0

    async def run(self) -> "Packing":
        await self._imagine()
        quotas = Quotas(self.view.cluster, self.job.objects)
        for shape in self.job.shapes:
            await self._pace()
            self.outcomes[shape] = await self._prepare(shape, quotas)
        # No rule can be asked about a node that has been deleted meanwhile.
        live = self.job.question.cache.cluster.nodes
        if gone := [
            name for name in self.nodes.uids.keys() - live.uids.keys() if original_of(name) not in live
        ]:
            kept = ~np.isin(self.names, gone)
            for outcome in self.outcomes.values():
                outcome.rules = [each._replace(codes=each.codes[kept]) for each in outcome.rules]
            for name in gone:
                self.view.remove_node(name)
            self.names = sorted(self.nodes.uids)
        outcomes = [each for each in self.outcomes.values() if each.demand.count]
        await self._judge_order(outcomes)
        await self._solve(await self._in_order(outcomes))
        return self

    def evaluate(self, outcome: Outcome) -> Evaluation:
        """One more replica, beside all that have been placed so far."""
        evaluation = Evaluation(self.view, outcome.next_pod, self.names)
        evaluation.obstacles += outcome.rules
        return evaluation

    async def refusals_of_one_more_copy(self, short: Sequence[Outcome]) -> dict[Shape, str]:
        """The shapes that another copy would not help, each with the reason. This spoils the packing."""
        original = next(node for node, number in self.job.added if number is None)
        (row,) = rows = await self._add_copies(original, 1)
        name, refusals = self.nodes.names[row], {}
        for outcome in (*(each for each in self.outcomes.values() if each.shape.per_node), *short):
            await self._pace()
            pod = outcome.next_pod
            reasons = (await self._ask_rules(pod, [name])).reasons()
            if outcome.shape.per_node and not reasons:
                self.view.add(pod, rows, np.ones(1, np.int64))
            elif reasons and not outcome.shape.per_node:
                refusals[outcome.shape] = reasons[0].reason
        return refusals

    async def _imagine(self) -> None:
        job, ledger = self.job, self.view.cluster.ledger
        if any(each.pod.demand.volumes for each in job.shapes):
            use_storage(self.view, job.objects, job.gone_claims)
        for shape in job.shapes:
            # A volume that only one pod may use is free once that pod has left.
            for pod in shape.members if shape.pod.uses_disks_or_devices else ():
                await self._pace()
                if (held := ledger.get(pod.uid)) and held.hold is Hold.BOUND and held.node in job.removed:
                    self.view.remove(held)
        for name in job.removed & self.nodes.uids.keys():
            await self._pace()
            self.view.remove_node(name)
        for original, number in job.added:
            await self._add_copies(original, self.copies if number is None else number)
        self.names = sorted(self.nodes.uids)

    async def _add_copies(self, original: NodeView, number: int) -> Rows:
        names = []
        for _ in range(number):
            await self._pace()
            self._serial += 1
            self.view.add_node(copy := copy_of(original, self._serial), like=original.name)
            names.append(copy.metadata.name)
        rows = self.nodes.rows(names)
        for pod in self.job.daemons.get(original.name, ()) if number else ():
            await self._pace()
            self.view.add(pod, rows, np.ones(number, np.int64))
        return rows

    async def _prepare(self, shape: Shape, quotas: Quotas) -> Outcome:
        pod, wanted, rules, allowed = shape.pod, shape.replicas, [], None
        alone = len(self.job.shapes) == 1
        if alone or shape.per_node or self.view.key_of(pod).rules:
            before = await self._ask_rules(pod, self.names)
            rules, allowed = before.rules, np.zeros(self.nodes.capacity, np.bool_)
            allowed[before.rows] = before.passing(rules) & (best_start(before) if alone else True)
            if shape.per_node:
                wanted = int(selected_nodes(before).sum())
                # A port of its own keeps two replicas off one node.
                port = HostPort("per node", len(self.outcomes), ANY_IP)
                pod = replace(pod, demand=pod.demand._replace(ports=(*pod.demand.ports, port)))
        count, held_back = MAX_REPLICAS if wanted is None else wanted, ""
        if hold := next(storage_holds(pod, self.view.cluster), ""):
            count, held_back = 0, hold if count else ""
        elif not (shape.members or exists(pod)):
            count, held_back = quotas.take(shape.pod, count)
        return Outcome(shape, wanted, Demand(pod, count, allowed, members=shape.members), held_back, rules)

    async def _ask_rules(self, pod: Pod, names: list[str]) -> Evaluation:
        evaluation, question = Evaluation(self.view, pod, names), self.job.question
        if evaluation.key.rules:
            await question.decide(
                pod, partial(evaluation.ask_rules, question, evaluation.fits(POD_DEPENDENT))
            )
        return evaluation

    async def _judge_order(self, outcomes: list[Outcome]) -> None:
        if len(outcomes) == 1:
            self.order_dependent = one_depends_on_order(self.evaluate(outcomes[0]))
        elif outcomes:
            demands = [each.demand for each in outcomes]
            self.order_dependent = await several_depend_on_order(
                demands, map(self.evaluate, outcomes), self._pace
            )

    async def _in_order(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Pods for every node, then pods that exist, with the hardest first, then the rest as given."""
        ranks: dict[Outcome, tuple[int, ...]] = {}
        for each in outcomes:
            await self._pace()
            pod, ranks[each] = each.shape.pod, (0 if each.shape.per_node else 2,)
            if each.shape.members:
                usable = self.view.verdicts(self.view.key_of(pod)).fits_but_for(lambda p: p.depends_on_pods)
                sizes = (-amount for name, amount in pod.demand.amounts if name not in NATIVE_RESOURCES)
                cpu, memory = pod.demand.amount("cpu"), pod.demand.amount("memory")
                ranks[each] = (1, -pod.spec.priority, int(usable.sum()), sum(sizes), -cpu, -memory)
        return sorted(outcomes, key=ranks.__getitem__)

    async def _solve(self, outcomes: list[Outcome]) -> None:
        plan = Plan({each.demand: each.demand.count for each in outcomes})
        by_demand, per_round = (
            {each.demand: each for each in outcomes},
            _WORK_PER_ROUND + len(self.nodes) // 10,
        )
        work, seen = -_ROUNDS_PER_SHAPE * per_round * len(outcomes), 0
        for _ in rounds(self.view, plan, scored=False):
            for step in plan.steps[seen:]:
                by_demand[step.demand].steps.append(step)
                by_demand[step.demand].placed = plan.placed(step.demand)
                work, seen = work + len(step.rows), seen + 1
            if (work := work + per_round) > MAX_WORK:
                return
            await self._pace()
        self.finished = True


def selected_nodes(evaluation: Evaluation) -> Mask:
    """Those on which a DaemonSet with this pod would want one."""
    return evaluation.passing(each for each in evaluation.obstacles if each.kind in _SELECTING)
