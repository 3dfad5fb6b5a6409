"""Resource quantities, exact to the billionth as in Kubernetes."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from extender.model.errors import BadInput

Quantity = str | int | float
Amounts = dict[str, int]

NANO = 10**9
# Scores multiply by 100 inside int64. A request may be one more, so that it fits no node.
MAX_CAPACITY = 2**56
MAX_REQUEST = MAX_CAPACITY + 1

_BYTE_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10), ("G", 10**9), ("M", 10**6))
_MAX_LENGTH = 128
_MAX_EXPONENT = 200
_SYNTAX = re.compile(r"([-+]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]([-+]?[0-9]+)|([KMGTPE]i|[numkMGTPE])?)")
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
}


@lru_cache(maxsize=4096)
def parse_nanos(quantity: Quantity) -> int:
    text = str(quantity).strip()
    match = _SYNTAX.fullmatch(text) if len(text) <= _MAX_LENGTH else None
    if match is None:
        raise BadInput(f"{text[:_MAX_LENGTH]!r} is not a quantity such as 500m, 2 or 1.5Gi")
    sign, digits, exponent, suffix = match.groups()
    if exponent is None:
        scale = _SUFFIXES[suffix or ""]
    else:
        # Past this bound every value is already clamped or rounded up to one billionth.
        scale = Fraction(10) ** max(-_MAX_EXPONENT, min(_MAX_EXPONENT, int(exponent)))
    nanos = math.ceil(Fraction(digits) * scale * NANO)
    if sign == "-" and nanos:
        raise BadInput(f"the quantity {text!r} is negative")
    return nanos


def parse_all(quantities: dict[str, Quantity]) -> Amounts:
    return {name: parse_nanos(quantity) for name, quantity in quantities.items()}


def whole_units(nanos: Amounts, limit: int) -> Amounts:
    """Rounded up: cpu to millicores and all else to whole units."""
    return {
        name: min(limit, -(-amount // (NANO // 1000 if name == "cpu" else NANO)))
        for name, amount in nanos.items()
    }


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def quantity(resource: str, amount: int) -> str:
    """Exact."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, size in _BYTE_UNITS if amount and in_bytes(resource) else ():
        if amount % size == 0:
            return f"{amount // size}{suffix}"
    return str(amount)


def amount_of(resource: str, amount: int) -> str:
    return counted(amount, "pod slot") if resource == "pods" else f"{quantity(resource, amount)} {resource}"
