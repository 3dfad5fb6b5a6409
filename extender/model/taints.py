"""Taints, and the tolerations that match them."""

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


Tolerances = tuple[Tolerance, ...]

HARD_EFFECTS = ("NoSchedule", "NoExecute")
SOFT_EFFECTS = ("PreferNoSchedule",)


@lru_cache(maxsize=1024)
def tolerances(tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> Tolerances:
    """Those that can match a taint with one of `effects`."""
    found = {
        Tolerance(each.key, each.effect, each.operator == "Exists", each.value)
        for each in tolerations
        if (not each.effect or each.effect in effects) and each.operator in ("", "Equal", "Exists")
    }
    return tuple(sorted(found))


def tolerates(tolerated: Tolerances, taint: Taint) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.any_value or each.value == taint.value)
        for each in tolerated
    )


def count_untolerated(tolerated: Tolerances, taints: tuple[Taint, ...], effects: tuple[str, ...]) -> int:
    return sum(taint.effect in effects and not tolerates(tolerated, taint) for taint in taints)
