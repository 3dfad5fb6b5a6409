"""The public surface as the code has it now, one fact a line."""

import asyncio
import enum
import json
import re
import tomllib
import typing
from pathlib import Path
from unittest.mock import patch

import msgspec
import typer.main
from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from extender.cli.main import app
from extender.model import checks
from extender.model.address import Address
from extender.model.api_server import WAKE_ANNOTATION
from extender.model.config import Config
from extender.model.meta import OPT_OUT_ANNOTATION
from extender.rules.plugin import GROUP
from extender.server import listeners
from extender.server.admin.methods import METHODS
from extender.server.extender.app import probe_routes, verb_routes
from extender.server.metrics import Metrics, Reloads
from extender.server.shadow_metrics import ShadowMetrics
from extender.server.v1 import eqclass_pb2
from tests.driver import World
from tests.surface.python_names import python_lines

ROOT = Path(__file__).parents[2]


def current():
    """By section."""
    engine = World().engine
    metrics = Metrics(engine, {}, Reloads())
    sections = {
        "Python": python_lines(),
        "Commands": _commands(typer.main.get_command(app), "eqclass"),
        "Entry points": _entry_points(),
        "Routes": _routes(engine, metrics),
        "Proto": _proto(),
        "Metrics": _metrics(engine, metrics),
        "Annotations and conditions": _annotations(),
        "Environment variables": _variables(),
        "Config keys": (line for _, line in config_keys()),
    }
    return {title: set(lines) for title, lines in sections.items()}


def _commands(command, path):
    yield path
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        is_flag = getattr(each, "is_flag", False)
        facts = [] if is_flag else ["VALUE..." if each.multiple else "VALUE"]
        if each.required:
            facts.append("required")
        elif each.default not in (None, "") and not is_flag:
            facts.append(f"= {each.default.value if isinstance(each.default, enum.Enum) else each.default}")
        names = (
            [f"argument {arguments.index(each) + 1}"]
            if each in arguments
            else each.opts + each.secondary_opts
        )
        yield from (" ".join([path, name, *facts]) for name in names)
        hint = each.type_descriptor.annotation
        for kind in (hint, *typing.get_args(hint)):
            if isinstance(kind, enum.EnumType):
                yield from (f"{path} {names[0]} takes {choice.value}" for choice in kind)
    for name, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from _commands(subcommand, f"{path} {name}")


def _entry_points():
    yield f"group {GROUP}"
    for name in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]:
        yield f"program {name}"


def _routes(engine, metrics):
    for verb, path in verb_routes(engine, metrics, None) | probe_routes(engine, metrics):
        yield f"listen {verb} {path}"
    yield from (f"admin {each.verb} {each.route} is {each.name}" for each in METHODS)


def _proto():
    for service in eqclass_pb2.DESCRIPTOR.services_by_name.values():
        for each in service.methods:
            yield f"rpc {each.full_name}({each.input_type.name}) returns {each.output_type.name}"
    messages = list(eqclass_pb2.DESCRIPTOR.message_types_by_name.values())
    for message in messages:
        messages += message.nested_types
        for field in message.fields:
            scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
            kind = named.full_name if (named := field.message_type or field.enum_type) else scalar
            label = "repeated " if field.is_repeated else "optional " if field.has_presence else ""
            yield f"{field.full_name} = {field.number}: {label}{kind}"


def _metrics(engine, metrics):
    async def open_the_ports():
        """They register metrics of their own."""
        anywhere = listeners.Addresses(*[Address("127.0.0.1", 0)] * 3)
        with patch.object(listeners, "Metrics", return_value=metrics):
            async with listeners.listening(engine, anywhere, collectors=[ShadowMetrics({})]):
                pass

    asyncio.run(open_the_ports())
    # A scrape would not show the labels of a metric that has no sample yet.
    for collector in metrics.registry._collector_to_names:
        for family in collector.collect():
            if family.name.startswith("eqclass_"):
                labels = getattr(family, "_labelnames", None) or getattr(collector, "_labelnames", ())
                suffix = "_total" if family.type == "counter" else ""
                yield f"{family.name}{suffix}{{{', '.join(labels)}}} {family.type}"


def _annotations():
    yield from (f"annotation {name}" for name in (OPT_OUT_ANNOTATION, WAKE_ANNOTATION))
    states = [checks.state_condition("NAME", state, "", "") for state in checks.CheckState]
    for each in (*states, checks.retries_condition("NAME", 1, "")):
        yield f"condition {each.type} status {each.status} reason {each.reason}"


def _variables():
    for path in (ROOT / "extender").rglob("*.py"):
        yield from re.findall(r'environ(?:\.get\(|\[)"(\w+)"', path.read_text())


def config_keys():
    """Each key's path, with a line about it."""
    schema = msgspec.json.schema(Config)

    def walk(node, path):
        for each in node.get("anyOf", ()):
            yield from walk(each, path)
        if "$ref" in node:
            yield from walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        if "items" in node:
            yield from walk(node["items"], f"{path}[]")
        for key, value in node.get("properties", {}).items():
            place = f"{path}.{key}".lstrip(".")
            if key in node["required"]:
                yield place, f"{place} required"
            elif isinstance(value.get("default"), str | int):
                yield place, f"{place} = {json.dumps(value['default'])}"
            else:
                yield place, f"{place} optional"
            yield from walk(value, place)
        for accepted in node.get("enum") or ([node["type"]] if "type" in node and path else ()):
            yield path.removesuffix("[]"), f"{path} takes {accepted}"

    return walk(schema, "")
