"""Everything that is remembered about classes of pods, in one place."""

from collections.abc import Callable

from extender.cache.classes import ClassCache, Scope
from extender.cache.identity import ClassKey, class_key
from extender.cache.opt_out import OptOuts
from extender.cache.rules import RuleCache
from extender.cache.scores import ScoreCache
from extender.cluster.cluster import Cluster
from extender.model.config import Config
from extender.model.pod import Pod
from extender.rules.base import Rule


class Cache:
    """The results of the built-in filters, of the scorers and of the user's rules, and who opted out."""

    def __init__(
        self,
        cluster: Cluster,
        opt_outs: OptOuts,
        config: Config,
        audit_fraction: float,
        clock: Callable[[], float],
    ) -> None:
        self.cluster = cluster
        self.opt_outs = opt_outs
        self.config = config
        self.classes = ClassCache(cluster, config.cache.max_classes, audit_fraction)
        self.scores = ScoreCache(cluster, config)
        self.rules = RuleCache(cluster, config.cache.max_classes, clock)

    @property
    def class_version(self) -> int:
        """Moves whenever an unchanged pod may have changed class."""
        return self.cluster.class_version + self.rules.version

    def key_of(self, pod: Pod) -> ClassKey:
        return class_key(pod, self.cluster, self.rules.by_name.values())

    def configure(self, config: Config, rules: tuple[Rule, ...]) -> list[Rule]:
        """Returns the rules that are no longer in force."""
        self.config, self.scores = config, ScoreCache(self.cluster, config)
        self.classes.resize(config.cache.max_classes)
        return self.rules.replace(rules, config.cache.max_classes)

    def invalidate(self, scope: Scope) -> int:
        """Returns how many classes lost a result."""
        self.rules.invalidate(scope)
        if scope.is_everything:
            self.scores.clear()
        return self.classes.invalidate(scope)
