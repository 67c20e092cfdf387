"""Checks the shapes, dtypes and host data that users give."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scops.base.errors import InputError
from scops.runtime.backends.protocol import Bytes, Shape

ShapeLike = SupportsIndex | Sequence[SupportsIndex]


def as_shape(value: Any, name: str) -> Shape:
    try:
        return tuple(map(operator.index, value)) if np.iterable(value) else (operator.index(value),)
    except TypeError:
        raise InputError(f"{name} must be an integer or a tuple of integers, not {value!r}") from None


def as_layout(shape: ShapeLike, dtype: DTypeLike) -> tuple[Shape, np.dtype[Any]]:
    """The shape and type of an array that a device can hold."""
    lengths = as_shape(shape, "shape")
    if any(length < 0 for length in lengths):
        raise InputError(f"shape {lengths} has a negative length")
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError):
        raise InputError(f"{dtype!r} is not a NumPy dtype") from None
    if element.kind not in "biufcV" or element.hasobject or element.shape or not element.isnative:
        raise InputError(f"a device cannot hold dtype {element}: use numbers or structs in native byte order")
    return lengths, element


def as_host_array(data: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make an array of this {type(data).__name__}: {error}") from None


def as_content(data: ArrayLike, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`data` as the new content of an array."""
    host = as_host_array(data)
    if host.shape != shape:
        raise InputError(f"cannot set an array of shape {shape} from one of shape {host.shape}")
    try:
        # NumPy range-checks Python's own integers, which have no dtype to disagree with.
        untyped = host.dtype.kind == "i" and not isinstance(data, np.ndarray)
        if host.dtype.kind in "iu" and dtype.kind in "iu" and host.size and not np.can_cast(host.dtype, dtype):
            np.array([int(host.min()), int(host.max())], dtype)  # or astype would wrap them round
        return np.array(data, dtype) if untyped else host.astype(dtype, casting="same_kind", copy=False)
    except (TypeError, OverflowError):
        raise InputError(f"these {host.dtype} values do not fit an array of {dtype}: convert them") from None


def as_destination(out: object, shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    if out is None:
        return np.empty(shape, dtype)
    if not (isinstance(out, np.ndarray) and out.flags.c_contiguous and out.flags.writeable):
        raise InputError("out must be a NumPy array that is C-contiguous and writeable")
    if (out.shape, out.dtype) != (shape, dtype):
        raise InputError(f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}")
    return out


def bytes_of(host: NDArray[Any]) -> Bytes:
    """A view, if `host` is contiguous."""
    return np.ascontiguousarray(host).reshape(-1).view(np.uint8)
