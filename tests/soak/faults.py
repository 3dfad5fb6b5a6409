"""The faults of tests/faults, in random order and at random moments, with a limit on each recovery."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from devkit import ControlPlane
from tests.faults.catalogue import FAULTS, LONG_FAULTS
from tests.faults.site import DEFAULT, Site, open_site

RECOVERY_SECONDS = 30
LONGEST_DELAY_SECONDS = 0.3
# From a blink to more than it takes to turn unready.
OUTAGE_SECONDS = (0, 0, 2, 6, 20)


def check_faults(minutes: float, size: int, seed: int, longest_outage: float) -> list[str]:
    """Returns the recoveries that were too slow. A broken rule or a stuck pod raises at once."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    everything = FAULTS | {DEFAULT: (*FAULTS[DEFAULT], *LONG_FAULTS)}
    print(f"{'seconds from the end of the fault until':46}{'ready':>6}{'bound':>7}{'no phantom':>12}")
    with ControlPlane() as plane:
        for setup, faults in everything.items():
            seconds = minutes * 60 * len(faults) / sum(map(len, everything.values()))
            with open_site(plane, setup, size=size, seed=seed) as site:
                for fault in _rounds(faults, seconds, site.burst.random):
                    name = f"{fault.__name__}, {setup.name}"
                    site.outage_seconds = min(longest_outage, site.burst.random.choice(OUTAGE_SECONDS))
                    print(f"{name:46}", end="", flush=True)
                    recovery = site.survive(partial(_a_little_later, fault))
                    print(f"{recovery.ready:6.1f}{recovery.bound:7.1f}{recovery.settled:12.1f}")
                    times[name].append(recovery.settled)
    print(f"\n{'recovery, in seconds':46}{'runs':>5}{'median':>8}{'worst':>7}")
    for name, seconds in sorted(times.items()):
        print(f"{name:46}{len(seconds):5}{statistics.median(seconds):8.1f}{max(seconds):7.1f}")
    return [
        f"{name}: recovery took {max(seconds):.1f} s, and the limit is {RECOVERY_SECONDS}"
        for name, seconds in times.items()
        if max(seconds) > RECOVERY_SECONDS
    ]


def _rounds(faults: Sequence, seconds: float, chance: random.Random) -> Iterator:
    """Whole rounds, so that none is left out however short the time."""
    deadline = time.monotonic() + seconds
    while True:
        yield from chance.sample(faults, len(faults))
        if time.monotonic() >= deadline:
            return


def _a_little_later(fault, site: Site) -> None:
    time.sleep(site.burst.random.uniform(0, LONGEST_DELAY_SECONDS))
    fault(site)
