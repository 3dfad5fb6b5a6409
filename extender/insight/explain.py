"""Why a pod is pending."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from extender.cluster.ledger import Hold
from extender.insight import wording
from extender.insight.answers import Explanation, PendingClass, PendingReport, Verdict
from extender.insight.caveats import not_evaluated, waiting_for
from extender.insight.census import census, find_pod
from extender.insight.changes import single_changes
from extender.insight.details import Details
from extender.insight.diagnosis import diagnose
from extender.insight.evaluation import Evaluation
from extender.insight.question import Question
from extender.model.errors import BadInput
from extender.model.gangs import gang_of
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.engine import Engine
from extender.solver.view import View

DEFAULT_CLASSES = 100
MAX_CLASSES = 1000
# Per class. Each of its pods can wait for something else.
_MAX_CAVEATS = 10
# Per gang. Its members wait together, and asking about one can mean planning for all.
_MEMBERS_ASKED = 2


async def explain(
    engine: Engine, pod: Pod, *, per_node: bool = False, question: Question | None = None
) -> Explanation:
    asking, pace = question or Question(engine.cache), Pace()

    def attempt() -> Evaluation:
        view = View.for_pod(engine.cache, pod)
        if per_node:
            view.isolate()
        evaluation = Evaluation(view, pod, fresh=asking.opted_out)
        evaluation.ask_rules(asking, evaluation.fits())
        if per_node or not evaluation.fits().any():
            evaluation.ask_rules(asking, np.ones(len(evaluation.names), np.bool_), every_rule=True)
        return evaluation

    await pace()
    evaluation = await asking.decide(pod, attempt)
    total, feasible = len(evaluation.names), int(evaluation.fits().sum())
    details = Details(evaluation) if per_node or not feasible else None
    changes = [] if feasible else single_changes(evaluation)
    waiting = list(waiting_for(engine, pod))
    verdict, summary = _fitting(engine, pod, feasible, total, waiting) if feasible else diagnose(evaluation)
    explanation = Explanation(
        pod.full_name,
        evaluation.key.id,
        verdict,
        summary,
        total,
        feasible,
        evaluation.reasons(),
        changes,
        details.nearest_misses() if details and not feasible else [],
        waiting,
        [*not_evaluated(engine, pod), *asking.failures_for(evaluation.key)],
    )
    if details and per_node:
        for index in range(total):
            await pace()
            explanation.per_node.append(details.report(index))
    return explanation


async def explain_named(engine: Engine, full_name: str, *, per_node: bool = False) -> Explanation:
    found = await find_pod(engine, full_name)
    if isinstance(found, Pod):
        return await explain(engine, found, per_node=per_node)
    summary = f"It is already bound to {found.node}."
    return Explanation(full_name, "", Verdict.BOUND, summary, len(engine.cluster.nodes))


async def explain_pending(engine: Engine, namespace: str = "", limit: int = DEFAULT_CLASSES) -> PendingReport:
    if limit > MAX_CLASSES:
        raise BadInput(f"the limit is at most {MAX_CLASSES} classes, not {limit}")
    pace, groups = Pace(), []
    for members in await census(engine, every_scheduler=True):
        await pace()
        if pods := [pod for pod in members.pods if namespace in ("", pod.metadata.namespace)]:
            groups.append(pods)
    groups.sort(key=lambda pods: (-len(pods), pods[0].full_name))
    question = Question(engine.cache)
    classes = [await explain_class(engine, pods, pace, question) for pods in groups[:limit]]
    return PendingReport(classes, sum(map(len, groups)), len(groups) - len(classes))


async def explain_class(engine: Engine, pods: list[Pod], pace: Pace, question: Question) -> PendingClass:
    waiting, unknown, names, owners = set[str](), set[str](), [], set[str]()
    # The pod that is worst off speaks for the class: one that holds no room, and then one that is held back.
    example, example_rank = pods[0], (False, False)
    asked = Counter[object]()
    for pod in pods:
        await pace()
        asked[gang := gang_of(pod)] += 1
        holds = list(waiting_for(engine, pod)) if gang is None or asked[gang] <= _MEMBERS_ASKED else []
        waiting.update(holds)
        unknown.update(not_evaluated(engine, pod))
        names.append(pod.full_name)
        owners.update(filter(None, [pod.metadata.controller_name]))
        if (rank := (engine.cluster.ledger.get(pod.uid) is None, bool(holds))) > example_rank:
            example, example_rank = pod, rank
    explanation = await explain(engine, example, question=question)
    unknown.update(explanation.not_evaluated)
    for_all = replace(explanation, waiting=_first_few(waiting), not_evaluated=_first_few(unknown))
    return PendingClass(names, sorted(owners), for_all)


def _first_few(sentences: Iterable[str]) -> list[str]:
    listed = sorted(sentences)
    more = len(listed) - _MAX_CAVEATS
    return listed if more <= 0 else [*listed[:_MAX_CAVEATS], f"And {more:,} more."]


def _fitting(engine: Engine, pod: Pod, feasible: int, total: int, waiting: list[str]) -> tuple[Verdict, str]:
    fits = f"It fits on {feasible:,} of {wording.counted(total, 'node')}"
    if waiting:
        return Verdict.WAITING, f"{fits}, but is held back."
    own = engine.cluster.ledger.get(pod.uid)
    if own is not None and own.hold is not Hold.BOUND:
        return Verdict.FITS, f"{fits}, and room is held for it on {own.node}."
    return Verdict.FITS, f"{fits}."
