"""The scheduler's verbs, from request body to response body.

filter, place, batch and bind put a failure in `Error`. prioritize and preempt have no such field, so they
raise BadInput or Unavailable.
"""

from collections.abc import Awaitable, Callable, Sequence

from extender.model.errors import BadInput, Unavailable
from extender.model.pod import Pod
from extender.scheduling.answers import FilterResult, Victims
from extender.scheduling.engine import Engine
from extender.server.extender import wire

Handler = Callable[[Engine, bytes], Awaitable[bytes]]


async def handle_filter(engine: Engine, body: bytes) -> bytes:
    return await _narrow(engine.filter, body)


async def handle_place(engine: Engine, body: bytes) -> bytes:
    return await _narrow(engine.place, body)


async def handle_batch(engine: Engine, body: bytes) -> bytes:
    return await _narrow(engine.hold_for_batch, body)


async def handle_prioritize(engine: Engine, body: bytes) -> bytes:
    args = wire.decode(body, wire.Args)
    scores = await engine.prioritize(wire.decode_pod(args.pod), _offered(args))
    return wire.encode([wire.HostPriority(host, score) for host, score in scores.items()])


async def handle_preempt(engine: Engine, body: bytes) -> bytes:
    args = wire.decode(body, wire.PreemptArgs)
    kept = await engine.preempt(wire.decode_pod(args.pod), _candidates(args))
    victims = {
        node: wire.Victims([wire.MetaPod(uid) for uid in chosen.uids], chosen.budget_violations)
        for node, chosen in kept.items()
        if chosen.uids  # One node without victims would fail the whole preemption.
    }
    return wire.encode(wire.PreemptAnswer(victims))


async def handle_bind(engine: Engine, body: bytes) -> bytes:
    try:
        args = wire.decode(body, wire.BindArgs)
        if not (args.pod_namespace and args.pod_name and args.pod_uid and args.node):
            raise BadInput("invalid request: `PodNamespace`, `PodName`, `PodUID` and `Node` are all required")
        await engine.bind(args.pod_namespace, args.pod_name, args.pod_uid, args.node)
    except (BadInput, Unavailable) as error:
        return error_body(error)
    return wire.encode(wire.ErrorAnswer())


def error_body(error: Exception) -> bytes:
    # An empty `Error` would read as success.
    return wire.encode(wire.ErrorAnswer(str(error) or type(error).__name__))


async def _narrow(decide: Callable[[Pod, Sequence[str]], Awaitable[FilterResult]], body: bytes) -> bytes:
    try:
        args = wire.decode(body, wire.Args)
        pod, offered = wire.decode_pod(args.pod), _offered(args)
        result = await decide(pod, offered)
    except (BadInput, Unavailable) as error:
        return error_body(error)
    if args.node_names != wire.NULL:
        return wire.encode(wire.FilterAnswer(None, result.nodes, result.failed, result.unresolvable))
    objects = dict(zip(offered, wire.decode(body, wire.RawNodes).nodes.items or (), strict=True))
    passed = wire.NodeList([objects[name] for name in result.nodes])
    return wire.encode(wire.FilterAnswer(passed, None, result.failed, result.unresolvable))


def _offered(args: wire.Args) -> list[str]:
    if args.node_names != wire.NULL:
        return wire.decode_names(args.node_names)
    if args.nodes is None:
        raise BadInput("invalid request: one of `NodeNames` and `Nodes` is required")
    names = [node.metadata.name for node in args.nodes.items or ()]
    if not all(names):
        raise BadInput(f"invalid request: `Nodes.items[{names.index('')}]` has no `metadata.name`")
    return names


def _candidates(args: wire.PreemptArgs) -> dict[str, Victims]:
    if args.node_name_to_meta_victims is not None:
        return {
            node: Victims([pod.uid for pod in victims.pods or ()], victims.violations)
            for node, victims in args.node_name_to_meta_victims.items()
        }
    if args.node_name_to_victims is None:
        raise BadInput("invalid request: one of `NodeNameToMetaVictims` and `NodeNameToVictims` is required")
    return {
        node: Victims([pod.metadata.uid for pod in victims.pods or ()], victims.violations)
        for node, victims in args.node_name_to_victims.items()
    }
