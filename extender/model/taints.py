"""Taints, and the tolerations that match them."""

import re
from functools import lru_cache
from typing import NamedTuple

from extender.model.meta import Part


class Taint(Part, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Part, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Tolerance(NamedTuple):
    """A toleration in canonical form. An empty key or effect matches any."""

    key: str
    effect: str
    any_value: bool
    value: str
    """For the operators Gt and Lt it starts with > or <, which no taint's value can."""


Tolerances = tuple[Tolerance, ...]

HARD_EFFECTS = ("NoSchedule", "NoExecute")
SOFT_EFFECTS = ("PreferNoSchedule",)
EFFECTS = HARD_EFFECTS + SOFT_EFFECTS
_SIGNS = {"": "", "Equal": "", "Exists": "", "Gt": ">", "Lt": "<"}
# No plus sign and no leading zero.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


@lru_cache(maxsize=1024)
def tolerances(tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Tolerances:
    """Those that can match a taint with one of `effects`."""
    found = {
        Tolerance(each.key, each.effect, each.operator == "Exists", _SIGNS[each.operator] + each.value)
        for each in tolerations
        if (not each.effect or each.effect in effects) and each.operator in _SIGNS
    }
    return tuple(sorted(found))


def tolerates(tolerated: Tolerances, taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.any_value or each.value == taint.value or _is_beyond(taint.value, each.value))
        for each in tolerated
    )


def _is_beyond(value: str, bound: str) -> bool:
    sign, limit = bound[:1], bound[1:]
    if sign not in (">", "<") or not (_is_int64(value) and _is_int64(limit)):
        return False
    return int(value) > int(limit) if sign == ">" else int(value) < int(limit)


def _is_int64(text: str) -> bool:
    return bool(_INTEGER.fullmatch(text)) and -(2**63) <= int(text) < 2**63


def count_untolerated(tolerated: Tolerances, taints: tuple[Taint, ...], effects: tuple[str, ...]) -> int:
    return sum(taint.effect in effects and not tolerates(tolerated, taint) for taint in taints)
