"""Why a pod is pending."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from extender.cluster.ledger import Hold
from extender.insight import wording
from extender.insight.answers import Change, Explanation, PendingClass, PendingReport, Verdict
from extender.insight.caveats import not_evaluated, waiting_for
from extender.insight.census import census, find_pod
from extender.insight.changes import single_changes
from extender.insight.details import Details
from extender.insight.diagnosis import diagnose
from extender.insight.question import Question, Series
from extender.insight.site import Site
from extender.insight.survey import Survey, count_reasons
from extender.model.errors import BadInput
from extender.model.gangs import gang_of
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.context import Context
from extender.scheduling.engine import Engine

Ask = Callable[[Context, Pod], Question]

DEFAULT_CLASSES = 100
MAX_CLASSES = 1000
# Per class. Each of its pods can wait for something else.
_MAX_CAVEATS = 10
# Per gang. Its members wait together, and asking about one can mean planning for all.
_MEMBERS_ASKED = 2


async def explain(engine: Engine, pod: Pod, *, per_node: bool = False, ask: Ask = Question) -> Explanation:
    context, pace = engine.context, Pace()
    question = ask(context, pod)

    def attempt() -> tuple[Survey, Details | None, list[Change]]:
        own = context.ledger.get(pod.uid)
        with context.ledger.without([own] if own else []):
            survey = Survey(question, Site(context.cluster))
            survey.ask_rules(survey.fits())
            if survey.fits().any() and not per_node:
                return survey, None, []
            survey.ask_rules(np.ones(len(survey.site.names), np.bool_), every_rule=True)
            return survey, Details(survey), [] if survey.fits().any() else single_changes(question, survey)

    await pace()
    survey, details, changes = await question.decide(attempt)
    await pace()
    names, feasible = survey.site.names, int(survey.fits().sum())
    waiting = list(waiting_for(engine, pod))
    verdict, summary = _fitting(engine, pod, feasible, len(names), waiting) if feasible else diagnose(survey)
    explanation = Explanation(
        pod.full_name,
        survey.key.id,
        verdict,
        summary,
        len(names),
        feasible,
        count_reasons(survey.obstacles, names),
        changes,
        details.nearest_misses() if details and not feasible else [],
        waiting,
        [*not_evaluated(context, pod), *question.failures_for(survey.key)],
    )
    if details and per_node:
        for index in range(len(names)):
            await pace()
            explanation.per_node.append(details.report(index))
    return explanation


async def explain_named(engine: Engine, full_name: str, *, per_node: bool = False) -> Explanation:
    found = await find_pod(engine.context, full_name)
    if isinstance(found, Pod):
        return await explain(engine, found, per_node=per_node)
    summary = f"It is already bound to {found.node}."
    return Explanation(full_name, "", Verdict.BOUND, summary, len(engine.context.nodes))


async def explain_pending(engine: Engine, namespace: str = "", limit: int = DEFAULT_CLASSES) -> PendingReport:
    if limit > MAX_CLASSES:
        raise BadInput(f"the limit is at most {MAX_CLASSES} classes, not {limit}")
    pace, groups = Pace(), []
    for members in await census(engine.context, every_scheduler=True):
        await pace()
        if pods := [pod for pod in members.pods if namespace in ("", pod.metadata.namespace)]:
            groups.append(pods)
    groups.sort(key=lambda pods: (-len(pods), pods[0].full_name))
    ask = Series()
    classes = [await explain_class(engine, pods, pace, ask) for pods in groups[:limit]]
    return PendingReport(classes, sum(map(len, groups)), len(groups) - len(classes))


async def explain_class(engine: Engine, pods: list[Pod], pace: Pace, ask: Ask = Question) -> PendingClass:
    context = engine.context
    waiting, unknown, names, owners = set[str](), set[str](), [], set[str]()
    # The pod that is worst off speaks for the class: one that holds no room, and then one that is held back.
    example, example_rank = pods[0], (False, False)
    asked = Counter[object]()
    for pod in pods:
        await pace()
        asked[gang := gang_of(pod)] += 1
        holds = list(waiting_for(engine, pod)) if gang is None or asked[gang] <= _MEMBERS_ASKED else []
        waiting.update(holds)
        unknown.update(not_evaluated(context, pod))
        names.append(pod.full_name)
        owners.update(filter(None, [pod.metadata.controller_name]))
        if (rank := (context.ledger.get(pod.uid) is None, bool(holds))) > example_rank:
            example, example_rank = pod, rank
    explanation = await explain(engine, example, ask=ask)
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
    own = engine.context.ledger.get(pod.uid)
    if own is not None and own.hold is not Hold.BOUND:
        return Verdict.FITS, f"{fits}, and room is held for it on {own.node}."
    return Verdict.FITS, f"{fits}."
