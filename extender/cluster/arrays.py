"""The array types that run through the engine. Node `n` is row `n` of every column."""

from copy import copy
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Where = Rows | slice
Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

EVERY_ROW = slice(None)

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Copyable:
    """`copy` also copies each array, list and dict that it has, though not what is in them."""

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update({name: copy(part) for name, part in vars(self).items()})
        return twin


def widened(array: NDArray[_Scalar], size: int) -> NDArray[_Scalar]:
    wider = np.zeros_like(array, shape=size)
    wider[: len(array)] = array
    return wider


# On a hundred elements these take a fifth of the time of `max` and `min`.
def highest(values: Integers) -> int:
    return values.item(values.argmax())


def lowest(values: Integers) -> int:
    return values.item(values.argmin())
