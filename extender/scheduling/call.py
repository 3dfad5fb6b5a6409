"""One filter or place call, once its pod has been evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass

from extender.cache.identity import ClassKey
from extender.cache.verdicts import Verdicts
from extender.cluster.arrays import Rows
from extender.model.pod import Pod


@dataclass(slots=True)
class Call:
    pod: Pod
    offered: Sequence[str]
    rows: Rows
    fitting: Rows
    placing: bool
    bypass: bool
    key: ClassKey
    verdicts: Verdicts
    windowed: bool
    eviction_helps: bool = False

    @property
    def may_evict_anywhere(self) -> bool:
        """Otherwise only an offered node is known to pass the filters that the scheduler keeps."""
        return self.windowed and not self.pod.uses_disks_or_devices
