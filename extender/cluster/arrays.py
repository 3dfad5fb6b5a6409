"""The array types that run through the engine. Node `n` is row `n` of every column."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Where = Rows | slice
Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

EVERY_ROW = slice(None)

_Array = TypeVar("_Array", bound=NDArray[Any])


def widened(array: _Array, size: int) -> _Array:
    wider = np.zeros_like(array, shape=size)
    wider[: len(array)] = array
    return wider
