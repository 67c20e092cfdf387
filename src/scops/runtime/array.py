"""Arrays in a device's memory."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scops.base.errors import InputError
from scops.runtime.backends.protocol import Bytes, Shape
from scops.runtime.queue import Queue

ShapeLike = SupportsIndex | Sequence[SupportsIndex]
_WORD = 4  # buffers are whole words, because back ends fill by the word


def as_shape(value: Any, name: str) -> Shape:
    try:
        return tuple(map(operator.index, value)) if np.iterable(value) else (operator.index(value),)
    except TypeError:
        raise InputError(f"{name} must be an integer or a tuple of integers, not {value!r}") from None


def as_host_array(data: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make an array of this {type(data).__name__}: {error}") from None


class Array:
    """A C-contiguous array on one device, through one API. Its memory is freed when it is collected."""

    def __init__(self, queue: Queue, shape: ShapeLike, dtype: DTypeLike) -> None:
        self.shape = as_shape(shape, "shape")
        if any(length < 0 for length in self.shape):
            raise InputError(f"shape {self.shape} has a negative length")
        try:
            self.dtype: np.dtype[Any] = np.dtype(dtype)
        except (TypeError, ValueError):
            raise InputError(f"{dtype!r} is not a NumPy dtype") from None
        if self.dtype.kind not in "biufcV" or self.dtype.hasobject or self.dtype.shape or not self.dtype.isnative:
            raise InputError(f"a device cannot hold dtype {self.dtype}: use numbers or structs in native byte order")
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._queue = queue
        self._capacity = max(_WORD, self.nbytes + -self.nbytes % _WORD)
        self._buffer = queue.allocate(self, self._capacity)

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on {self._queue.label}>"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError("it is on a device: call get() for a NumPy array")

    def __reduce__(self) -> NoReturn:
        # A copy would share the buffer without keeping it alive.
        raise InputError("an array on a device cannot be copied or pickled as an object: call get()")

    def get(self) -> NDArray[Any]:
        """Waits for earlier work, and returns a copy on the host."""
        self._queue.refuse_while_recording("get()")
        out = np.empty(self.shape, self.dtype)
        self._queue.wait()
        if self.nbytes:
            self._queue.backend.download(self._buffer, _bytes(out))
        return out

    def set(self, data: ArrayLike) -> None:
        """Waits for earlier work, and replaces the content. `data` may be changed as soon as this returns."""
        self._queue.refuse_while_recording("set()")
        host = as_host_array(data)
        if host.shape != self.shape:
            raise InputError(f"cannot set an array of shape {self.shape} from one of shape {host.shape}")
        try:
            # NumPy range-checks Python's own integers, which have no dtype to disagree with.
            untyped = host.dtype.kind == "i" and not isinstance(data, np.ndarray)
            host = np.array(data, self.dtype) if untyped else host.astype(self.dtype, casting="same_kind", copy=False)
        except (TypeError, OverflowError):
            raise InputError(f"these {host.dtype} values do not fit an array of {self.dtype}: convert them") from None
        self._upload(host)

    def fill(self, value: object) -> None:
        """Queues the setting of every element to `value`."""
        self._queue.refuse_while_recording("fill()")
        try:
            element = np.array(value, self.dtype).reshape(()).tobytes()
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"cannot fill an array of {self.dtype} with {value!r}") from None
        self._repeat(element)

    def copy_from(self, other: "Array") -> None:
        """Queues a copy of an array that has the same device, shape and dtype."""
        self._queue.refuse_while_recording("copy_from()")
        alike = isinstance(other, Array) and (other.shape, other.dtype) == (self.shape, self.dtype)
        if not alike or other._queue is not self._queue:
            raise InputError(f"cannot copy to {self!r} from {other!r}: the device, API, shape and dtype must agree")
        if other is not self:
            self._queue.backend.copy(self._buffer, 0, other._buffer, self._capacity)
            self._queue.submitted()

    def _upload(self, host: NDArray[Any]) -> None:
        data = _bytes(np.ascontiguousarray(host))
        self._queue.wait()
        if self.nbytes:
            self._queue.backend.upload(self._buffer, data)

    def _repeat(self, element: bytes) -> None:
        backend, buffer, capacity = self._queue.backend, self._buffer, self._capacity
        words = np.frombuffer(element * (_WORD // math.gcd(len(element), _WORD)), np.uint32).tolist()
        if len(set(words)) == 1:
            backend.fill(buffer, 0, capacity, words[0])
        elif words:  # write the pattern once, then keep doubling it
            for offset, word in zip(range(0, capacity, _WORD), words, strict=False):
                backend.fill(buffer, offset, _WORD, word)
            filled = _WORD * len(words)
            while filled < capacity:
                backend.copy(buffer, filled, buffer, min(filled, capacity - filled))
                filled *= 2
        self._queue.submitted()


def _bytes(contiguous: NDArray[Any]) -> Bytes:
    return contiguous.reshape(-1).view(np.uint8)
