"""Images, and the samplers that read them."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NoReturn

from numpy.typing import ArrayLike, NDArray

from scops.base.errors import InputError
from scops.compiler import passing
from scops.runtime.backends.protocol import ImageLayout, Images
from scops.runtime.backends.translated import Addressed
from scops.runtime.memory.array import Array, check_copy
from scops.runtime.memory.interop import in_step
from scops.runtime.memory.layout import as_content, as_destination, as_layout, bytes_of
from scops.runtime.queue import Queue

IMAGE_AXES = {
    "1d": ("width",),
    "1d_array": ("layers", "width"),
    "2d": ("height", "width"),
    "2d_array": ("layers", "height", "width"),
    "3d": ("depth", "height", "width"),
}
# NVIDIA's OpenCL refuses to copy a buffer to this kind with the specification's region, (width, layers, 1). A copy of
# one layer would still have to guess which axis that driver takes for the layers.
_COPIED_BY_HOST = "1d_array"
_LONGEST_SIDE, _MOST_PIXELS = 1 << 16, 1 << 32
_ORDERS = {(): "R", (1,): "R", (2,): "RG", (4,): "RGBA"}
_NORMALIZED_TYPES = {"int8": "SNORM_INT8", "int16": "SNORM_INT16", "uint8": "UNORM_INT8", "uint16": "UNORM_INT16"}
_TYPES = {
    "float32": "FLOAT",
    "float16": "HALF_FLOAT",
    **{f"int{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"uint{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
}


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """The argument for a kernel's `sampler_t`. With `normalized`, coordinates run from 0 to 1 across the image."""

    normalized: bool = False
    address: str = "clamp_to_edge"
    filter: str = "nearest"

    def __post_init__(self) -> None:
        for name, choices in (("address", list(passing.ADDRESS_MODES)), ("filter", list(passing.FILTERS))):
            if getattr(self, name) not in choices:
                raise InputError(f"a sampler's {name} is one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if self.address.endswith("repeat") and not self.normalized:
            raise InputError(f"a sampler with address={self.address!r} needs normalized=True")


class Image:
    """Rows of pixels on one device, through one API, for a kernel's `image2d_t` or another `kind` of image."""

    def __init__(self, queue: Queue, host: NDArray[Any] | Array, normalized: bool, kind: str) -> None:
        self.shape, self.dtype = as_layout(host.shape, host.dtype)
        self._queue = queue
        self.nbytes = host.nbytes
        self._layout = layout = _layout(host, normalized, kind)
        self.kind, self._kind = kind, f"{id(queue)} image {kind} {layout.order} {layout.type}"
        self._argument: Any
        if images := self._images:
            self._argument = queue.keep(self, queue.memory.insist(lambda: images.allocate(layout)), host.nbytes)
        else:
            self._pixels = Array(queue, self.shape, self.dtype)
            backend, address = queue.backend, self._pixels._buffer
            assert isinstance(backend, Addressed)
            texture = queue.keep(self, made) if (made := backend.texture(address, layout)) else None
            format = passing.image_format(layout.order, layout.type)
            self._argument = passing.image_argument(address, layout.size, format, texture)
            self._kind += f" {texture is None}"
        if isinstance(host, Array):
            self.copy_from(host)
        else:
            self._upload(host)

    @property
    def _images(self) -> Images | None:
        """None for an image in plain memory. Each stream has its own."""
        backend = self._queue.backend
        return backend.tiled_images(self._layout) if isinstance(backend, Addressed) else backend.images

    def __repr__(self) -> str:
        return f"<{self.dtype} image of shape {self.shape} on {self._queue.label}>"

    def __reduce__(self) -> NoReturn:
        raise InputError("an image on a device cannot be copied or pickled as an object: call get()")

    def get(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Waits for earlier work, and returns a copy on the host: in `out`, if that is given."""
        if not (images := self._images):
            return self._pixels.get(out)
        self._queue.refuse_while_recording("get()")
        out = as_destination(out, self.shape, self.dtype)
        self._queue.drain()
        self._queue.transfer(images.download, self._argument, bytes_of(out))
        return out

    def set(self, data: ArrayLike) -> None:
        """Waits for earlier work, and replaces the pixels."""
        self._queue.refuse_while_recording("set()")
        self._upload(as_content(data, self.shape, self.dtype))

    def copy_from(self, other: "Array | Image") -> None:
        """Queues a copy of an array or image that has the same device, shape and dtype."""
        check_copy(self, other)
        if isinstance(other, Image) and other._layout != self._layout:
            raise InputError(f"cannot copy to {self!r} from an image of another kind or format: go by way of an array")
        if not self._images:
            self._pixels.copy_from(other)
        elif isinstance(other, Array) and self.kind == _COPIED_BY_HOST:
            self._upload(other.get())
        elif isinstance(other, Array):
            self._copy(self._argument, other._memory, other._offset, other)
        elif other is not self:
            self._copy(self._argument, other._argument, 0)

    def _copy_to(self, array: Array) -> None:
        if not self._images:
            array.copy_from(self._pixels)
        elif self.kind == _COPIED_BY_HOST:
            array.set(self.get())
        else:
            self._copy(array._memory, self._argument, array._offset, array)

    def _copy(self, target: Any, source: Any, offset: int, *arrays: Array) -> None:
        images = self._images
        assert images
        with in_step(self._queue, arrays):
            self._queue.move(functools.partial(images.copy, target, source, offset), 2 * self.nbytes)

    def _upload(self, host: NDArray[Any]) -> None:
        if images := self._images:
            self._queue.drain()
            self._queue.transfer(images.upload, self._argument, bytes_of(host))
        else:
            self._pixels._upload(host)


def _layout(host: NDArray[Any] | Array, normalized: bool, kind: str) -> ImageLayout:
    if not isinstance(kind, str) or kind not in IMAGE_AXES:
        raise InputError(f"an image's kind is one of {', '.join(IMAGE_AXES)}, not {kind!r}")
    count, names = len(IMAGE_AXES[kind]), ", ".join(IMAGE_AXES[kind])
    sides, channels = host.shape[:count], host.shape[count:]
    if len(sides) < count or channels not in _ORDERS:
        raise InputError(f"an image has shape ({names}) or ({names}, 1, 2 or 4 channels), not {host.shape}")
    if not all(0 < side <= _LONGEST_SIDE for side in sides) or math.prod(sides) > _MOST_PIXELS:
        raise InputError(f"an image has 1 to {_LONGEST_SIDE:,} pixels along a side and 2^32 in all, not {sides}")
    types = _NORMALIZED_TYPES if normalized else _TYPES
    if host.dtype.name not in types:
        raise InputError(f"{'a normalized' if normalized else 'an'} image holds {', '.join(types)}, not {host.dtype}")
    return ImageLayout(kind, sides[::-1], _ORDERS[channels], types[host.dtype.name])
