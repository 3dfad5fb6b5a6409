"""Keeps a running engine in step with its config file."""

import asyncio
import logging
import signal
from contextlib import suppress

from extender.cli.config_file import ConfigFile
from extender.cli.scheduler_limits import check_fail_open, unused_scoring
from extender.model.errors import BadInput
from extender.model.profile import SchedulerSetup
from extender.scheduling.engine import Engine
from extender.server.metrics import Reloads

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0

# The file, or why it could not be read.
Content = ConfigFile | str


class Reloader:
    """One task does every reload, so two never overlap."""

    def __init__(
        self, loaded: ConfigFile, engine: Engine, scheduler: SchedulerSetup | None, totals: Reloads
    ) -> None:
        self._loaded = loaded
        self._engine = engine
        self._scheduler = scheduler
        self._totals = totals
        self._asked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._asked.set)

    async def run(self) -> None:
        if not await asyncio.to_thread(self._loaded.path.is_fifo):
            await self._follow()
        log.info("%s is a pipe, so it will not be reloaded", self._loaded.path)
        await asyncio.Event().wait()

    async def _follow(self) -> None:
        tried: Content = self._loaded
        previous = tried
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._asked.wait()
            asked = self._asked.is_set()
            self._asked.clear()
            content = await asyncio.to_thread(self._read)
            # A file that differs from one poll to the next may be half written.
            if asked or content == previous != tried:
                tried = content
                await self._reload(content)
            previous = content

    def _read(self) -> Content:
        """By path and by content: a ConfigMap changes by a swap of symlinks, which a watch would miss."""
        try:
            return ConfigFile.read(self._loaded.path)
        except BadInput as error:
            return str(error)

    async def _reload(self, content: Content) -> None:
        try:
            if isinstance(content, str):
                raise BadInput(content)
            config = await asyncio.to_thread(content.parse)
            with content.locating_errors():
                check_fail_open(config, self._scheduler)
                await self._engine.reconfigure(config)
        except (Exception, SystemExit) as error:  # A plugin's import can raise anything.
            log.error("keeping the running config: %s", error, exc_info=not isinstance(error, BadInput))
            self._totals.error += 1
            self._totals.last_worked = False
        else:
            log.info("reloaded %s", content.path)
            for line in unused_scoring(config, self._scheduler):
                log.warning("%s", line)
            self._totals.ok += 1
            self._totals.last_worked = True
