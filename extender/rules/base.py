"""What the cache needs of a user's predicate, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from extender.cluster.arrays import Rows
from extender.cluster.cluster import Cluster
from extender.model.pod import Pod
from extender.model.rule_config import CelConfig, DelegateConfig, PluginConfig, seconds
from extender.rules.pauses import Pauses

RuleConfig = CelConfig | PluginConfig | DelegateConfig

PASSES = ""
NOT_CHECKED = "node(s) could not be checked"


class RuleError(Exception):
    """The rule gave no answer for any of the nodes."""


@dataclass(slots=True)
class RuleTotals:
    calls: int = 0
    nodes: int = 0
    refusals: int = 0
    errors: int = 0


class Rule(ABC):
    depends_on_pods = False
    counts_assumed_pods = False
    """Whether a pod that is assumed on a node would count against itself there."""
    errors_may_pass = False
    """Whether a node that could not be checked is worth asking about again."""

    def __init__(self, config: RuleConfig) -> None:
        self.config = config
        self.name = config.name
        self.totals = RuleTotals()
        self.pauses = Pauses()
        remote = None if isinstance(config, CelConfig) else config
        self.ttl = seconds(remote.ttl) if remote and remote.ttl else float("inf")
        self.timeout = seconds(remote.timeout) if remote else None
        self.passes_on_error = remote is not None and remote.on_error == "pass"

    @abstractmethod
    def fragment_of(self, pod: Pod, cluster: Cluster) -> Hashable | None:
        """None if every node passes."""

    @abstractmethod
    async def ask(self, fragment: Hashable, pod: Pod, rows: Rows, cluster: Cluster) -> Sequence[str]:
        """A reason, or PASSES, for each row. It must read the nodes before its first await."""

    async def close(self) -> None:  # noqa: B027 (most rules hold nothing)
        pass
