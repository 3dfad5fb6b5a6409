"""The verdicts of `serve --shadow`. A refusal is looked at twice, since the first look may be too early."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from extender.cache.rule_query import RuleQuery
from extender.model.errors import Unavailable
from extender.model.pod import Pod
from extender.scheduling.engine import Engine
from extender.shadow.recent_changes import Changes
from extender.solver.view import View

log = logging.getLogger(__name__)

_RULE = "rule"
_UNKNOWN_NODE = "node"


@dataclass(eq=False)
class Dispute:
    pod: Pod
    node: str
    class_id: str
    predicate: str
    reason: str
    since: float = 0.0
    """The scheduler decided on a view no older than this."""
    bound_at: float = 0.0


class Judge:
    def __init__(self, engine: Engine, changes: Changes) -> None:
        self.verdicts = {"agreed": 0, "refused": 0, "unsure": 0}
        self._engine = engine
        self._changes = changes

    async def first_look(self, pod: Pod, node: str, *, overloaded: bool) -> Dispute | None:
        """Counts the pod as a verb would. Without a dispute, the verdict is in."""
        if not overloaded:
            # Out of sync, or a rule gave no answer.
            with suppress(Unavailable):
                cache, query = (
                    self._engine.cache,
                    RuleQuery(self._engine.cache, pod, fresh=await self._engine.receive(pod)),
                )
                cache.classes.answer(cache.key_of(pod), pod.metadata, bypass=query.fresh)
                dispute = await query.decide(lambda: self._objection(query, node))
                self.verdicts["agreed"] += dispute is None
                return dispute
        self.verdicts["unsure"] += 1
        return None

    def settle(self, dispute: Dispute, *, early: bool = False) -> None:
        """`early`: the events that might explain it have not had their time to arrive."""
        verdict = self._second_look(dispute)
        if early and verdict == "refused":
            verdict = "unsure"
        self.verdicts[verdict] += 1
        fields = {
            "pod": dispute.pod.full_name,
            "node": dispute.node,
            "classId": dispute.class_id,
            "reason": dispute.reason,
        }
        if verdict == "refused":
            log.warning("shadow: would have refused %r on %r (class %s): %r", *fields.values(), extra=fields)
        elif verdict == "unsure":
            message = "shadow: cannot judge %r on %r (class %s), since the cluster was changing: %r"
            log.info(message, *fields.values(), extra=fields)

    def summarize(self, heading: str) -> None:
        classes = self._engine.cache.classes
        counts = {"classes": len(classes), "hits": classes.hits, "misses": classes.misses}
        counts |= {"bypasses": classes.bypasses, "placements": sum(self.verdicts.values()), **self.verdicts}
        rate = f"{classes.hits / asked:.1%}" if (asked := classes.hits + classes.misses) else "none yet"
        log.info(
            f"shadow {heading}: %(placements)d placements: %(agreed)d agreed, %(refused)d refused, "
            "%(unsure)d unsure; %(classes)d classes, hit rate %(rate)s "
            "(%(hits)d hits, %(misses)d misses, %(bypasses)d bypasses)",
            counts | {"rate": rate},
            extra=counts,
        )

    def _objection(self, query: RuleQuery, node: str) -> Dispute | None:
        cache, nodes, pod = self._engine.cache, self._engine.cluster.nodes, query.pod
        key, rows = cache.key_of(pod), nodes.rows([node])
        verdicts = View.for_pod(cache, pod).verdicts(key, fresh=query.fresh).with_rules(query.verdicts(key))
        if node not in nodes:
            return Dispute(pod, node, key.id, _UNKNOWN_NODE, "the node is not known")
        # The rules go first: they cannot be asked again once the pod is on the node.
        for reason, _ in verdicts.rules.refusals(rows):
            return Dispute(pod, node, key.id, _RULE, reason)
        if verdicts.fits(rows).all():
            return None
        failure = next(verdicts.failures(rows))
        assert failure.predicate is not None
        return Dispute(pod, node, key.id, failure.predicate.name, ", ".join(failure.reasons))

    def _second_look(self, dispute: Dispute) -> str:
        changes, pod, since = self._changes, dispute.pod, dispute.since
        doubtful = changes.of_node(dispute.node, since)
        match dispute.predicate:
            case "PodTopologySpread":
                doubtful = doubtful or changes.of_spread(pod, since, dispute.bound_at)
            case "InterPodAffinity":
                doubtful = doubtful or changes.of_affinity(pod, since, dispute.bound_at)
            case "VolumeBinding" | "VolumeZone" | "NodeVolumeLimits" | "VolumeRestrictions":
                doubtful = doubtful or changes.of_storage(dispute.bound_at)
        # Without a change that could have misled either side, fitting by now is only luck.
        if not doubtful and dispute.predicate != _UNKNOWN_NODE:
            return "refused"
        return "agreed" if dispute.predicate != _RULE and self._fits_now(dispute) else "unsure"

    def _fits_now(self, dispute: Dispute) -> bool:
        cache, pod = self._engine.cache, dispute.pod
        verdicts = View.for_pod(cache, pod).verdicts(
            cache.key_of(pod), fresh=cache.opt_outs.check(pod.metadata)
        )
        return verdicts.fits_row(cache.cluster.nodes.row(dispute.node))
