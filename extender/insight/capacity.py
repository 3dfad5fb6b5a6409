"""How many more replicas fit, where, and what runs out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from extender.cluster.arrays import Integers, Rows
from extender.insight import wording
from extender.insight.answers import Capacity, Placement, ShapeCapacity
from extender.insight.board import Board
from extender.insight.caveats import not_evaluated, waiting_for
from extender.insight.question import Question, Series
from extender.insight.site import Site, WhatIf
from extender.insight.survey import Survey, count_reasons
from extender.insight.topology import Batch
from extender.model.errors import BadInput
from extender.model.node import ZONE
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.engine import Engine

MAX_SHAPES = 100
MAX_REPLICAS = 10_000_000
# Of one node against one constraint. A few seconds' worth, and enough to fill 5,000 empty nodes.
MAX_CHECKS = 5_000_000
# What a shape's turn costs before it checks a node.
_CHECKS_PER_TURN = 2000
_AS_IT_IS = WhatIf()


@dataclass(frozen=True)
class Shape:
    name: str
    pod: Pod
    replicas: int | None = None
    """None for as many as fit."""


@dataclass(eq=False)
class _Progress:
    shape: Shape
    board: Board
    replicas: Integers
    gave_up: bool = False

    @property
    def placed(self) -> int:
        return int(self.replicas.sum())

    @property
    def missing(self) -> int:
        return (MAX_REPLICAS if self.shape.replicas is None else self.shape.replicas) - self.placed


async def capacity(engine: Engine, shapes: Sequence[Shape], what_if: WhatIf = _AS_IT_IS) -> Capacity:
    context, pace = engine.context, Pace()
    context.require_sync()
    for shape in shapes:
        if (shape.replicas or 0) > MAX_REPLICAS:
            raise BadInput(f"at most {MAX_REPLICAS:,} replicas can be asked for, not {shape.replicas:,}")
    site = await Site.imagine(context.cluster, what_if, pace)
    pods, progress = [shape.pod for shape in shapes], []
    ask, notes = Series(), list(_notes_on_site(site))
    for shape in shapes:
        await pace()
        question = ask(context, shape.pod)
        board = await question.decide(partial(Board, question, site, pods))
        notes += _notes_on_shape(engine, shape, question, board.survey)
        progress.append(_Progress(shape, board, np.zeros(len(site.names), np.int64)))
    await pace()
    site.locate()
    zones = site.domains(ZONE)
    await _place(progress, pace)
    results, placements = [], []
    for each in progress:
        await pace()
        results.append(_result(each, site, *zones))
        for index in np.flatnonzero(each.replicas).tolist():
            await pace()
            placements.append(Placement(each.shape.name, site.names[index], each.replicas.item(index)))
    return Capacity(
        sum(each.replicas for each in results),
        all(each.replicas >= (1 if each.wanted is None else each.wanted) for each in results),
        len(shapes) > 1 or progress[0].board.order_dependent,
        len(site.names),
        results,
        placements,
        list(dict.fromkeys(notes)),
    )


async def _place(progress: list[_Progress], pace: Pace) -> None:
    """A shape that falls short tries again after the others, since it may need their pods beside it."""
    budget, turns = MAX_CHECKS, list(progress)
    while turns:
        current = turns.pop(0)
        await pace()
        dealt = await current.board.place(current.missing, budget, pace)
        budget -= dealt.checks + _CHECKS_PER_TURN
        current.gave_up = dealt.gave_up
        if not dealt.replicas.any():
            continue
        current.replicas += dealt.replicas
        for each in progress:
            await pace()
            each.board.add(Batch(current.shape.pod, dealt.replicas))
            if each is not current and each.board.may_open_up and each.missing and each not in turns:
                each.gave_up = budget <= 0
                turns += [] if each.gave_up else [each]


def _result(progress: _Progress, site: Site, zone_of: Rows, zones: list[str | None]) -> ShapeCapacity:
    shape, board = progress.shape, progress.board
    at_least = progress.gave_up or (shape.replicas is None and not progress.missing)
    by_zone = zip(zones, np.bincount(zone_of, progress.replicas, len(zones)).tolist(), strict=True)
    return ShapeCapacity(
        shape.name,
        board.survey.key.id,
        progress.placed,
        at_least,
        int(np.count_nonzero(progress.replicas)),
        dict(sorted((zone, int(replicas)) for zone, replicas in by_zone if zone is not None and replicas)),
        count_reasons(board.obstacles(), site.names) if progress.missing and not at_least else [],
        shape.replicas,
    )


def _notes_on_site(site: Site) -> Iterator[str]:
    nodes = site.cluster.nodes
    if site.removed:
        pods = int(nodes.used["pods"][nodes.rows(list(site.removed))].sum())
        yield f"The removed nodes hold {wording.counted(pods, 'pod')}, for which no room is set aside."
    if site.copies is not None:
        yield "The added nodes are empty: they run no DaemonSet pods."


def _notes_on_shape(engine: Engine, shape: Shape, question: Question, survey: Survey) -> Iterator[str]:
    context, pod = engine.context, shape.pod
    for sentence in (
        *waiting_for(engine, pod),
        *not_evaluated(context, pod),
        *question.failures_for(survey.key),
    ):
        yield f"{shape.name}: {sentence}"
    if pod.spec.node_name:
        # As in the manifest of a running pod.
        yield f"{shape.name}: It has spec.nodeName. Remove that to count the other nodes."
    for name, _ in survey.key.rules:
        if context.book.by_name[name].depends_on_pods:
            yield f"{name} looks at the pods of a node, and did not see the new replicas."
        if survey.site.copies is not None:
            yield f"{name} is taken to judge a copy as it does the original node."
