"""Seeded damage to text and to JSON values."""

import copy
import os
from collections.abc import Iterator, Sequence
from random import Random

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**70, 1e308, "", "x", "\x00", "\ud800", "9" * 5000, "-1", "1e999999999"),
    *([], [None], [[]], [{}], ["x"], {}, {"": None}, {"name": {}}, {"containers": [{}]}, {"kind": "List"}),
]


def randoms(count: int) -> Iterator[Random]:
    """FUZZ_TIMES=100 makes a long run."""
    return map(Random, range(count * int(os.environ.get("FUZZ_TIMES", "1"))))


def babble(random: Random, tokens: Sequence[str], most: int) -> str:
    return "".join(random.choices(tokens, k=random.randint(1, most)))


def damaged_bytes(random: Random, data: bytes, tokens: Sequence[bytes]) -> bytes:
    for _ in range(random.randint(1, 3)):
        start, other = random.randrange(len(data) + 1), random.randrange(len(data) + 1)
        inserted = random.choice(
            [b"", random.choice(tokens), random.choice(tokens), data[other : other + 40]]
        )
        data = data[:start] + inserted + data[start + random.choice([0, 0, 1, 8]) :]
    return data


def damaged_value(random: Random, value: dict) -> dict:
    """A copy in which a value or two are gone, or of another type."""
    value = copy.deepcopy(value)
    for _ in range(random.randint(1, 2)):
        holder, key = random.choice(list(_slots(value)) or [({"": None}, "")])
        if random.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    return value


def _slots(value: object) -> Iterator[tuple]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])
