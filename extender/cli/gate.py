"""Keeps kube-scheduler from starting, and so from taking its Lease, until eqclass is ready.

Run as `python -m extender.cli.gate`, in a container of its own. The kubelet restarts a scheduler without
regard to its sidecar, and the scheduler's image has no shell to wait in. But the scheduler reads its config
file first of all, and reading a named pipe blocks until someone has written to it.

Only the standard library is imported, to keep that container small.
"""

import argparse
import http.client
import os
import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

POLL_SECONDS = 0.25
PROBE_SECONDS = 2.0


def is_ready(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PROBE_SECONDS)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


def admit_one_reader(config: Path, pipe: Path, port: int) -> None:
    # A reader that is killed while it waits breaks the pipe.
    with suppress(BrokenPipeError), pipe.open("wb") as reader:
        _say("the scheduler is starting, and waits until eqclass is ready")
        while not is_ready(port):
            time.sleep(POLL_SECONDS)
        # Opening the same pipe again could come before the reader has seen its end, and send it two copies.
        _replace_with_pipe(pipe)
        reader.write(config.read_bytes())
        _say("eqclass is ready: the scheduler may start")


def _replace_with_pipe(path: Path) -> None:
    fresh = path.with_name(f"{path.name}.next")
    fresh.unlink(missing_ok=True)
    os.mkfifo(fresh)
    fresh.replace(path)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m extender.cli.gate", description=__doc__)
    parser.add_argument("--config", type=Path, required=True, help="the scheduler's config file")
    parser.add_argument("--pipe", type=Path, required=True, help="what the scheduler's --config names")
    parser.add_argument("--port", type=int, required=True, help="eqclass's plain HTTP port on loopback")
    given = parser.parse_args()
    if not 0 < given.port < 2**16:
        parser.error(f"--port {given.port} is not a port")
    if given.pipe.exists() and not given.pipe.is_fifo():
        parser.error(f"--pipe {given.pipe} exists and is not a named pipe")
    # A container's first process has no default action for SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        given.config.read_bytes()
        # After our own restart, a scheduler may already be waiting on the old pipe.
        if not given.pipe.exists():
            os.mkfifo(given.pipe)
        while True:
            admit_one_reader(given.config, given.pipe, given.port)
    except OSError as error:
        parser.error(f"{error.filename or given.pipe}: {error.strerror}")


if __name__ == "__main__":
    main()
