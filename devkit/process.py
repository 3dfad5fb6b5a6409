"""Child processes that never outlive us, and the waiting that goes with them."""

import atexit
import errno
import fcntl
import functools
import os
import random
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

import urllib3
from prometheus_client.parser import text_string_to_metric_families

T = TypeVar("T")

_running: set[subprocess.Popen] = set()
_ports_given: set[int] = set()


def wait_for(condition: Callable[[], T], timeout: float = 30, what: str = "", interval: float = 0.05) -> T:
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(interval)
    return result


def free_port() -> int:
    """A loopback port that no other test process is given for as long as this one lives.

    It is below the ephemeral range, so that no client socket takes it during a restart.
    """
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        if claim_port(port):
            return port


def claim_port(port: int) -> bool:
    if port in _ports_given:
        return False
    locks = _port_locks()
    try:
        # A server binds its port seconds after it is chosen, so being unbound does not make a port free.
        fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        with socket.socket() as candidate:
            candidate.bind(("127.0.0.1", port))
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES, errno.EADDRINUSE):
            return False
        raise
    _ports_given.add(port)
    return True


@functools.cache
def _port_locks() -> int:
    """Byte N of this empty file stands for port N. The system drops our locks when we exit."""
    return os.open(Path(tempfile.gettempdir(), f"eqclass-ports-{os.getuid()}"), os.O_CREAT | os.O_RDWR, 0o600)


class Process:
    """A server with a log file and a readiness URL. It can be stopped and started again."""

    def __init__(
        self,
        command: Sequence[object],
        log_path: Path,
        url: str,
        http: urllib3.PoolManager | None = None,
        ready_path: str = "/readyz",
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.url = url
        self.http = http or urllib3.PoolManager(retries=False, timeout=30)
        self._ready_path = ready_path
        self._env = env
        self._child: subprocess.Popen | None = None

    def start(self, wait: bool = True) -> Self:
        if self.running:
            raise RuntimeError(f"{self.command[0]} is already running")
        _unwind_on_sigterm()
        environment = {**os.environ, **(self._env or {})}
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )
        _running.add(self._child)
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self, timeout: float = 120) -> None:
        wait_for(lambda: not self.running or self.ready(), timeout, f"readiness; see {self.log_path}")
        if not self.running:
            raise RuntimeError(f"{self.command[0]} exited; its log ends:\n{self.log()[-3000:]}")

    def ready(self) -> bool:
        try:
            return self.http.request("GET", self.url + self._ready_path, timeout=5).status == 200
        except (urllib3.exceptions.HTTPError, OSError):
            return False

    def stop(self, timeout: float = 15) -> int | None:
        """Ask for a clean exit, and return the exit code."""
        if self._child is None:
            return None
        self._child.terminate()
        try:
            return self._child.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._child is not None:
            _kill(self._child)

    def restart(self) -> Self:
        """Crash, then come back on the same ports."""
        self.kill()
        return self.start()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A scheduler's watch resumes where it stopped, so it then finds a whole backlog."""
        assert self._child is not None
        self._child.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send_signal(signal.SIGCONT)

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the Prometheus samples that have this name and these labels."""
        lines = self.http.request("GET", self.url + "/metrics").data.decode().splitlines()
        text = "\n".join(line for line in lines if line.startswith(name))
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def _kill(child: subprocess.Popen) -> None:
    child.kill()
    child.wait()
    _running.discard(child)


@atexit.register
def _kill_all() -> None:
    for child in list(_running):
        _kill(child)


def _unwind_on_sigterm() -> None:
    # Python's default for SIGTERM skips atexit. Treat it as Ctrl-C, which pytest too takes as "stop".
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
