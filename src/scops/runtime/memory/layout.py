"""Checks the shapes, dtypes and host data that users give."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from types import EllipsisType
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


def as_view(
    shape: Shape, dtype: np.dtype[Any], change: Callable[[NDArray[Any]], NDArray[Any]]
) -> tuple[Shape, np.dtype[Any], int]:
    """The shape, dtype and offset of what `change` makes of an array. NumPy works them out on one without memory."""
    strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    whole = np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, strides, writeable=False)
    try:
        part = change(whole)
        lengths, element, is_contiguous = part.shape, part.dtype, part.flags.c_contiguous
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(str(error)) from None
    if not is_contiguous:
        raise InputError("a slice on a device must be contiguous: slice the first axis, without a step")
    return *as_layout(lengths, element), part.ctypes.data - whole.ctypes.data if math.prod(lengths) else 0


def as_index(key: object) -> tuple[Any, ...]:
    """An index that selects a view, and so reads no element."""
    parts = key if isinstance(key, tuple) else (key,)
    for part in parts:
        if isinstance(part, bool) or not (part is None or isinstance(part, numbers.Integral | slice | EllipsisType)):
            raise InputError(f"an array on a device is indexed by integers and slices, not by {type(part).__name__}")
    return parts if Ellipsis in parts else (*parts, ...)


def bytes_of(host: NDArray[Any]) -> Bytes:
    """A view, if `host` is contiguous."""
    return np.ascontiguousarray(host).reshape(-1).view(np.uint8)
