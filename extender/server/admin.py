"""The methods of eqclass.v1, shared by gRPC and its JSON mirror. They raise BadInput or Unavailable."""

from dataclasses import asdict
from typing import Any

from extender.model.errors import BadInput
from extender.model.kinds import POD
from extender.model.pod import JsonBytes
from extender.scheduling.answers import Selection
from extender.scheduling.engine import Engine
from extender.server.v1 import eqclass_pb2 as pb


async def classify(engine: Engine, pod: JsonBytes | None) -> pb.ClassifyResponse:
    if pod is None:
        raise BadInput("invalid request: `pod` is missing")
    return pb.ClassifyResponse(**asdict(await engine.classify(POD.decode(pod))))


def list_classes(engine: Engine) -> pb.ListClassesResponse:
    return pb.ListClassesResponse(classes=[pb.ClassSummary(**vars(each)) for each in engine.list_classes()])


def stats(engine: Engine) -> pb.StatsResponse:
    return pb.StatsResponse(**asdict(engine.stats()))


def invalidate(engine: Engine, request: pb.InvalidateRequest) -> pb.InvalidateResponse:
    selection = Selection(
        all=request.all,
        class_ids=tuple(request.class_ids),
        nodes=tuple(request.nodes),
        node_selector=request.node_selector,
        predicates=tuple(request.predicates),
    )
    return pb.InvalidateResponse(**asdict(engine.invalidate(selection)))


def with_integers(value: Any) -> Any:
    """Protobuf holds a Struct's numbers, and our totals, as doubles. In JSON 3 must not become 3.0."""
    if isinstance(value, dict):
        return {key: with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
