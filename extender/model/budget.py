"""Pod disruption budgets, as preemption reads them."""

from extender.model.meta import ObjectMeta, Part
from extender.model.selectors import LabelSelector


class BudgetSpec(Part, frozen=True):
    selector: LabelSelector | None = None


class BudgetStatus(Part, frozen=True):
    disruptions_allowed: int = 0


class DisruptionBudget(Part, frozen=True):
    metadata: ObjectMeta
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
