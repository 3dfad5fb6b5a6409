"""kube-scheduler v1.34.3's filters, written for reading and not for speed, and random inputs for them.

Nothing here imports `extender`, so the two cannot share a mistake. tests/conformance holds this
package to the real scheduler.
"""

from tests.reference.filters import reasons
from tests.reference.generator import Change, Generator

__all__ = ["Change", "Generator", "reasons"]
