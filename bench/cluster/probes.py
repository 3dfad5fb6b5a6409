"""Readings of a running process."""

import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from devkit import Process

_PROFILE_LINES = 25


def cpu_seconds(process: Process | None) -> float:
    if process is None:
        return 0.0
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(process: Process | None) -> float | None:
    """The most resident memory since it started."""
    if process is None:
        return None
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def wait_until_quiet(*processes: Process | None, seconds: float = 20) -> None:
    """So that the work left over from one step is not charged to the next."""
    deadline, interval = time.monotonic() + seconds, 0.15
    while time.monotonic() < deadline:
        before = sum(map(cpu_seconds, processes))
        time.sleep(interval)
        if sum(map(cpu_seconds, processes)) - before < interval / 4:
            return


@contextmanager
def profiled(process: Process, path: Path) -> Iterator[None]:
    """Saves py-spy's stacks, and prints the functions that hold the most samples."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = ["--gil", "--nonblocking", "--function", "--rate", "250", "--format", "raw", "--output", path]
    spy = subprocess.Popen(["py-spy", "record", "--pid", str(process.pid), *flags], stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        spy.send_signal(signal.SIGINT)
        spy.wait()
    own, below = Counter[str](), Counter[str]()
    # A name that py-spy reads while it changes can hold any byte.
    for stack, samples in re.findall(r"(.*) (\d+)\n", path.read_text(errors="replace")):
        frames = stack.split(";")
        own[frames[-1]] += int(samples)
        below.update(dict.fromkeys(frames, int(samples)))
    total = own.total()
    # The frames above the event loop are in nearly every sample.
    below = Counter({frame: samples for frame, samples in below.items() if samples < 0.9 * total})
    for title, counts in (("in the function itself", own), ("with what it calls", below)):
        print(f"Of {total} samples in {path}, {title}:", file=sys.stderr)
        for frame, samples in counts.most_common(_PROFILE_LINES * (1 if counts is own else 2)):
            print(f"{samples / total:7.1%} {frame}", file=sys.stderr)
