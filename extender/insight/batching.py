"""Why pods are left to the scheduler one at a time, and not bound in a batch."""

from extender.insight.census import Members
from extender.model.pace import Pace
from extender.scheduling.engine import Engine

# By the label that metrics and the API give. docs/modes.md says more of each.
REASONS = {
    "asked_first": "the scheduler asked about the pod before a batch took it",
    "no_scheduler_config": "eqclass was started without --scheduler-config",
    "turned_off": "batches are off: --no-batch, or the scheduler is not in place mode",
    "no_right_to_bind": "eqclass may not create pods/binding",
    "api_server_busy": "the API server throttled or failed a bind just before",
    "bind_refused": "the API server refused to bind the pod",
    "profile": "eqclass cannot reproduce the pod's scheduler profile",
    "other_extender": "another extender is asked about the pod",
    "unknown_field": "the pod has a spec field that eqclass does not know",
    "term_limits": "the pod has more affinity or spread terms than eqclass evaluates",
    "missing_objects": "eqclass has not seen the objects whose selectors spread the pod",
    "scheduling_group": "the pod is in a PodGroup that the scheduler handles",
    "devices": "the scheduler must allocate the pod's devices",
    "volumes": "the scheduler must bind or check the pod's volumes",
    "nominated": "the scheduler has nominated a node for the pod",
    "gang": "the pod waits for its gang",
    "check": "the pod waits for a check",
    "gated": "the pod has a scheduling gate",
    "terminating": "the pod is being deleted",
}


async def not_batched(engine: Engine, members: Members, pace: Pace) -> list[str]:
    """Why no batch took some pods of the class, or would take those that are pending."""
    if not engine.settings.live:
        return []
    reasons = set(members.entry.skipped if members.entry else ())
    for pod in members.pods:
        await pace()
        if pod.spec.scheduler_name in engine.pods.scheduler_names:
            reasons.add(engine.batch.why_not(pod))
    return sorted(reasons - {""})
