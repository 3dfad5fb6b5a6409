"""Rules written in the Common Expression Language."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_optional, ext_strings

from extender.cluster.arrays import Rows
from extender.cluster.cluster import Cluster
from extender.model.errors import BadInput
from extender.model.node import NodeView
from extender.model.pod import Pod
from extender.model.quantity import NANO, parse_nanos
from extender.model.rule_config import CelConfig
from extender.rules.base import PASSES, Rule
from extender.rules.cel_source import keys_read, mixes_cores_and_millicores
from extender.rules.inputs import Inputs
from extender.rules.worker import Worker

_T = cel.Type
_TEXTS, _AMOUNTS = _T.Map(_T.STRING, _T.STRING), _T.Map(_T.STRING, _T.INT)
# Each input is a variable of its own, so that the type checker refuses one that was not declared.
_NODE_TYPES = {
    "node.name": _T.STRING,
    "node.labels": _TEXTS,
    "node.annotations": _TEXTS,
    "node.taints": _T.List(_TEXTS),
    "node.allocatable": _AMOUNTS,
}
_POD_TYPES = {
    **dict.fromkeys(("labels", "annotations", "nodeSelector"), _TEXTS),
    "requests": _AMOUNTS,
    "images": _T.List(_T.STRING),
    "priority": _T.INT,
}


class CelRule(Rule):
    def __init__(self, config: CelConfig) -> None:
        super().__init__(config)
        self._reason = config.reason
        self._inputs = Inputs(config.pod)
        self._program = _compile(config.cel, self._inputs)
        self._worker = Worker(config.name)

    def fragment_of(self, pod: Pod, cluster: Cluster) -> bytes:
        return self._inputs.of(pod)

    async def ask(self, fragment: Hashable, pod: Pod, rows: Rows, cluster: Cluster) -> Sequence[str]:
        assert isinstance(fragment, bytes)
        inputs = {f"pod.{name}": value for name, value in msgspec.json.decode(fragment).items()}
        return await self._worker.check_each(partial(self._check, inputs), cluster.nodes.views(rows))

    def _check(self, inputs: dict[str, Any], node: NodeView) -> str:
        data = inputs | {
            "node.name": node.name,
            "node.labels": node.labels,
            "node.annotations": node.annotations,
            "node.taints": [msgspec.structs.asdict(taint) for taint in node.taints],
            "node.allocatable": node.allocatable,
        }
        verdict = self._program.eval(data=data).value()
        if not isinstance(verdict, bool):
            raise ValueError(verdict)
        return PASSES if verdict else self._reason


def _compile(source: str, inputs: Inputs) -> cel.Expression:
    variables = _NODE_TYPES | {f"pod.{name}": _POD_TYPES.get(name, _T.STRING) for name in inputs.declared}

    def compiled(quantities: cel.CelExtension) -> cel.Expression:
        extensions = [ext_strings.ExtStrings(), ext_optional.ExtOptional(), quantities]
        return cel.NewEnv(variables=variables, extensions=extensions).compile(source)

    try:
        program = compiled(_QUANTITIES_AS_INTS)
    except RuntimeError as error:
        problem = str(error).splitlines()[0].partition("<input>:")[2] or str(error)
        problem = problem.replace(" (in container '')", "").removesuffix(" [INVALID_ARGUMENT]")
        if "undeclared reference" in problem:
            problem += f"; this rule can read {', '.join(sorted(variables))}, and `pod` declares more"
        raise BadInput(f"the expression is wrong at {problem}") from None
    if program.return_type() not in (_T.BOOL, _T.DYN):
        raise BadInput(f"the expression gives {program.return_type().name()}, not true or false")
    for name, key in keys_read(source):
        declared = inputs.declared.get(name, True)
        if not isinstance(declared, bool) and key not in declared:
            raise BadInput(f"the expression reads {key!r} of pod.{name}, which `pod.{name}` does not list")
    if mixes_cores_and_millicores(source):
        raise BadInput(
            "cpu is in millicores, and the quantity() compared with it is in cores: use millicores()"
        )
    return compiled(_QUANTITIES)


def _in_units(unit_nanos: int, text: str) -> int | float:
    """An int where that is exact, and else a double. CEL compares the two by value."""
    nanos = parse_nanos(text)
    whole = -(-nanos // unit_nanos)
    # 1.1Gi is bytes, and Kubernetes rounds those up in requests and allocatable too.
    exact = whole * unit_nanos == nanos or text.strip().endswith("i")
    return whole if exact and whole < 2**63 else nanos / unit_nanos


def _quantities(result: cel.Type) -> cel.CelExtension:
    functions = [
        cel.FunctionDecl(name, [cel.Overload(name, result, [_T.STRING], impl=partial(_in_units, unit))])
        for name, unit in (("quantity", NANO), ("millicores", NANO // 1000))
    ]
    return cel.CelExtension("quantities", functions)


_QUANTITIES = _quantities(_T.DYN)
# Only for the type checker, which would let a dyn be compared with a string.
_QUANTITIES_AS_INTS = _quantities(_T.INT)
