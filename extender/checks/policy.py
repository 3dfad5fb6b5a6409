"""Which checks a pod needs, by the config."""

from collections.abc import Sequence

from extender.model.checks import CheckConfig, CheckState, check_state
from extender.model.errors import BadField, BadInput
from extender.model.pod import Pod
from extender.model.rule_config import seconds
from extender.model.selectors import Expression, LabelSelector, Selector, label_selector, matches

OpenChecks = tuple[tuple[str, CheckState], ...]
"""The name and state of each check that a pod needs and that is not Ready."""


class CheckPolicy:
    def __init__(self, checks: Sequence[CheckConfig]) -> None:
        """Raises BadField."""
        self.checks: dict[str, CheckConfig] = {}
        self._selectors: dict[str, Selector] = {}
        for index, check in enumerate(checks):
            if check.name in self.checks:
                raise BadField(("checks", index, "name"), f"{check.name!r} is already the name of a check")
            if seconds(check.max_backoff) < seconds(check.backoff):
                raise BadField(
                    ("checks", index, "backoff"), f"is longer than maxBackoff, {check.max_backoff}"
                )
            try:
                self._selectors[check.name] = _selector(check)
            except BadInput as error:
                raise BadField(("checks", index, "selector"), str(error)) from None
            self.checks[check.name] = check

    def needs(self, pod: Pod, queue: str, name: str) -> bool:
        check = self.checks[name]
        return (
            (check.namespaces is None or pod.metadata.namespace in check.namespaces)
            and (check.queues is None or queue in check.queues)
            and matches(self._selectors[name], pod.metadata.labels)
        )

    def open_checks(self, pod: Pod, queue: str) -> OpenChecks:
        states = ((name, check_state(pod, name)) for name in self.checks if self.needs(pod, queue, name))
        return tuple([each for each in states if each[1] is not CheckState.READY])


def described(checks: OpenChecks) -> str:
    return ", ".join(f"check {name} is {state}" for name, state in checks)


def _selector(check: CheckConfig) -> Selector:
    expressions = check.selector.match_expressions
    selector = label_selector(
        LabelSelector(
            check.selector.match_labels,
            tuple(Expression(each.key, each.operator, each.values) for each in expressions),
        )
    )
    for each in expressions:
        # `In` with no values would select no pod, and so approve them all.
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            raise BadInput(f"{each.operator} on {each.key!r} {'takes no' if each.values else 'needs'} values")
    return selector
