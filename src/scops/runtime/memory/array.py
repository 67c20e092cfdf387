"""Arrays in a device's memory."""

import math
import weakref
from collections.abc import Callable
from typing import Any, NoReturn, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scops.base.errors import CannotShare, InputError
from scops.runtime.backends.protocol import Sharing
from scops.runtime.memory import exchange
from scops.runtime.memory.interop import DEFAULT_STREAM, in_step, is_followed
from scops.runtime.memory.layout import (
    ShapeLike,
    as_content,
    as_destination,
    as_host_array,
    as_index,
    as_layout,
    as_view,
    bytes_of,
)
from scops.runtime.queue import Queue

_WORD = 4  # buffers are whole words, because back ends fill by the word
_NO_ORDERING = -1  # as DLPack's stream


@runtime_checkable
class _Pixels(Protocol):
    """An image, which knows how it is copied."""

    def _copy_to(self, array: "Array") -> None: ...


class Array:
    """A C-contiguous array on one device, through one API. Its memory is freed when it and its views are collected."""

    _is_shared = False  # with another library
    _base: "Array | None" = None  # of a view: the array that holds the memory
    _offset = 0  # bytes from the start of `_memory`
    _views: "weakref.WeakSet[Array] | None" = None
    __iter__ = None  # or Python would fetch one element after another

    def __init__(self, queue: Queue, shape: ShapeLike, dtype: DTypeLike, loan: exchange.View | None = None) -> None:
        self.shape, self.dtype = as_layout(shape, dtype)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._queue, self._loan = queue, loan
        self._buffer: Any  # for kernels
        self._kind: object  # equal for arrays that pass the same checks as arguments; None if each must be checked
        if loan:
            self._buffer, self._capacity, self._kind, self._is_shared = loan.address, self.nbytes, None, True
        else:
            unit = 1 if queue.backend.exact_buffers else _WORD
            self._capacity = max(unit, self.nbytes + -self.nbytes % unit)
            self._allocation = queue.memory.allocate(self._capacity)
            self._buffer, self._kind = self._allocation.resource.handle, f"{id(queue)} {self.dtype.str}"
            self._recycler = weakref.finalize(self, queue.memory.recycle, self._allocation)
            self._recycler.atexit = False
        self._memory = self._buffer  # for copies, which can start anywhere in it

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on {self._queue.label}>"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError("it is on a device: call get() for a NumPy array")

    def __reduce__(self) -> NoReturn:
        # A copy would share the buffer without keeping it alive.
        raise InputError("an array on a device cannot be copied or pickled as an object: call get()")

    def __getitem__(self, key: object) -> "Array":
        """A view of a contiguous part."""
        index = as_index(key)
        return self._view(lambda whole: whole[index])

    def __setitem__(self, key: object, value: Any) -> None:
        part = self[key]
        if isinstance(value, Array):
            part.copy_from(value)
        elif as_host_array(value).ndim:
            part.set(value)
        else:
            part.fill(value)

    def reshape(self, *shape: Any) -> "Array":
        """A view with another shape, in which one length may be -1."""
        return self._view(lambda whole: whole.reshape(*shape))

    def view(self, dtype: DTypeLike) -> "Array":
        """A view of the same bytes as another type."""
        return self._view(lambda whole: whole.view(np.dtype(dtype)))

    def get(self, out: NDArray[Any] | None = None, *, wait: bool = True) -> NDArray[Any]:
        """Waits for earlier work, and returns a copy on the host: in `out`, if that is given.

        Without `wait` the copy is only queued, and its result must not be read before the device has been waited for.
        """
        self._queue.refuse_while_recording("get()")
        out = as_destination(out, self.shape, self.dtype)
        self._transfer(self._queue.backend.download, out, wait)
        return out

    def set(self, data: ArrayLike, *, wait: bool = True) -> None:
        """Waits for earlier work, and replaces the content. `data` may be changed as soon as this returns.

        Without `wait` the copy is only queued, and `data` must not change before the device has been waited for.
        """
        self._queue.refuse_while_recording("set()")
        self._transfer(self._queue.backend.upload, as_content(data, self.shape, self.dtype), wait)

    def fill(self, value: object) -> None:
        """Queues the setting of every element to `value`."""
        self._queue.refuse_while_recording("fill()")
        try:
            element = np.array(value, self.dtype).reshape(())
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"cannot fill an array of {self.dtype} with {value!r}") from None
        start = self._offset + (self._memory if self._loan else 0)
        if (self._loan or self._base) and (start % _WORD or self.nbytes % _WORD or not self.nbytes):
            self._upload(np.broadcast_to(element, self.shape))  # whole words would reach into its neighbours
        else:
            self._repeat(element.tobytes())

    def copy_from(self, other: "Array | _Pixels") -> None:
        """Queues a copy of an array or image that has the same device, shape and dtype."""
        check_copy(self, other)
        if not isinstance(other, Array):
            other._copy_to(self)
        elif self._overlaps_partly(other):
            spare = Array(self._queue, self.shape, self.dtype)
            spare.copy_from(other)
            self.copy_from(spare)
        elif self.nbytes and self._start() != other._start():
            with in_step(self._queue, (self, other)):
                nbytes = min(self._capacity, other._capacity)
                self._queue.copy(self._memory, self._offset, other._memory, nbytes, other._offset)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        sharing = self._queue.backend.sharing
        if not sharing or sharing.dlpack_device[0] != exchange.DLPACK_CUDA:
            raise AttributeError(f"an array on {self._queue.label} has no __cuda_array_interface__: use api='cuda'")
        view = self._lend(sharing)
        self._queue.drain()  # not every consumer heeds the interface's stream
        return view._replace(address=view.address if self.size else 0).interface() | {"strides": None, "stream": None}

    def __dlpack_device__(self) -> tuple[int, int]:
        sharing = self._queue.backend.sharing
        return sharing.dlpack_device if sharing else (exchange.DLPACK_OPENCL, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Exports the array as the Python array API standard specifies."""
        queue, host = self._queue, (exchange.DLPACK_HOST, 0)
        if dl_device == host and copy is not False:
            fetched = self.get()
            return exchange.to_capsule(
                exchange.View(fetched.ctypes.data, self.shape, self.dtype, fetched), host, max_version
            )
        if not (sharing := queue.backend.sharing):
            raise CannotShare(f"other libraries cannot reach memory on {queue.label}: use api='cuda', or call get()")
        if dl_device not in (None, sharing.dlpack_device):
            raise CannotShare(f"this array is on DLPack's device {sharing.dlpack_device}, not on {dl_device}")
        lent = Array(queue, self.shape, self.dtype) if copy else self
        if copy:
            lent.copy_from(self)
        capsule = exchange.to_capsule(lent._lend(sharing), sharing.dlpack_device, max_version)
        if stream != _NO_ORDERING:
            queue.order(sharing.stream, stream or DEFAULT_STREAM)
        return capsule

    def _lend(self, sharing: Sharing) -> exchange.View:
        self._queue.refuse_while_recording("sharing an array")
        base = self._base or self
        for array in (base, *(base._views or ())):
            array._is_shared, array._kind = True, None
        if not base._loan and base._recycler.detach():  # streams that scops never sees may be using it to the last
            weakref.finalize(base, self._queue.memory.free, base._allocation, sharing.finish_all).atexit = False
        return exchange.View(self._buffer, self.shape, self.dtype, self)

    def _view(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Array":
        view, base, backend = object.__new__(Array), self._base or self, self._queue.backend
        view.shape, view.dtype, offset = as_view(self.shape, self.dtype, change)
        view.size = math.prod(view.shape)
        view.nbytes = view._capacity = view.size * view.dtype.itemsize
        view._queue, view._loan, view._memory, view._is_shared = base._queue, base._loan, base._memory, base._is_shared
        view._base, view._offset = base, self._offset + offset
        view._kind = base._kind and f"{id(base._queue)} {view.dtype.str} at {view._offset & -view._offset}"
        if view.nbytes in (0, base.nbytes):
            view._buffer = base._memory
        elif view._offset % backend.alignment == 0:
            view._buffer = backend.slice(base._memory, view._offset, view.nbytes)
        if base._views is None:
            base._views = weakref.WeakSet()
        base._views.add(view)
        return view

    def _start(self) -> tuple[int, int]:
        """Which memory it lies in, and where. Addresses all lie in one, because two loans may be of the same memory."""
        if self._queue.backend.sharing:
            return 0, self._memory + self._offset
        return id(self._memory), self._offset

    def _overlaps_partly(self, other: "Array") -> bool:
        """Whether the two share memory, other than element for element."""
        (memory, start), (others_memory, others_start) = self._start(), other._start()
        is_same = (start, self.size, self.nbytes) == (others_start, other.size, other.nbytes)
        return memory == others_memory and -other.nbytes < others_start - start < self.nbytes and not is_same

    def _transfer(self, copy: Callable[..., object], host: NDArray[Any], wait: bool) -> None:
        queue, data = self._queue, bytes_of(host)
        if not wait and self.nbytes:
            with in_step(queue, (self,)):
                return queue.start_transfer(copy, self._memory, data, self._offset)
        if self._is_shared:
            with in_step(queue, (self,)):
                pass
        queue.drain()
        return queue.transfer(copy, self._memory, data, self._offset) if self.nbytes else None

    def _upload(self, host: NDArray[Any]) -> None:
        self._transfer(self._queue.backend.upload, host, wait=True)

    def _repeat(self, element: bytes) -> None:
        queue, buffer, start, capacity = self._queue, self._memory, self._offset, self._capacity
        words = np.frombuffer(element * (_WORD // math.gcd(len(element), _WORD)), np.uint32).tolist()
        with in_step(self._queue, (self,)):
            if len(set(words)) == 1:
                queue.fill(buffer, start, capacity, words[0])
            elif words:  # write the pattern once, then keep doubling it
                for offset, word in zip(range(0, capacity, _WORD), words, strict=False):
                    queue.fill(buffer, start + offset, _WORD, word)
                filled = _WORD * len(words)
                while filled < capacity:
                    queue.copy(buffer, start + filled, buffer, min(filled, capacity - filled), start)
                    filled *= 2


def check_copy(target: Any, source: Any) -> None:
    """Each is an array or an image."""
    target._queue.refuse_while_recording("copy_from()")
    is_alike = isinstance(source, Array | _Pixels) and all(
        getattr(source, name) == getattr(target, name) for name in ("shape", "dtype", "_queue")
    )
    if not is_alike:
        raise InputError(f"cannot copy to {target!r} from {source!r}: the device, API, shape and dtype must agree")


def borrow(queue: Queue, foreign: object) -> Array:
    """An array in another library's memory."""
    if isinstance(foreign, Array):
        if foreign._queue is not queue:
            raise CannotShare(f"cannot borrow {foreign!r} for {queue.label}: copy it with get() and device.array()")
        return foreign
    if not exchange.is_foreign(foreign):
        raise CannotShare(f"this {type(foreign).__name__} is not an array on a card: copy it with device.array()")
    if not (sharing := queue.backend.sharing):
        raise CannotShare(f"{queue.label} cannot reach the memory of this {type(foreign).__name__}: use api='cuda'")
    view = exchange.view_of(foreign, sharing)
    array = Array(queue, view.shape, view.dtype, view)
    if not is_followed(foreign):  # otherwise the stream on which its memory will be reused waits for scops's work
        weakref.finalize(array, queue.outlast, view.owner).atexit = False
    return array
