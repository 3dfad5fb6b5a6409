"""How many more replicas fit, whether nodes can go, and how many must be added."""

from collections.abc import Iterator, Sequence

import numpy as np

from extender.cluster.arrays import Integers
from extender.insight import wording
from extender.insight.answers import Capacity, Placement, ShapeCapacity
from extender.insight.caveats import is_unsure, not_evaluated, waiting_for
from extender.insight.changes import single_changes
from extender.insight.diagnosis import diagnose
from extender.insight.drain import blocking_budgets
from extender.insight.packing import MAX_REPLICAS, Job, Outcome, Packing, selected_nodes
from extender.insight.question import Question
from extender.insight.shapes import Shape, pending_pods, shapes_of, stays_with_its_node
from extender.insight.storage import use_storage
from extender.insight.what_if import MAX_COPIES, WhatIf
from extender.model.api_server import ApiError
from extender.model.errors import BadInput, Unavailable
from extender.model.kinds import BUDGET, QUOTA
from extender.model.node import ZONE
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.model.storage import ClaimKey
from extender.scheduling.engine import Engine
from extender.solver.view import View

MAX_SHAPES = 100
# Each try of a change is an evaluation of every node.
_MAX_ADVISED = 20
_MAX_NOTES = 100
_AS_IT_IS = WhatIf()


async def capacity(
    engine: Engine, shapes: Sequence[Shape], what_if: WhatIf = _AS_IT_IS, *, pending: bool = False
) -> Capacity:
    """The pods of removed nodes are placed first, then the `pending` ones, then the shapes."""
    cluster, pace = engine.cluster, Pace()
    cluster.require_sync()
    what_if.check(cluster.nodes)
    auto = next((like for like, number in what_if.add if number is None), None)
    for shape in shapes:
        if (shape.replicas or 0) > MAX_REPLICAS:
            raise BadInput(f"at most {MAX_REPLICAS:,} replicas can be asked for, not {shape.replicas:,}")
        if auto and shape.replicas is None and not shape.per_node:
            raise BadInput(f"to work out the number of copies, {shape.name!r} needs a number of replicas")
    removed, nodes = what_if.removed(cluster.nodes), cluster.nodes
    added = [(nodes.views(nodes.rows([like]))[0], number) for like, number in what_if.add]
    evicted, daemons = await _running_pods(engine, removed, {like for like, _ in what_if.add}, pace)
    waiting = pending_pods(engine) if pending else []
    unmanaged, gone = list[str](), list[ClaimKey]()
    has_volumes = any(pod.demand.volumes for pod in waiting)
    for pod in evicted:
        await pace()
        unmanaged += [] if pod.metadata.controller else [pod.full_name]
        if volumes := pod.demand.volumes:
            has_volumes = True
            gone += volumes.ephemeral
    view = View(engine.cache)
    if has_volumes:
        view.isolate()
        use_storage(view, what_if.objects, gone)
    displaced = await shapes_of(view, evicted, pace)
    asked = [*await shapes_of(view, waiting, pace), *shapes]
    uids, every = [pod.uid for pod in waiting if cluster.ledger.get(pod.uid)], [*displaced, *asked]
    job = Job(Question(engine.cache), every, uids, removed, added, daemons, what_if.objects, gone)

    copies, notes = await _fewest_copies(job, auto, pace) if auto else (0, [])
    packing = await Packing(job, copies, pace).run()
    report = _Report(packing, pace)
    results, placements = await report.of(asked)
    moved, moves = await report.of(displaced)
    left_over = {name for each in moved for name in each.left_over}
    doubts, unsure = list[str](), False
    for shape in job.shapes:
        await pace()
        pod, seen = shape.pod, packing.view.cluster
        several = packing.outcomes[shape].placed > 1 and not shape.members
        failures = job.question.failures_for(packing.view.key_of(pod))
        unknown = [*not_evaluated(engine, pod, seen, copies=several), *failures]
        doubts += (f"{shape.name}: {each}" for each in unknown)
        if unknown and not unsure:
            unsure = is_unsure(engine, pod, seen, copies=several) or bool(failures)
    for shape, outcome in packing.outcomes.items():
        spec = shape.pod.spec
        short = outcome.wanted is not None and outcome.placed < outcome.demand.count
        if short and spec.preemption_policy != "Never" and cluster.ledger.has_priority_below(spec.priority):
            notes.append(f"{shape.name}: It may preempt pods of lower priority, which is not counted.")
    for shape in asked:
        await pace()
        notes += _notes_on_shape(engine, shape, packing)
    if shapes and not cluster.knows(QUOTA):
        notes.append("The resource quotas of the cluster are not known, so fewer may be accepted.")
    if evicted and not cluster.knows(BUDGET):
        notes.append("The disruption budgets are not known, so one may block the drain.")
    return Capacity(
        replicas=sum(each.replicas for each in results),
        fits=all(each.replicas >= (1 if each.wanted is None else each.wanted) for each in (*results, *moved)),
        order_dependent=packing.order_dependent,
        total_nodes=len(packing.nodes),
        shapes=results,
        placements=placements,
        notes=wording.first_few([*dict.fromkeys([*notes, *doubts])], _MAX_NOTES),
        unsure=unsure,
        added_nodes=copies + sum(number or 0 for _, number in what_if.add),
        displaced=moved,
        moves=moves,
        unmanaged_pods=sorted(unmanaged),
        blocking_budgets=await blocking_budgets(cluster, evicted, left_over, pace),
    )


