"""Runs a rule's code node by node, away from the event loop."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from extender.model.node import NodeView
from extender.rules.base import NOT_CHECKED

log = logging.getLogger(__name__)


class Worker:
    """One thread, so that a rule's code never runs twice at once."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread = ThreadPoolExecutor(1, f"rule-{name}")
        self._warned = False

    async def check_each(self, check: Callable[[NodeView], str], nodes: Sequence[NodeView]) -> list[str]:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(
            self._thread, lambda: [self._guarded(check, node) for node in nodes]
        )

    def _guarded(self, check: Callable[[NodeView], str], node: NodeView) -> str:
        try:
            return check(node)
        except BaseException as error:  # No signal is raised in this thread, so even an exit is the rule's.
            level, self._warned = logging.DEBUG if self._warned else logging.WARNING, True
            log.log(
                level, "%s failed on the node %r, which it now refuses: %.300r", self._name, node.name, error
            )
            return NOT_CHECKED
