"""The Python names that users import, with their signatures and fields."""

import dataclasses
import enum
import inspect
import re
import typing
from operator import attrgetter

import msgspec

from devkit import builders as b
from extender import client, plugin, testing
from extender.model.kinds import KINDS

# These are the engine's own classes, of which docs/rules.md promises only a part.
PLUGIN_MEMBERS = {
    "Predicate": ("configure", "fragment_of", "evaluate", "messages", "depends_on_pods"),
    "NodePredicate": ("check",),
    "AsyncPredicate": ("check",),
}
PLUGIN_ATTRIBUTES = {
    "Pod": """metadata.namespace metadata.labels metadata.annotations spec.priority spec.priority_class_name
        spec.runtime_class_name spec.scheduler_name spec.service_account_name spec.node_selector
        spec.containers spec.init_containers demand.amounts""",
    "Pod.spec.containers[]": "name image",
    "NodeView": "name uid labels annotations taints unschedulable allocatable",
    "NodeView.taints[]": "key value effect",
    "Predicate": "fragment nodes",
    "Cluster": """nodes.allocatable nodes.used nodes.unschedulable nodes.labels.match nodes.names_of
        nodes.views nodes.rows""",
}


def python_lines():
    for module in (client, plugin, testing):
        for name in module.__all__:
            yield from _exported(module, name)
    for kind in _returned_types():
        if issubclass(kind, enum.Enum):
            yield from (f"answer {kind.__name__}.{each.name} = {each.value}" for each in kind)
        else:
            hints = typing.get_type_hints(kind)
            yield from (f"answer {kind.__name__}.{name}: {_type(hint)}" for name, hint in hints.items())
    for owner, sample in _plugin_objects().items():
        for path in PLUGIN_ATTRIBUTES[owner].split():
            yield from _attribute(f"extender.plugin.{owner}.{path}", sample, path)


def _exported(module, name):
    value, path = getattr(module, name), f"{module.__name__}.{name}"
    yield path
    if inspect.isfunction(value):
        yield from _signature(path, value)
    elif module is plugin:
        for member in PLUGIN_MEMBERS.get(name, ()):
            yield from _attribute(f"{path}.{member}", value, member)
    elif issubclass(value, Exception):
        yield f"{path} is a {value.__base__.__name__}"
    elif not dataclasses.is_dataclass(value):
        for member, function in vars(value).items():
            if inspect.isfunction(function) and not re.match("_[a-z]", member):
                yield from _signature(f"{path}.{member}", function)
    if value is client.ReplicasFailed:
        yield from (f"{path}.{attribute}" for attribute in vars(value([], {})))


def _attribute(label, owner, path):
    try:
        value = attrgetter(path)(owner)
    except AttributeError:
        return
    yield from _signature(label, value) if inspect.isroutine(value) else [label]


def _signature(path, function):
    """One line a parameter, so that a new one changes no old line."""
    signature = inspect.signature(function)
    awaited = "awaitable " if inspect.iscoroutinefunction(function) else ""
    yield f"{path}() -> {awaited}{_type(signature.return_annotation)}"
    parameters = [each for each in signature.parameters.values() if each.name not in ("self", "_")]
    for position, each in enumerate(parameters, 1):
        default = " required" if each.default is each.empty else f" = {each.default!r}"
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {position}"
        yield f"{path}() {place} {each.name}: {_type(each.annotation)}{default}"


def _type(hint):
    """Without the modules, which are internal. numpy spells its types differently in each release."""
    text = hint.__name__ if isinstance(hint, type) else str(hint)
    if "numpy" in text or "NDArray" in text:
        return "array"
    text = re.sub(r"\b(?:\w+\.)+(?=\w)", "", text)
    # As Python 3.14 writes it.
    return re.sub(r"^Optional\[(.*)]$", r"\1 | None", text)


def _returned_types():
    found, hints = set(), [getattr(client, name) for name in client.__all__]
    while hints:
        hint = hints.pop()
        hints += typing.get_args(hint)
        if hint not in found and dataclasses.is_dataclass(hint):
            found.add(hint)
            hints += typing.get_type_hints(hint).values()
        elif isinstance(hint, enum.EnumType):
            found.add(hint)
    return found


def _plugin_objects():
    class Example(plugin.NodePredicate):
        fragment_of = check = None

    pod = KINDS["Pod"].decode(msgspec.json.encode(b.pod("p")))
    node = plugin.NodeView.of(KINDS["Node"].decode(msgspec.json.encode(b.node("n", taints=[b.taint("t")]))))
    cluster = plugin.Cluster()
    samples = (pod, pod.spec.containers[0], node, node.taints[0], Example("", cluster), cluster)
    return dict(zip(PLUGIN_ATTRIBUTES, samples, strict=True))
