"""The solver: finds nodes for pods, with the real filters and scorers over all nodes.

It works in rounds. A round evaluates and scores every node once, and then places as many pods as it can
without the filters or the order of the nodes going out of date. It is greedy: a set of pods that only a
rare arrangement would fit may not be found to fit.
"""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from extender.cache.scores import total_of
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Integers, Mask, Rows, highest
from extender.cluster.trial import Members
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.predicates.base import DomainLimit, Predicate
from extender.scoring.base import Scores
from extender.solver.dealing import Turn, deal, deal_by_level, deal_evenly
from extender.solver.demands import volumes_in_common
from extender.solver.plan import Demand, Plan, Ranking, Step
from extender.solver.view import View

# A few milliseconds' worth of dealing pods one by one.
_MAX_DEALT = 2048
# Where each pod moves the scores of a whole zone, a round places this share of the pods before or after it,
# whichever are fewer. It then overshoots by little, and the rounds after it make up for that.
_SHARE_PER_ROUND = 8
_RANDOM = random.Random()


def solve(
    view: View, demands: Sequence[Demand], *, scored: bool = True, ties: random.Random = _RANDOM
) -> Plan:
    """Places the demands in their order, on the view and nowhere else.

    Unless `scored`, the nodes with the most room go first, which is quicker and enough for counting.
    """
    plan = Plan({demand: demand.count for demand in demands})
    for _ in rounds(view, plan, scored=scored, ties=ties):
        pass
    return plan


async def solve_in_slices(view: View, demands: Sequence[Demand], *, scored: bool = True) -> Plan:
    """Like `solve`, but other tasks run in between, so the plan may be out of date when it is done."""
    plan, pace = Plan({demand: demand.count for demand in demands}), Pace(started=True)
    for _ in rounds(view, plan, scored=scored):
        if pace.is_due and not plan.is_complete:
            view.isolate()
            await pace()
    return plan


def best_of(view: View, pod: Pod, rows: Rows, *, fresh: bool) -> tuple[str, Ranking | None]:
    """For one pod whose fitting nodes are known: the best of them, with ties broken at random."""
    names = view.cluster.nodes.names
    if len(rows) == 1:
        return names[rows.item()], None
    parts = view.scores.parts(pod, rows, bypass=fresh)
    scores = total_of(parts, len(rows))
    best = (scores == highest(scores)).nonzero()[0]
    chosen = best.item(_RANDOM.randrange(len(best)))
    return names[rows.item(chosen)], _ranking(names, rows, parts, scores, [chosen])


def rounds(view: View, plan: Plan, *, scored: bool, ties: random.Random = _RANDOM) -> Iterator[None]:
    """Adds to the plan, and pauses after each round."""
    # A demand that falls short is tried again once others are placed: it may need their pods beside it.
    tried_at: dict[Demand, int] = {}
    while due := [each for each, n in plan.missing.items() if n and tried_at.get(each) != len(plan.steps)]:
        for demand in due:
            while plan.missing[demand] and (step := _round(view, demand, plan.missing[demand], scored, ties)):
                plan.steps.append(step)
                plan.missing[demand] -= _add(view, step, demand.count - plan.missing[demand])
                yield
            tried_at[demand] = len(plan.steps)
            yield


