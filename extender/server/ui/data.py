"""The classes, the pending pods and the map of the nodes, as the page shows them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from extender.insight import wording
from extender.insight.answers import Explanation, Reason, Verdict
from extender.insight.batching import REASONS, not_batched
from extender.insight.census import Members, census
from extender.insight.explain import explain_class
from extender.insight.fields import fields_of
from extender.model.node import ZONE
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.predicates.node_unschedulable import NodeUnschedulable
from extender.scheduling.engine import Engine
from extender.server.ui.outcomes import KnownAnswers, Outcome, PolledQuestion
from extender.server.ui.silence import Silence, age_seconds

T = TypeVar("T")
Json = dict[str, Any]

CLASSES_PER_PAGE = 10
PENDING_PER_PAGE = 8
_NAMES_SHOWN = 3
_REASONS_SHOWN = 5


class NoSuchClass(Exception):
    """Its message is for the reader of the page."""


class PageData:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known = KnownAnswers(engine.cache)
        self._silence = Silence(engine, self._explain)

    async def uncalled(self) -> Json | None:
        pods = await self._silence.overdue_pods()
        return {"pods": pods, "seconds": self._engine.seconds_since_last_call} if pods else None

    def skipped(self) -> list[Json]:
        """The pods that no batch took since the start, by reason."""
        counts = self._engine.batch.skipped.most_common()
        return [{"label": label, "reason": REASONS.get(label, label), "pods": pods} for label, pods in counts]

    async def classes(self, search: str, offset: int) -> Json:
        pace, found = Pace(), []
        for members in await self._census():
            await pace()
            own = (members.class_id, self._title(members), *members.owners)
            if _mentions(search, *own) or await _matching(members, search, pace):
                found.append(members)
        shown, page = _page(found, offset, CLASSES_PER_PAGE)
        return page | {"rows": [await self._class_row(members, pace) for members in shown]}

    async def pending(self, search: str, offset: int) -> Json:
        pace, found = Pace(), []
        for members in await self._census():
            if pods := await _matching(members, search, pace):
                found.append(replace(members, pods=pods))
        found.sort(key=lambda each: (-len(each.pods), each.class_id))
        shown, page = _page(found, offset, PENDING_PER_PAGE)
        return page | {"rows": [await self._pending_row(members, pace) for members in shown]}

    async def node_map(self, id_or_prefix: str) -> Json:
        members, pace = _class_named(id_or_prefix, await self._census()), Pace()
        explanation = await self._explain(members, pace) if members.pods else None
        unbatched = [REASONS.get(label, label) for label in await not_batched(self._engine, members, pace)]
        outcomes = await self._outcomes(members, pace)
        fitting = f"No pod of it is pending. One would fit on {wording.counted(_feasible(outcomes), 'node')}."
        return {
            "classId": members.class_id,
            "title": self._title(members),
            "summary": explanation.summary if explanation else fitting,
            "sections": _sections(explanation, outcomes, unbatched),
            "fields": fields_of(members.key),
            "reasons": [_legend_entry(outcome, explanation) for outcome in outcomes],
            "zones": self._zones(outcomes),
        }

    async def _class_row(self, members: Members, pace: Pace) -> Json:
        outcomes, fields = await self._outcomes(members, pace), fields_of(members.key._replace(rules=()))
        feasible = _feasible(outcomes)
        verdict = (await self._explain(members, pace)).verdict if feasible and members.pods else Verdict.FITS
        requests = [name for name in fields if name.startswith("requests.")]
        amounts = [f"{fields.pop(name)} {name.removeprefix('requests.')}" for name in requests]
        return {
            "classId": members.class_id,
            "title": self._title(members),
            "traits": ", ".join([*amounts, *fields]) or "no requests or constraints",
            "cached": members.entry is not None,
            "hits": members.hits,
            "batched": members.batched,
            "pendingPods": len(members.pods),
            "feasibleNodes": feasible,
            "heldBack": verdict is Verdict.WAITING,
            "unsure": verdict is not Verdict.FITS or any(each.kind == "unasked" for each in outcomes),
        }

    async def _pending_row(self, members: Members, pace: Pace) -> Json:
        explanation = await self._explain(members, pace)
        # Where some node fits, the others are not why it waits.
        refused = [] if explanation.feasible_nodes else explanation.reasons
        reasons, others = refused[:_REASONS_SHOWN], refused[_REASONS_SHOWN:]
        outcomes = await self._outcomes(members, pace) if explanation.feasible_nodes else []
        return {
            "classId": members.class_id,
            "pods": len(members.pods),
            "names": [pod.full_name for pod in members.pods[:_NAMES_SHOWN]],
            "oldestSeconds": age_seconds(members.pods),
            "summary": explanation.summary,
            "sections": _sections(explanation, outcomes),
            "reasons": [{"reason": _reason_text(each), "nodes": each.nodes} for each in reasons],
            "otherNodes": sum(each.nodes for each in others),
        }

    async def _census(self) -> list[Members]:
        return await census(self._engine, every_scheduler=True)

    async def _explain(self, members: Members, pace: Pace) -> Explanation:
        question = PolledQuestion(self._known, self._engine.cache)
        return (await explain_class(self._engine, members.pods, pace, question)).explanation

    async def _outcomes(self, members: Members, pace: Pace) -> list[Outcome]:
        # As in the explanation, a pod that holds no room speaks for the class.
        roomless = (pod for pod in members.pods if self._engine.cluster.ledger.get(pod.uid) is None)
        pod = next(roomless, members.pods[0] if members.pods else None)
        await pace()
        return await self._known.outcomes(members.key, pod)

    def _title(self, members: Members) -> str:
        if members.owners:
            name, others = min(members.owners).partition("/")[2], len(members.owners) - 1
            return f"{name} and {others:,} more" if others else name
        if members.pods:
            return members.pods[0].full_name
        last = self._engine.cluster.ledger.get(members.entry.last_pod) if members.entry else None
        return f"like {last.namespace}/{last.name}" if last else "No pending pod"

    def _zones(self, outcomes: list[Outcome]) -> list[Json]:
        nodes, zones = self._engine.cluster.nodes, dict[int, Json]()
        column = nodes.labels.column(ZONE)
        for index, outcome in enumerate(outcomes):
            rows = outcome.rows
            for name, zone, cordoned in zip(
                nodes.names_of(rows), column.ids[rows].tolist(), nodes.unschedulable[rows], strict=True
            ):
                if zone not in zones:
                    zones[zone] = {"name": column.values[zone], "nodes": [], "reasons": [], "cordoned": []}
                zones[zone]["nodes"].append(name)
                zones[zone]["reasons"].append(index)
                if cordoned:
                    zones[zone]["cordoned"].append(name)
        return list(zones.values())


def _feasible(outcomes: list[Outcome]) -> int:
    return sum(len(each.rows) for each in outcomes if each.kind != "refused")


def _class_named(id_or_prefix: str, everyone: list[Members]) -> Members:
    if not re.fullmatch("[0-9a-fA-F]{8,32}", id_or_prefix):
        raise NoSuchClass(f"There is no class “{id_or_prefix[:64]}”: an id has 8 to 32 hex digits.")
    found = [each for each in everyone if each.class_id.startswith(id_or_prefix.lower())]
    if not found:
        raise NoSuchClass(f"There is no class {id_or_prefix[:8]} in the cache or among the pending pods.")
    if len(found) > 1:
        raise NoSuchClass(f"{len(found)} classes start with {id_or_prefix}. Give more of the id.")
    return found[0]


def _reason_text(refusal: Outcome | Reason) -> str:
    return "node(s) were cordoned" if refusal.predicate == NodeUnschedulable.name else refusal.reason


def _legend_entry(outcome: Outcome, explanation: Explanation | None) -> Json:
    kind: str = outcome.kind
    text = _reason_text(outcome)
    if kind == "fits" and explanation and explanation.feasible_nodes:
        if explanation.verdict is Verdict.WAITING:
            kind, text = "held", "fits, but the pod is held back"
        elif explanation.verdict is not Verdict.FITS:
            kind, text = "unsure", "fits as far as eqclass can tell"
    return {"kind": kind, "predicate": outcome.predicate, "reason": text, "nodes": len(outcome.rows)}


def _sections(
    explanation: Explanation | None, outcomes: list[Outcome], unbatched: Sequence[str] = ()
) -> list[Json]:
    """What follows the summary. The sentences are those of `eqclass explain`."""
    unasked = [
        f"On {len(each.rows):,} of them, {each.predicate} has not been asked."
        for each in outcomes
        if each.kind == "unasked"
    ]
    sections = {"Not evaluated": unasked}
    if explanation:
        hopeless = explanation.nearest_misses and not explanation.changes
        sections = {
            "Opted out through": list(filter(None, [explanation.opted_out_by])),
            "The scheduler's last message": list(filter(None, [explanation.scheduler_message])),
            "Held back": explanation.waiting,
            "Any one of these would make it fit": [
                f"{each.change} ({wording.counted(each.nodes, 'node')})" for each in explanation.changes
            ],
            "Remedy": ["No single change that was tried makes it fit."] if hopeless else [],
            "Nearest miss": [
                f"{each.node} {'; '.join(blocker.detail for blocker in each.blockers)}"
                for each in explanation.nearest_misses[:1]
            ],
            "Not evaluated": [*unasked, *explanation.not_evaluated],
        }
    sections["Why some are not batched"] = list(unbatched)
    return [{"heading": heading, "lines": lines} for heading, lines in sections.items() if lines]


async def _matching(members: Members, search: str, pace: Pace) -> list[Pod]:
    if search in members.class_id:
        return members.pods
    found = []
    for pod in members.pods:
        await pace()
        if _mentions(search, pod.full_name, pod.metadata.controller_name or ""):
            found.append(pod)
    return found


def _mentions(search: str, *texts: str) -> bool:
    return any(search in text.lower() for text in texts)


def _page(items: list[T], offset: int, limit: int) -> tuple[list[T], Json]:
    """The last page, if the list has become too short for the one wanted."""
    offset = max(0, min(offset, len(items) - 1)) // limit * limit
    return items[offset : offset + limit], {"total": len(items), "offset": offset, "limit": limit}
