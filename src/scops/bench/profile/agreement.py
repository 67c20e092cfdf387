"""Whether a replay left in memory what the program's own launch did.

Compilers round differently, so in a kernel that computes with reals every number may be off by a little. That is
measured against what the kernel changed, or else one that adds a small step to large numbers could do nothing.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TOLERANCES = {"fp32": 1e-3, "fp64": 1e-8}  # for the least precise type in the kernel
_LAST_PLACES = 4
_USUAL_QUANTILE, _SAMPLE = 0.9, 100_000
_LEAST_REAL = 1e-30  # a smaller word in a struct is taken for an integer


def tolerance_of(mix: Mapping[str, float]) -> float:
    return max((tolerance for kind, tolerance in _TOLERANCES.items() if kind in mix), default=0.0)


def count_wrong(
    before: NDArray[Any], wanted: NDArray[Any], found: NDArray[Any], tolerance: float, is_struct: bool = False
) -> int:
    """The numbers in `found` that rounding does not explain."""
    if is_struct:
        before, wanted, found = (each.view(np.float32) for each in (before, wanted, found))
    bits = f"u{wanted.itemsize}"
    differing = np.flatnonzero(wanted.view(bits) != found.view(bits))
    if not (tolerance and len(differing)) or (wanted.dtype.kind != "f" and wanted.itemsize == 4):  # indices and counts
        return len(differing)
    if wanted.dtype == np.uint64:  # sums in fixed point, which have a sign
        before, wanted, found = (each.view(np.int64) for each in (before, wanted, found))
    changed = np.flatnonzero(wanted.view(bits) != before.view(bits))
    changed = changed[:: len(changed) // _SAMPLE + 1]
    with np.errstate(all="ignore"):
        sizes = _size_of_change(before[changed], wanted[changed])
        usual = np.quantile(sizes[np.isfinite(sizes)], _USUAL_QUANTILE) if np.isfinite(sizes).any() else 0.0
        was, right, given = before[differing], wanted[differing].astype(float), found[differing].astype(float)
        allowed = tolerance * (_size_of_change(was, right) + usual)
        if wanted.dtype.kind == "f":
            allowed += _LAST_PLACES * float(np.finfo(wanted.dtype).eps) * np.abs(right)
        else:
            allowed = np.maximum(allowed, 1)
        is_close = np.isfinite(right) & (np.abs(given - right) <= allowed)
        if is_struct:
            is_close &= np.maximum(np.abs(given), np.abs(right)) >= _LEAST_REAL
        else:
            is_close |= np.isnan(right) & np.isnan(given)
    return int(np.count_nonzero(~is_close))


def _size_of_change(before: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
    """It is never more than the new number, since the old may have been anything."""
    new = after.astype(float)
    return np.asarray(np.fmin(np.abs(new), np.abs(new - before.astype(float))))
