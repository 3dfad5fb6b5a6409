"""Progress on standard error, for work that turns out to take long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from extender.cli.output import one_line

QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
# A log gets whole lines, so it gets few.
_LOG_SECONDS = 5.0
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress(doing: str) -> Iterator[Callable[[str, int], None]]:
    """Yields a function that takes a kind of object and how many of them are done."""
    state, done, terminal = doing, threading.Event(), sys.stderr.isatty()

    def update(kind: str, count: int) -> None:
        nonlocal state
        state = f"{doing}: {count:,} {kind} objects"

    def show() -> None:
        if done.wait(QUIET_SECONDS):
            return
        shown = ""
        while not done.is_set():
            line = f"{one_line(state)}..."
            if not terminal:
                print(line, file=sys.stderr, flush=True)
            elif line != shown:
                # Until the work moves on, the line may hold the prompt of a kubeconfig's exec plugin.
                print(_ERASE_LINE + line if shown else line, end="", file=sys.stderr, flush=True)
                shown = line
            done.wait(_REDRAW_SECONDS if terminal else _LOG_SECONDS)
        if terminal:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield update
    finally:
        done.set()
        thread.join()
