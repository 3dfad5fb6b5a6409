"""Why a pod is pending."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extender.cluster.ledger import Hold, Occupant
from extender.insight import wording
from extender.insight.answers import Choice, Explanation, PendingClass, PendingReport, Score, Verdict
from extender.insight.caveats import is_unsure, not_evaluated, waiting_for
from extender.insight.census import census, find_pod
from extender.insight.changes import single_changes
from extender.insight.details import Details
from extender.insight.diagnosis import diagnose
from extender.insight.evaluation import Evaluation
from extender.insight.question import Question
from extender.insight.quotas import Quotas, exists
from extender.insight.storage import unbound_claims, use_storage
from extender.insight.what_if import Given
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
# Per class. Its pods may ask for different volumes.
_MAX_EXAMPLES = 8
_MAX_MESSAGE = 4096


async def explain(
    engine: Engine,
    pod: Pod,
    *,
    per_node: bool = False,
    given: Sequence[Given] = (),
    question: Question | None = None,
) -> Explanation:
    asking, pace = question or Question(engine.cache), Pace()

    def attempt() -> Evaluation:
        view = View.for_pod(engine.cache, pod)
        if per_node:
            view.isolate()
        if pod.demand.volumes is not None:
            use_storage(view, given)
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
    waiting = [*waiting_for(engine, pod, evaluation.view.cluster), *_over_quota(engine, pod, given)]
    unknown = [*not_evaluated(engine, pod, evaluation.view.cluster), *asking.failures_for(evaluation.key)]
    if feasible:
        unsure = is_unsure(engine, pod, evaluation.view.cluster) or bool(asking.failures_for(evaluation.key))
        nodes = f"{feasible:,} of {wording.counted(total, 'node')}"
        verdict, summary = _fitting(engine, pod, nodes, waiting=bool(waiting), unsure=unsure)
    else:
        verdict, summary = diagnose(evaluation)
    explanation = Explanation(
        pod.full_name,
        engine.cache.key_of(pod).id,
        verdict,
        summary,
        total,
        feasible,
        evaluation.reasons(),
        changes,
        details.nearest_misses() if details and not feasible else [],
        waiting,
        unknown,
        scheduler_message=_scheduler_message(pod),
        opted_out_by=engine.cache.opt_outs.source(pod.metadata),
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
    return _explain_bound(engine, full_name, found)


def _explain_bound(engine: Engine, full_name: str, pod: Occupant) -> Explanation:
    if pod.chosen_by_us is None:
        choice, how = Choice("unknown", pod.node), "There is no record of who chose that node."
    elif not pod.chosen_by_us:
        choice, how = Choice("scheduler", pod.node), "The scheduler chose that node."
    elif (recent := engine.choices.get(pod.uid)) is None:
        choice, how = Choice("eqclass", pod.node), "eqclass chose that node, too long ago to have the scores."
    else:
        choice = Choice("eqclass", pod.node, recent.runner_up, [Score(*each) for each in recent.scores])
        how = f"eqclass chose that node{' in a batch' * recent.batched}."
    summary = f"It is already bound to {pod.node}. {how}"
    return Explanation(full_name, "", Verdict.BOUND, summary, len(engine.cluster.nodes), choice=choice)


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
    # The pod that is worst off speaks for the class: one that holds no room, is held back, or was tried.
    examples = dict[object, tuple[tuple[bool, ...], Pod]]()
    asked = Counter[object]()
    for pod in pods:
        await pace()
        asked[gang := gang_of(pod)] += 1
        holds = list(waiting_for(engine, pod)) if gang is None or asked[gang] <= _MEMBERS_ASKED else []
        waiting.update(holds)
        unknown.update(not_evaluated(engine, pod, engine.cluster))
        names.append(pod.full_name)
        owners.update(filter(None, [pod.metadata.controller_name]))
        rank = engine.cluster.ledger.get(pod.uid) is None, bool(holds), bool(_scheduler_message(pod))
        if (claims := unbound_claims(pod, engine.cluster)) not in examples or rank > examples[claims][0]:
            examples[claims] = rank, pod
    tried = sorted(examples.values(), key=lambda each: each[0], reverse=True)[:_MAX_EXAMPLES]
    explanations = [await explain(engine, pod, question=question) for _, pod in tried]
    explanation = min(explanations, key=lambda each: each.feasible_nodes > 0)
    unknown.update(explanation.not_evaluated)
    holds, doubts = (wording.first_few(sorted(each), _MAX_CAVEATS) for each in (waiting, unknown))
    for_all = replace(explanation, waiting=holds, not_evaluated=doubts)
    return PendingClass(names, sorted(owners), for_all)


def _scheduler_message(pod: Pod) -> str:
    """Why the scheduler last failed to place it."""
    condition = pod.status.condition("PodScheduled")
    failed = condition is not None and condition.status == "False"
    return (condition.message or condition.reason)[:_MAX_MESSAGE] if condition and failed else ""


def _over_quota(engine: Engine, pod: Pod, given: Sequence[Given]) -> list[str]:
    if exists(pod):
        return []
    allowed, why = Quotas(engine.cluster, given).take(pod, 1)
    return [] if allowed else [why]


def _fitting(engine: Engine, pod: Pod, nodes: str, *, waiting: bool, unsure: bool) -> tuple[Verdict, str]:
    if waiting:
        return Verdict.WAITING, f"It fits on {nodes}, but is held back."
    own = engine.cluster.ledger.get(pod.uid)
    if own is not None and own.hold is not Hold.BOUND:
        return Verdict.FITS, f"It fits on {nodes}, and room is held for it on {own.node}."
    if _scheduler_message(pod):
        cause = "It may know of something that is not evaluated here, or not have tried again since."
        return Verdict.UNSURE, f"It passes on {nodes}, but the scheduler's last message disagrees. {cause}"
    if unsure:
        return Verdict.UNSURE, f"It may fit on {nodes}, but not all that it needs can be evaluated."
    return Verdict.FITS, f"It fits on {nodes}."
