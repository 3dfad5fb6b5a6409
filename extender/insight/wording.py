"""Canonical values, written the way people write them."""

from collections.abc import Iterable

from extender.model.node import HOSTNAME, ZONE
from extender.model.placement import Alternatives
from extender.model.quantity import amount_of as amount_of
from extender.model.quantity import counted as counted
from extender.model.quantity import in_bytes as in_bytes
from extender.model.quantity import quantity as quantity
from extender.model.requests import ANY_IP, HostPort
from extender.model.selectors import NAMESPACE, NODE_NAME, NOTHING, TERMINATING, Requirement, Selector
from extender.model.taints import Taint, Tolerance

MEBIBYTE = 2**20
_PSEUDO_LABELS = {NODE_NAME: "metadata.name", NAMESPACE: "namespace"}


def first_few(sentences: list[str], most: int) -> list[str]:
    more = len(sentences) - most
    return sentences if more <= 0 else [*sentences[:most], f"And {more:,} more."]


def domains(number: int, key: str) -> str:
    """So many values of a topology key."""
    noun = {HOSTNAME: "node", ZONE: "zone"}.get(key)
    return counted(number, noun) if noun else f"{counted(number, 'value')} of {key}"


def rounded(resource: str, amount: int, *, up: bool) -> int:
    """To whole mebibytes, where the exact number of bytes would be hard to read."""
    if not in_bytes(resource) or amount < MEBIBYTE or amount % 10**6 == 0:
        return amount
    return (amount + up * (MEBIBYTE - 1)) // MEBIBYTE * MEBIBYTE


def roughly(resource: str, amount: int) -> int:
    """Rounded down to whole cores or gibibytes, once there are a hundred of them."""
    unit = 1000 if resource == "cpu" else 2**30 if in_bytes(resource) else 1
    return amount // unit * unit if amount >= 100 * unit else rounded(resource, amount, up=False)


def amounts_of(amounts: Iterable[tuple[str, int]]) -> str:
    return " and ".join(amount_of(*each) for each in amounts)


def label_name(key: str) -> str:
    return _PSEUDO_LABELS.get(key, key)


def requirement(each: Requirement) -> str:
    key = label_name(each.key)
    match each.operator, each.values:
        case "Exists", _:
            return key
        case "DoesNotExist", _:
            return f"!{key}"
        case operator, (value,):
            return key + {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[operator] + value
    return f"{key} {each.operator.lower()} ({','.join(each.values)})"


def selector(requirements: Selector) -> str:
    if NOTHING[0] in requirements:
        return "(nothing)"
    return ",".join(requirement(each) for each in requirements if each.key != TERMINATING) or "(anything)"


def alternatives(selectors: Alternatives) -> str:
    return " or ".join(map(selector, selectors or (NOTHING,)))


def taint(each: Taint) -> str:
    return f"{each.key}{'=' if each.value else ''}{each.value}:{each.effect}"


def tolerance(each: Tolerance) -> str:
    sign = "" if each.value.startswith((">", "<")) else "="
    return f"{each.key or '*'}{sign}{'*' if each.any_value else each.value}:{each.effect or '*'}"


def port(each: HostPort) -> str:
    return f"{'' if each.ip == ANY_IP else each.ip + ':'}{each.port}/{each.protocol}"
