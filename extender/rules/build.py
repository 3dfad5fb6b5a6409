"""From the config file to rules that are ready to run."""

from collections.abc import Sequence

from extender.model.config import Config
from extender.model.errors import BadField, BadInput
from extender.model.rule_config import CelConfig, PluginConfig
from extender.predicates import PREDICATES
from extender.rules.base import Rule, RuleConfig

# So that `onError` still has its say before the call as a whole runs out of time.
MAX_TIMEOUT_SECONDS = 7.0
# An answer must outlive the call that asked for it.
MIN_TTL_SECONDS = 1.0


def build_rules(config: Config, running: Sequence[Rule] = ()) -> tuple[Rule, ...]:
    """Cheapest kind first. A running rule whose config is unchanged is kept, and so are its results."""
    rules: list[Rule] = []
    taken = {predicate.name for predicate in PREDICATES}
    for section in ("rules", "plugins", "delegates"):
        for index, each in enumerate(getattr(config, section)):
            if each.name in taken:
                raise BadField((section, index, "name"), f"{each.name!r} is already the name of a predicate")
            taken.add(each.name)
            try:
                rule = next((rule for rule in running if rule.config == each), None) or _build(each)
            except BadInput as error:
                field = ("cel",) if section == "rules" else ()
                raise BadField((section, index, *field), f"{each.name}: {error}") from None
            if rule.timeout is not None and not 0 < rule.timeout <= MAX_TIMEOUT_SECONDS:
                message = (
                    f"must be above 0 and at most {MAX_TIMEOUT_SECONDS:g}s, to stay within the scheduler's"
                )
                raise BadField((section, index, "timeout"), message)
            if rule.ttl < MIN_TTL_SECONDS:
                raise BadField((section, index, "ttl"), f"must be at least {MIN_TTL_SECONDS:g}s")
            rules.append(rule)
    return tuple(rules)


def _build(config: RuleConfig) -> Rule:
    # Imported on demand: each brings a library that a config without it need not load.
    if isinstance(config, CelConfig):
        from extender.rules.cel import CelRule

        return CelRule(config)
    if isinstance(config, PluginConfig):
        from extender.rules.plugin import PluginRule, load_plugin

        return PluginRule(config, load_plugin(config.name))
    from extender.rules.delegate import Delegate

    return Delegate(config)
