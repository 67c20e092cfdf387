"""Large arrays that repeat a short random pattern.

The host then makes and checks one period, and yet every element counts. A period has a prime factor that no size of a
launch has, so a wrong index still shows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.runtime.device import Device
from scops.runtime.memory.array import Array

PRIME = 61
_WORD = 4
_GROUP_MULTIPLE = 256


def source(name: str, headers: Mapping[str, str] | None = None, **defines: int | str) -> Source:
    """One of this package's kernel files."""
    return Source(kernel_files("scops.bench.suite.card")[name], name, defines, headers or {})


def noise(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Random values: any integers, or floats between -1 and 1."""
    generator = np.random.default_rng(0)
    if np.issubdtype(dtype, np.integer):
        return generator.integers(2**32, size=shape).astype(dtype)
    return generator.uniform(-1, 1, shape).astype(dtype)


def is_close(found: NDArray[Any], expected: NDArray[Any], tolerance: float = 0) -> bool:
    """Whether all values are within the tolerance. NaN is close to nothing."""
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(np.all(np.abs(found - expected) <= tolerance if tolerance else found == expected))


class Patterns:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._program = device.build(source("patterns.cl"))

    def repeat(self, pattern: NDArray[Any], nbytes: int) -> Array:
        whole = self._device.empty(nbytes // pattern.itemsize, pattern.dtype)
        period, count = self._device.array(pattern.ravel().view(np.uint32)), nbytes // _WORD
        self._program["repeat"](period, period.size, whole, count, global_size=_items(count))
        return whole

    def repeats(self, whole: Array, pattern: NDArray[Any], tolerance: float = 0) -> bool:
        """Whether every element of `whole` is within `tolerance` of the pattern's, which may be the more precise."""
        expected = pattern.ravel()[: whole.size]
        length = expected.size * whole.dtype.itemsize // _WORD
        extremes = self._device.zeros((2, length), np.uint32)
        self._program["fold"](whole, whole.nbytes // _WORD, extremes, length, global_size=_items(length))
        return is_close(extremes.get().view(whole.dtype), expected, tolerance)


def _items(count: int) -> int:
    return count + -count % _GROUP_MULTIPLE
