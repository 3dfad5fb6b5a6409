"""Resource quotas."""

import msgspec

from extender.model.meta import ObjectMeta, Part
from extender.model.quantity import Quantity

Quantities = dict[str, Quantity]


class ScopeRequirement(Part, frozen=True):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] | None = None


class ScopeSelector(Part, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] | None = None


class QuotaSpec(Part, frozen=True):
    hard: Quantities = msgspec.field(default_factory=dict)
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector | None = None


class QuotaStatus(Part, frozen=True):
    hard: Quantities = msgspec.field(default_factory=dict)
    used: Quantities = msgspec.field(default_factory=dict)


class ResourceQuota(Part, frozen=True):
    metadata: ObjectMeta
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()
