"""Label and node selectors: their API form, and the canonical form that is hashed and evaluated."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from extender.model.errors import BadInput
from extender.model.meta import Labels, Part

# Pseudo-labels. No real key contains an angle bracket.
NODE_NAME = "<name>"
NAMESPACE = "<namespace>"
CONTROLLER = "<controller>"
TERMINATING = "<terminating>"

MAX_SELECTOR_TERMS = 100
# In the text form.
_MAX_CHARACTERS = 64 * 1024
# Each `NotIn` that is split doubles the parts.
_MAX_SPLITS = 3

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL_VALUE = re.compile(f"({_NAME})?")
_LABEL_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}")
_INTEGER = re.compile(r"[-+]?[0-9]{1,63}")
# Possessive, or a run of spaces would take quadratic time.
_TEXT_TERM = re.compile(
    r"\s*+(?:!\s*+(?P<absent>[^\s,=!()]+)|(?P<key>[^\s,=!()]+)"
    r"(?:\s*+(?P<sign>==|=|!=)\s*+(?P<value>[^\s,=!()]*)|\s+(?P<set>in|notin)\s*+\((?P<values>[^()]*)\))?)"
    r"\s*+(?:,(?!\s*+$)|$)"
)


class Expression(Part, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] | None = None


class LabelSelector(Part, frozen=True):
    match_labels: Labels | None = None
    match_expressions: tuple[Expression, ...] | None = None


class NodeSelectorTerm(Part, frozen=True):
    match_expressions: tuple[Expression, ...] | None = None
    match_fields: tuple[Expression, ...] | None = None


class NodeSelector(Part, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] | None = None


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """`value` is None for an absent label."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number = None if value is None else _int64(value)
        if number is None:
            return False
        bound = int(self.values[0])
        return number > bound if self.operator == "Gt" else number < bound


Selector = tuple[Requirement, ...]
"""Sorted and ANDed. The empty selector matches everything."""

NOTHING: Selector = (Requirement("", "In"),)


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    for requirement in selector:  # noqa: SIM110 (all() takes twice as long, on every pod event)
        if not requirement.accepts(labels.get(requirement.key)):
            return False
    return True


def conjunction(requirements: Iterable[Requirement]) -> Selector:
    return tuple(sorted(set(requirements)))


def signed_parts(selector: Selector) -> list[tuple[Selector, int]]:
    """Selectors whose counts, times +1 or -1, add up to this one's: `a,k!=v` counts `a` less `a,k=v`.

    Tenants that each avoid all the others then share one large count, and have a small one of their own.
    """
    exclusions = [each for each in selector if each.operator == "NotIn"]
    if not exclusions:
        return [(selector, 1)]
    exclusions = sorted(exclusions, key=lambda each: len(each.values))[:_MAX_SPLITS]
    parts = [(tuple([each for each in selector if each not in exclusions]), 1)]
    for each in exclusions:
        parts += [((*part, each._replace(operator="In")), -sign) for part, sign in parts]
    return parts


def equalities(labels: Mapping[str, str]) -> Selector:
    return tuple([Requirement(key, "In", (value,)) for key, value in sorted(labels.items())])


def label_selector(selector: LabelSelector | None) -> Selector:
    if selector is None:
        return NOTHING
    pairs = equalities(selector.match_labels or {})
    if not selector.match_expressions:
        return pairs
    for expression in selector.match_expressions:
        if expression.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise BadInput(f"{expression.operator!r} is not a label selector operator")
    return conjunction([*pairs, *map(_requirement, selector.match_expressions)])


@lru_cache(maxsize=1024)
def node_term(term: NodeSelectorTerm) -> Selector:
    """A term that is empty or does not parse matches no node, as upstream."""
    expressions, fields = term.match_expressions or (), term.match_fields or ()
    if not (expressions or fields) or not all(map(_parses, expressions)):
        return NOTHING
    for field in fields:
        if (
            field.key != "metadata.name"
            or field.operator not in ("In", "NotIn")
            or len(field.values or ()) != 1
        ):
            return NOTHING
    names = [Requirement(NODE_NAME, field.operator, field.values or ()) for field in fields]
    return conjunction([*map(_requirement, expressions), *names])


def node_terms(selector: NodeSelector) -> tuple[Selector, ...]:
    """The alternatives, of which a node must match one."""
    return tuple(sorted(set(map(node_term, selector.node_selector_terms or ()))))


def parse_selector(text: str) -> Selector:
    """The syntax of `kubectl -l`: `a=b,c!=d,e in (f,g),h notin (i),j,!k`."""
    if len(text) > _MAX_CHARACTERS:
        raise BadInput(f"the selector has {len(text):,} characters, and the limit is {_MAX_CHARACTERS:,}")
    requirements: list[Requirement] = []
    position = 0
    while position < len(text) or not requirements:
        if len(requirements) == MAX_SELECTOR_TERMS:
            raise BadInput(f"the selector has more terms than the limit of {MAX_SELECTOR_TERMS}")
        match = _TEXT_TERM.match(text, position)
        if match is None or not _parses(expression := _text_expression(match)):
            raise BadInput(f"the selector {text!r} does not parse at character {position + 1}")
        requirements.append(_requirement(expression))
        position = match.end()
    return conjunction(requirements)


def _text_expression(match: re.Match[str]) -> Expression:
    if match["absent"]:
        return Expression(match["absent"], "DoesNotExist")
    if match["sign"]:
        return Expression(match["key"], "NotIn" if match["sign"] == "!=" else "In", (match["value"],))
    if match["set"]:
        values = tuple(value.strip() for value in match["values"].split(","))
        return Expression(match["key"], "In" if match["set"] == "in" else "NotIn", values)
    return Expression(match["key"], "Exists")


def _requirement(expression: Expression) -> Requirement:
    return Requirement(expression.key, expression.operator, tuple(sorted(set(expression.values or ()))))


def _parses(expression: Expression) -> bool:
    values = expression.values or ()
    if not _LABEL_KEY.fullmatch(expression.key) or not all(map(_LABEL_VALUE.fullmatch, values)):
        return False
    match expression.operator:
        case "In" | "NotIn":
            return bool(values)
        case "Exists" | "DoesNotExist":
            return not values
        case "Gt" | "Lt":
            return len(values) == 1 and _int64(values[0]) is not None
    return False


def _int64(text: str) -> int | None:
    if not _INTEGER.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None
