"""How many more replicas fit, where, and what runs out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from extender.cluster.arrays import Integers, Mask
from extender.cluster.columns import ABSENT
from extender.insight import wording
from extender.insight.answers import Capacity, Placement, ShapeCapacity
from extender.insight.caveats import not_evaluated, waiting_for
from extender.insight.evaluation import POD_DEPENDENT, Evaluation
from extender.insight.question import Question
from extender.insight.what_if import WhatIf, original_of
from extender.model.errors import BadInput
from extender.model.node import ZONE
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.predicates.inter_pod_affinity import InterPodAffinity
from extender.scheduling.engine import Engine
from extender.solver.plan import Demand, Plan
from extender.solver.solve import rounds
from extender.solver.view import View

MAX_SHAPES = 100
MAX_REPLICAS = 10_000_000
# A few seconds' worth, and enough to fill 5,000 empty nodes. Dealing one replica to a node counts as 1.
MAX_WORK = 3_000_000
_WORK_PER_ROUND = 200
_AS_IT_IS = WhatIf()


@dataclass(frozen=True)
class Shape:
    name: str
    pod: Pod
    replicas: int | None = None
    """None for as many as fit."""


async def capacity(engine: Engine, shapes: Sequence[Shape], what_if: WhatIf = _AS_IT_IS) -> Capacity:
    engine.cluster.require_sync()
    for shape in shapes:
        if (shape.replicas or 0) > MAX_REPLICAS:
            raise BadInput(f"at most {MAX_REPLICAS:,} replicas can be asked for, not {shape.replicas:,}")
    view, pace = View(engine.cache, min(shape.pod.spec.priority for shape in shapes)), Pace()
    removed, nodes = await what_if.apply(view, pace), view.cluster.nodes
    question, before, demands, notes = Question(engine.cache), [], [], []
    if removed:
        pods = wording.counted(int(nodes.used["pods"][nodes.rows(removed)].sum()), "pod")
        notes.append(f"The removed nodes hold {pods}, for which no room is set aside.")
    if what_if.add:
        notes.append("The added nodes are empty: they run no DaemonSet pods.")
    for shape in shapes:
        await pace()
        before.append(
            first := await question.decide(shape.pod, partial(_evaluate, view, question, shape.pod))
        )
        allowed = np.zeros(nodes.capacity, np.bool_)
        allowed[first.rows] = first.passing(first.rules) if len(shapes) > 1 else _best_start(first)
        demands.append(Demand(shape.pod, MAX_REPLICAS if shape.replicas is None else shape.replicas, allowed))
        notes += _notes_on_shape(engine, shape, question, first, what_if)
    order_dependent = len(shapes) > 1 or _depends_on_order(before[0])
    # No rule can be asked about a node that has been deleted meanwhile.
    for name in nodes.uids.keys() - engine.cluster.nodes.uids.keys():
        if original_of(name) not in engine.cluster.nodes:
            view.remove_node(name)
    plan = Plan({demand: demand.count for demand in demands})
    finished, results, placements = await _solve(view, plan, pace), [], []
    for shape, demand, first in zip(shapes, demands, before, strict=True):
        await pace()
        by_row = _replicas_by_row(plan, demand, nodes.capacity)
        results.append(_result(shape, first, by_row, finished))
        for index in np.flatnonzero(by_row[first.rows]).tolist():
            await pace()
            placements.append(Placement(shape.name, first.names[index], by_row.item(first.rows[index])))
    fits = all(each.replicas >= (1 if each.wanted is None else each.wanted) for each in results)
    replicas = sum(each.replicas for each in results)
    return Capacity(replicas, fits, order_dependent, len(nodes), results, placements, [*dict.fromkeys(notes)])


def _evaluate(view: View, question: Question, pod: Pod) -> Evaluation:
    evaluation = Evaluation(view, pod)
    evaluation.ask_rules(question, evaluation.fits(POD_DEPENDENT))
    return evaluation


async def _solve(view: View, plan: Plan, pace: Pace) -> bool:
    """Returns whether it came to the end within the limit of work."""
    work, steps = 0, 0
    for _ in rounds(view, plan, scored=False):
        dealt, steps = sum(len(step.rows) for step in plan.steps[steps:]), len(plan.steps)
        work += dealt + _WORK_PER_ROUND + len(view.cluster.nodes) // 10
        if work > MAX_WORK:
            return False
        await pace()
    return True


def _best_start(first: Evaluation) -> Mask:
    """Where the rules allow it. Replicas that must start a group are taken to go where it has most room."""
    allowed, starts = first.passing(first.rules), first.fits()
    predicates = [each.predicate for each in first.verdicts.results]
    for each in predicates:
        if isinstance(each, InterPodAffinity) and each.domain_limits(first.pod) is None and starts.any():
            domains = [first.nodes.labels.column(key).ids[first.rows] for key in each.fragment.near_keys]
            group_of = np.unique(domains, axis=1, return_inverse=True)[1].ravel()
            room = np.min([first.free[name] // need for name, need in first.requests.items()], 0) * starts
            allowed &= group_of == np.bincount(group_of, room).argmax()
    return allowed


def _depends_on_order(first: Evaluation) -> bool:
    """Whether the first replica decides for the others, or several limits are shared between nodes."""
    usable, shared = first.rows[first.fits(POD_DEPENDENT)], 0
    for result in first.verdicts.results:
        if (limits := result.predicate.domain_limits(first.pod)) is None:
            return bool(first.fits().any())
        for limit in limits:
            # A limit on domains of one node each, such as anti-affinity by hostname, is just a lack of room.
            nodes_in_a_domain = np.bincount(limit.domain_of[usable])[ABSENT + 1 :].max(initial=0)
            shared += limit.counts_copies and (len(limit.levelled) > 0 or nodes_in_a_domain > 1)
    return bool(shared > 1 and first.fits().any())


def _replicas_by_row(plan: Plan, demand: Demand, rows: int) -> Integers:
    total = np.zeros(rows, np.int64)
    for step in plan.steps:
        if step.demand is demand:
            np.add.at(total, step.rows, step.numbers)
    return total


def _result(shape: Shape, first: Evaluation, by_row: Integers, finished: bool) -> ShapeCapacity:
    placed, zones = int(by_row.sum()), first.nodes.labels.column(ZONE)
    at_least = placed != shape.replicas and (not finished or placed == MAX_REPLICAS)
    by_zone = zip(zones.values, np.bincount(zones.ids, by_row, len(zones.values)).tolist(), strict=True)
    reasons = []
    if placed != shape.replicas and not at_least:
        last = Evaluation(first.view, shape.pod)
        kept = np.isin(first.rows, last.rows)
        last.obstacles += [each._replace(codes=each.codes[kept]) for each in first.rules]
        reasons = last.reasons()
    return ShapeCapacity(
        shape.name,
        first.key.id,
        placed,
        at_least,
        int(np.count_nonzero(by_row)),
        dict(sorted((zone, int(replicas)) for zone, replicas in by_zone if zone is not None and replicas)),
        reasons,
        shape.replicas,
    )


def _notes_on_shape(
    engine: Engine, shape: Shape, question: Question, first: Evaluation, what_if: WhatIf
) -> Iterator[str]:
    pod = shape.pod
    for sentence in (
        *waiting_for(engine, pod),
        *not_evaluated(engine, pod),
        *question.failures_for(first.key),
    ):
        yield f"{shape.name}: {sentence}"
    if pod.spec.node_name:
        # As in the manifest of a running pod.
        yield f"{shape.name}: It has spec.nodeName. Remove that to count the other nodes."
    for name, _ in first.key.rules:
        if engine.cache.rules.by_name[name].depends_on_pods:
            yield f"{name} looks at the pods of a node, and did not see the new replicas."
        if what_if.add:
            yield f"{name} is taken to judge a copy as it does the original node."