def _round(view: View, demand: Demand, wanted: int, scored: bool, ties: random.Random) -> Step | None:
    pod, nodes = demand.pod, view.cluster.nodes
    if pod.demand.volumes is not None:
        placed = demand.count - wanted
        pod, *rest = demand.members[placed : placed + 2] or (pod, pod)
        if not placed and rest and volumes_in_common(pod, rest[0], view.cluster.storage):
            # The others change class once the first has the volume.
            wanted = 1
    verdicts = view.verdicts(view.key_of(pod), fresh=demand.fresh)
    rows = np.flatnonzero(verdicts.fits() if demand.allowed is None else verdicts.fits() & demand.allowed)
    if not len(rows):
        return None
    predicates = [result.predicate for result in verdicts.results]
    turn = Turn.ONCE if scored else Turn.FILL if demand.packed else Turn.ROTATE
    if scored and wanted > 1:
        packs, counts_copies = view.scores.tendency(pod)
        turn = Turn.FILL if packs else Turn.ONCE
        if counts_copies:
            wanted = 1 if packs else max(1, min(demand.count - wanted, wanted) // _SHARE_PER_ROUND)
    limits: list[tuple[Predicate[object], DomainLimit]] = []
    for predicate in predicates if wanted > 1 else ():
        if (own := predicate.domain_limits(pod)) is None:
            wanted, limits = 1, []
            break
        limits += [(predicate, limit) for limit in own]
    # A spread opens one zone after another as the pods are dealt, so the nodes that it closes now take part.
    rising = min((each for each in limits if each[1].rises_within(wanted)), key=_domains, default=None)
    if rising is not None:
        rows = np.flatnonzero(_open_but_for(rising, limits, verdicts, demand))
    tightening = [limit for _, limit in limits if limit.counts_copies]
    if scored and any(limit.most == 0 and not len(limit.levelled) for limit in tightening):
        turn = Turn.CLOSE
    room = np.full(len(rows), 1 if turn in (Turn.ONCE, Turn.CLOSE) else wanted)
    for predicate in predicates if turn in (Turn.FILL, Turn.ROTATE) and wanted > 1 else ():
        room = np.minimum(room, predicate.copies(rows))
    ranking = None
    if turn is Turn.ROTATE and not tightening:
        chosen, numbers = deal_evenly(room, wanted)
    else:
        parts = view.scores.parts(pod, rows, bypass=demand.fresh) if scored and len(rows) > 1 else []
        scores = total_of(parts, len(rows)) if parts else -room if demand.packed else room
        scores = scores if demand.fill_order is None else demand.fill_order[rows]
        if turn is Turn.ROTATE and len(tightening) == 1:
            chosen = deal_by_level(rows, room, wanted, tightening[0])
        elif tightening or turn is Turn.FILL:
            leading = rising[1] if rising else None
            chosen = deal(rows, scores, room, min(wanted, _MAX_DEALT), tightening, leading, turn, ties)
        else:
            # Only the best: a node that got a pod may still be better than the others.
            best = np.flatnonzero(scores == highest(scores))
            chosen = best if len(best) <= wanted else best[ties.sample(range(len(best)), wanted)]
        numbers = np.ones(len(chosen), np.int64)
        ranking = (
            _ranking(nodes.names, rows, parts, scores, chosen.tolist()) if parts and demand.members else None
        )
    return Step(demand, nodes.names_of(rows[chosen]), rows[chosen], numbers, ranking)


def _ranking(
    names: list[str], rows: Rows, parts: list[tuple[str, int, Scores]], scores: Integers, chosen: list[int]
) -> Ranking:
    """It uses `scores` up."""
    scores[chosen if len(chosen) > 1 else chosen[0]] = -1
    shown = [*chosen, runner_up := int(scores.argmax())]
    return Ranking(
        names[rows.item(runner_up)] if scores.item(runner_up) >= 0 else "",
        [
            (name, weight, [each] * len(shown) if isinstance(each, int) else list(map(each.item, shown)))
            for name, weight, each in parts
        ],
    )


def _domains(limit: tuple[Predicate[object], DomainLimit]) -> int:
    return len(limit[1].levelled)


def _open_but_for(
    rising: tuple[Predicate[object], DomainLimit],
    limits: list[tuple[Predicate[object], DomainLimit]],
    verdicts: Verdicts,
    demand: Demand,
) -> Mask:
    """The nodes that fit if that one limit is left out."""
    passing = verdicts.fits_but_for(lambda predicate: predicate is rising[0])
    for predicate, limit in limits:
        if predicate is rising[0] and limit is not rising[1]:
            passing &= limit.counts[limit.domain_of] <= limit.most
    return passing if demand.allowed is None else passing & demand.allowed


def _add(view: View, step: Step, placed: int) -> int:
    """Puts the step's pods on the view, and returns how many they are. `placed` went before them."""
    rows: Rows = step.rows
    numbers: Integers = step.numbers
    members: Members = ()
    if step.demand.pod.demand.volumes is not None and step.demand.members:
        each_row = np.repeat(rows, numbers).tolist()
        members = list(zip(step.demand.members[placed : placed + len(each_row)], each_row, strict=True))
    if len(rows) > 1:
        by_row = np.bincount(rows, numbers).astype(np.int64)
        rows = np.flatnonzero(by_row)
        numbers = by_row[rows]
    view.add(step.demand.pod, rows, numbers, members)
    return int(numbers.sum())
