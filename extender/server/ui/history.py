"""The last hour of hit rate and latency, so that the page has it when it opens."""

import asyncio
import math
import time
from collections import defaultdict, deque

import msgspec
from prometheus_client import Histogram

from extender.scheduling.engine import Engine

SAMPLE_SECONDS = 5.0
MAX_SAMPLES = 720

Buckets = dict[float, float]
"""For each upper bound, in rising order, the calls that took no longer."""


class Latency(msgspec.Struct):
    calls: int
    p50: float
    p99: float


class Sample(msgspec.Struct):
    """What happened since the sample before."""

    time: float
    hits: int
    misses: int
    verbs: dict[str, Latency]


class History:
    def __init__(self, engine: Engine, verb_seconds: Histogram) -> None:
        self.samples = deque[Sample](maxlen=MAX_SAMPLES)
        self._engine = engine
        self._verb_seconds = verb_seconds
        self._stats, self._buckets = engine.stats(), self._read_buckets()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(SAMPLE_SECONDS)
            self.sample()

    def sample(self) -> None:
        stats, buckets = self._engine.stats(), self._read_buckets()
        verbs = {}
        for verb, totals in buckets.items():
            recent = {bound: calls - self._buckets[verb].get(bound, 0) for bound, calls in totals.items()}
            if calls := int(recent[math.inf]):
                verbs[verb] = Latency(calls, _quantile(recent, 0.5), _quantile(recent, 0.99))
        hits, misses = stats.hits - self._stats.hits, stats.misses - self._stats.misses
        self.samples.append(Sample(time.time(), hits, misses, verbs))
        self._stats, self._buckets = stats, buckets

    def _read_buckets(self) -> defaultdict[str, Buckets]:
        buckets = defaultdict[str, Buckets](dict)
        for family in self._verb_seconds.collect():
            for sample in family.samples:
                if "le" in sample.labels:
                    buckets[sample.labels["verb"]][float(sample.labels["le"])] = sample.value
        return buckets


def _quantile(buckets: Buckets, share: float) -> float:
    """Interpolated within its bucket. Beyond the last finite bound, that bound."""
    rank = share * buckets[math.inf]
    lower, below = 0.0, 0.0
    for upper, calls in buckets.items():
        if upper == math.inf:
            break
        if calls >= rank:
            return round(lower + (upper - lower) * (rank - below) / (calls - below), 6)
        lower, below = upper, calls
    return lower