async def _running_pods(
    engine: Engine, removed: set[str], copied: set[str], pace: Pace
) -> tuple[list[Pod], dict[str, list[Pod]]]:
    """Those that must leave the removed nodes, and by node those that its copies would run too."""
    try:
        pods = await engine.api.list_pods_on(removed | copied) if removed or copied else []
    except ApiError as error:
        raise Unavailable(f"cannot list the pods of those nodes: {error}") from None
    evicted, daemons = [], {name: list[Pod]() for name in copied}
    for pod in pods:
        await pace()
        if pod.metadata.deletion_timestamp:
            continue
        if stays_with_its_node(pod):
            daemons.get(pod.spec.node_name, []).append(pod)
        elif pod.spec.node_name in removed:
            evicted.append(pod)
    return evicted, daemons


async def _fewest_copies(job: Job, like: str, pace: Pace) -> tuple[int, list[str]]:
    """That place all the pods which copies can help, with a note on each shape that they cannot."""

    async def missing_with(copies: int) -> tuple[int, list[str]]:
        packing = await Packing(job, copies, pace).run()
        short = [x for x in packing.outcomes.values() if x.placed < x.demand.count and not x.shape.per_node]
        refusals = await packing.refusals_of_one_more_copy(short) if short else {}
        return sum(each.demand.count - each.placed for each in short if each.shape not in refusals), [
            f"No number of copies of {like} makes all of {shape.name} fit. On one more: {reason}."
            for shape, reason in refusals.items()
        ]

    most = MAX_COPIES - sum(number or 0 for _, number in job.added)
    too_few, enough = -1, 0
    missing, notes = await missing_with(enough)
    per_copy = float(missing)
    # Guess from how many pods the last copies took, which is exact if the pods are all alike.
    while missing and enough < most:
        too_few, before = enough, missing
        enough = min(most, enough + max(int(np.ceil(missing / per_copy)), enough // 16))
        missing, notes = await missing_with(enough)
        per_copy = (before - missing) / (enough - too_few) if missing < before else missing / enough
    if missing:
        return most, [*notes, f"Even {most:,} copies of {like}, which is the limit, are too few."]
    guess = enough - 1
    while guess > too_few:
        missing, said = await missing_with(guess)
        too_few, enough, notes = (guess, enough, notes) if missing else (too_few, guess, said)
        guess = (too_few + enough) // 2
    return enough, notes


class _Report:
    def __init__(self, packing: Packing, pace: Pace) -> None:
        self._packing, self._pace, self._advised = packing, pace, 0

    async def of(self, shapes: Sequence[Shape]) -> tuple[list[ShapeCapacity], list[Placement]]:
        nodes, results, placements = self._packing.nodes, [], []
        for shape in shapes:
            await self._pace()
            outcome = self._packing.outcomes[shape]
            by_row = outcome.by_row(nodes.capacity)
            results.append(self._result(outcome, by_row))
            used = np.flatnonzero(by_row)
            for name, replicas in sorted(zip(nodes.names_of(used), by_row[used].tolist(), strict=True)):
                await self._pace()
                placements.append(Placement(shape.name, name, replicas))
        return results, placements

    def _result(self, outcome: Outcome, by_row: Integers) -> ShapeCapacity:
        packing, shape, placed = self._packing, outcome.shape, outcome.placed
        lacks_nodes, zones = placed < outcome.demand.count, packing.nodes.labels.column(ZONE)
        at_least = not packing.finished if lacks_nodes else placed == MAX_REPLICAS != outcome.wanted
        reasons, summary, changes = [], "" if lacks_nodes else outcome.held_back, []
        if lacks_nodes and not at_least:
            last = packing.evaluate(outcome)
            reasons = last.reasons(
                selected_nodes(last) & (by_row[last.rows] == 0) if shape.per_node else None
            )
            if not (shape.per_node or last.fits().any()):
                self._advised += 1
                summary = diagnose(last)[1]
                changes = single_changes(last) if self._advised <= _MAX_ADVISED else []
        by_zone = zip(zones.values, np.bincount(zones.ids, by_row, len(zones.values)).tolist(), strict=True)
        return ShapeCapacity(
            name=shape.name,
            class_id=packing.job.question.cache.key_of(shape.pod).id,
            replicas=placed,
            at_least=at_least,
            nodes=int(np.count_nonzero(by_row)),
            zones=dict(sorted((zone, int(pods)) for zone, pods in by_zone if zone is not None and pods)),
            reasons=reasons,
            wanted=outcome.wanted,
            summary=summary,
            changes=changes,
            left_over=[pod.full_name for pod in shape.members[placed:]],
        )


def _notes_on_shape(engine: Engine, shape: Shape, packing: Packing) -> Iterator[str]:
    pod, outcome = shape.pod, packing.outcomes[shape]
    for sentence in waiting_for(engine, pod, packing.view.cluster):
        if sentence != outcome.held_back:
            yield f"{shape.name}: {sentence}"
    if outcome.held_back and outcome.placed < outcome.demand.count < (outcome.wanted or 0):
        yield f"{shape.name}: {outcome.held_back}"
    if pod.spec.node_name:
        # As in the manifest of a running pod.
        yield f"{shape.name}: It has spec.nodeName. Remove that to count the other nodes."
    for name in (each.name for each in outcome.rules):
        if (rule := engine.cache.rules.by_name.get(name)) and rule.depends_on_pods:
            yield f"{name} looks at the pods of a node, and did not see the new replicas."
        if packing.job.added:
            yield f"{name} is taken to judge a copy as it does the original node."
