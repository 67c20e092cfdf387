"""Arrays in a device's memory."""

import math
import weakref
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scops.base.errors import CannotShare, InputError
from scops.runtime.backends.protocol import Sharing
from scops.runtime.memory import exchange
from scops.runtime.memory.interop import DEFAULT_STREAM, in_step, is_followed
from scops.runtime.memory.layout import ShapeLike, as_content, as_destination, as_layout, bytes_of
from scops.runtime.queue import Queue

_WORD = 4  # buffers are whole words, because back ends fill by the word
_NO_ORDERING = -1  # as DLPack's stream


class Array:
    """A C-contiguous array on one device, through one API. Its memory is freed when it is collected."""

    _is_shared = False  # with another library

    def __init__(self, queue: Queue, shape: ShapeLike, dtype: DTypeLike, loan: exchange.View | None = None) -> None:
        self.shape, self.dtype = as_layout(shape, dtype)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self._queue, self._loan = queue, loan
        self._buffer: Any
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

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on {self._queue.label}>"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError("it is on a device: call get() for a NumPy array")

    def __reduce__(self) -> NoReturn:
        # A copy would share the buffer without keeping it alive.
        raise InputError("an array on a device cannot be copied or pickled as an object: call get()")

    def get(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Waits for earlier work, and returns a copy on the host: in `out`, if that is given."""
        self._queue.refuse_while_recording("get()")
        out = as_destination(out, self.shape, self.dtype)
        self._await_writers()
        if self.nbytes:
            self._queue.transfer(self._queue.backend.download, self._buffer, bytes_of(out))
        return out

    def set(self, data: ArrayLike) -> None:
        """Waits for earlier work, and replaces the content. `data` may be changed as soon as this returns."""
        self._queue.refuse_while_recording("set()")
        self._upload(as_content(data, self.shape, self.dtype))

    def fill(self, value: object) -> None:
        """Queues the setting of every element to `value`."""
        self._queue.refuse_while_recording("fill()")
        try:
            element = np.array(value, self.dtype).reshape(())
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"cannot fill an array of {self.dtype} with {value!r}") from None
        if self._loan and (self._buffer % _WORD or self.nbytes % _WORD or not self.nbytes):
            self._upload(np.broadcast_to(element, self.shape))  # whole words would reach into its neighbours
        else:
            self._repeat(element.tobytes())

    def copy_from(self, other: "Array") -> None:
        """Queues a copy of an array that has the same device, shape and dtype."""
        self._queue.refuse_while_recording("copy_from()")
        alike = isinstance(other, Array) and (other.shape, other.dtype) == (self.shape, self.dtype)
        if not alike or other._queue is not self._queue:
            raise InputError(f"cannot copy to {self!r} from {other!r}: the device, API, shape and dtype must agree")
        if other is not self and self.nbytes:
            with in_step(self._queue, (self, other)):
                self._queue.copy(self._buffer, 0, other._buffer, min(self._capacity, other._capacity))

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
        self._is_shared, self._kind = True, None
        if not self._loan and self._recycler.detach():  # streams that scops never sees may be using it to the last
            weakref.finalize(self, self._queue.memory.free, self._allocation, sharing.finish_all).atexit = False
        return exchange.View(self._buffer, self.shape, self.dtype, self)

    def _await_writers(self) -> None:
        if self._is_shared:
            with in_step(self._queue, (self,)):
                pass
        self._queue.drain()

    def _upload(self, host: NDArray[Any]) -> None:
        data = bytes_of(host)
        self._await_writers()
        if self.nbytes:
            self._queue.transfer(self._queue.backend.upload, self._buffer, data)

    def _repeat(self, element: bytes) -> None:
        queue, buffer, capacity = self._queue, self._buffer, self._capacity
        words = np.frombuffer(element * (_WORD // math.gcd(len(element), _WORD)), np.uint32).tolist()
        with in_step(self._queue, (self,)):
            if len(set(words)) == 1:
                queue.fill(buffer, 0, capacity, words[0])
            elif words:  # write the pattern once, then keep doubling it
                for offset, word in zip(range(0, capacity, _WORD), words, strict=False):
                    queue.fill(buffer, offset, _WORD, word)
                filled = _WORD * len(words)
                while filled < capacity:
                    queue.copy(buffer, filled, buffer, min(filled, capacity - filled))
                    filled *= 2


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
