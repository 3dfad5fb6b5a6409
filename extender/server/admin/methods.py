"""The methods of eqclass.v1. One table serves gRPC, the JSON mirror and commands that need no server."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from extender.cache.identity import ClassKey
from extender.checks.reports import CheckAnswer, CheckOutcomes
from extender.gangs.reports import GangList
from extender.insight import classes
from extender.insight.answers import Capacity, ClassDiff, ClassList, Explanation, PendingReport
from extender.insight.capacity import MAX_SHAPES, capacity
from extender.insight.explain import DEFAULT_CLASSES, explain, explain_named, explain_pending
from extender.insight.shapes import Shape
from extender.insight.what_if import WhatIf
from extender.model.errors import BadInput
from extender.model.pace import Pace
from extender.model.pod import Pod
from extender.scheduling.answers import Classification, Invalidation, Selection, Stats
from extender.scheduling.engine import Engine
from extender.server.admin.messages import as_json, objects_in, parse_request, pod_in
from extender.server.v1 import eqclass_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["Eqclass"]
# Each is a pass over the running pods, which cannot be cut into slices.
MAX_TOPOLOGY_RULES = 16


class Method(NamedTuple):
    name: str
    verb: str
    route: str
    handle: Callable[[Engine, Any], Awaitable[object]]
    """From the request message to a dataclass with the response's fields. Raises BadInput or Unavailable."""

    @property
    def descriptor(self) -> Any:
        return SERVICE.methods_by_name[self.name]

    async def answer_json(self, engine: Engine, body: bytes) -> dict[str, Any]:
        answer = await self.handle(engine, parse_request(body, self.descriptor.input_type))
        return await as_json(answer, self.descriptor.output_type)


async def _classify(engine: Engine, request: pb.ClassifyRequest) -> Classification:
    return await engine.classify(pod_in(request))


async def _list_classes(engine: Engine, _: pb.ListClassesRequest) -> ClassList:
    return await classes.list_classes(engine)


async def _stats(engine: Engine, _: pb.StatsRequest) -> Stats:
    return engine.stats()


async def _invalidate(engine: Engine, request: pb.InvalidateRequest) -> Invalidation:
    selection = Selection(
        all=request.all,
        class_ids=tuple(request.class_ids),
        nodes=tuple(request.nodes),
        node_selector=request.node_selector,
        predicates=tuple(request.predicates),
    )
    return engine.invalidate(selection)


async def _explain(engine: Engine, request: pb.ExplainRequest) -> Explanation:
    if _one_of(request, "pod", "name") == "name":
        return await explain_named(engine, request.name, per_node=request.per_node)
    return await explain(
        engine, _pod_to_evaluate(request), per_node=request.per_node, given=objects_in(request)
    )


async def _explain_pending(engine: Engine, request: pb.ExplainPendingRequest) -> PendingReport:
    return await explain_pending(engine, request.namespace, request.limit or DEFAULT_CLASSES)


async def _capacity(engine: Engine, request: pb.CapacityRequest) -> Capacity:
    given: list[Any] = [*request.shapes] or [request] * request.HasField("pod")
    needs_none = request.pending or request.remove_nodes or request.remove_node_selector
    if (
        (given or not needs_none)
        and _one_of(request, "pod", "shapes") == "shapes"
        and request.HasField("replicas")
    ):
        raise BadInput("invalid request: with `shapes`, each shape has its own `replicas`")
    if len(request.shapes) > MAX_SHAPES:
        raise BadInput(f"at most {MAX_SHAPES} shapes can be asked about, not {len(request.shapes)}")
    pace, shapes = Pace(), []
    for each in given:
        await pace()
        pod, replicas = _pod_to_evaluate(each), each.replicas if each.HasField("replicas") else None
        name = pod.metadata.name if each is request or not each.name else each.name
        shapes.append(Shape(name[:512], pod, replicas, per_node=each is not request and each.per_node))
    if any(each.auto and each.count for each in request.add_nodes):
        raise BadInput("invalid request: give `count` or `auto`, not both")
    copies = [(each.like, None if each.auto else each.count) for each in request.add_nodes]
    what_if = WhatIf(request.remove_nodes, request.remove_node_selector, copies, objects_in(request))
    return await capacity(engine, shapes, what_if, pending=request.pending)


async def _diff_classes(engine: Engine, request: pb.DiffClassesRequest) -> ClassDiff:
    return classes.diff_classes(await _class_of(engine, request.a), await _class_of(engine, request.b))


async def _list_gangs(engine: Engine, _: pb.ListGangsRequest) -> GangList:
    return GangList(await engine.gangs.listing.list_gangs())


async def _set_check(engine: Engine, request: pb.SetCheckRequest) -> CheckOutcomes:
    answer = CheckAnswer(
        check=request.check,
        state=request.state,
        namespace=request.namespace or "default",
        pod=request.pod,
        gang=request.gang,
        uids=frozenset(request.uids),
        attempt=request.attempt,
        message=request.message,
    )
    return CheckOutcomes(await engine.checks.answer(answer))


async def _class_of(engine: Engine, subject: pb.Subject) -> ClassKey:
    match _one_of(subject, "pod", "name", "class_id"):
        case "pod":
            return classes.class_of_pod(engine, pod_in(subject))
        case "name":
            return await classes.class_of_name(engine, subject.name)
    return await classes.class_of_id(engine, subject.class_id)


def _one_of(message: Any, *names: str) -> str:
    given: list[str] = [field.name for field, _ in message.ListFields() if field.name in names]
    if len(given) != 1:
        raise BadInput(f"invalid request: give exactly one of {', '.join(f'`{name}`' for name in names)}")
    return given[0]


def _pod_to_evaluate(message: Any) -> Pod:
    pod = pod_in(message)
    rules = len(pod.spec.topology_spread_constraints) + len(pod.terms.affinity) + len(pod.terms.anti_affinity)
    if rules > MAX_TOPOLOGY_RULES:
        raise BadInput(
            f"the pod has {rules} spread and affinity terms, and the limit is {MAX_TOPOLOGY_RULES}"
        )
    return pod


METHODS = (
    Method("Classify", "POST", "/v1/classify", _classify),
    Method("ListClasses", "GET", "/v1/classes", _list_classes),
    Method("Stats", "GET", "/v1/stats", _stats),
    Method("Invalidate", "POST", "/v1/invalidate", _invalidate),
    Method("Explain", "POST", "/v1/explain", _explain),
    Method("ExplainPending", "POST", "/v1/explain-pending", _explain_pending),
    Method("Capacity", "POST", "/v1/capacity", _capacity),
    Method("DiffClasses", "POST", "/v1/diff-classes", _diff_classes),
    Method("ListGangs", "GET", "/v1/gangs", _list_gangs),
    Method("SetCheck", "POST", "/v1/check", _set_check),
)
