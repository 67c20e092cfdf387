"""OpenCL's own images and samplers."""

import functools
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from scops.base.errors import InputError
from scops.runtime.backends.opencl.calls import attempt
from scops.runtime.backends.protocol import Bytes, ImageLayout, Resource

_calls: Any = _cl  # pyopencl's own wrappers cannot copy a 1-D image, and give an array of them one layer
_ORIGIN = (0, 0, 0)
_WIDTH, _HEIGHT = ("WIDTH", "image2d_max_width"), ("HEIGHT", "image2d_max_height")
_LAYERS = ("ARRAY_SIZE", "image_max_array_size")
_TYPES = {
    kind: getattr(cl.mem_object_type, f"IMAGE{kind.upper()}") for kind in ("1d", "1d_array", "2d", "2d_array", "3d")
}
_AXES = {  # the names of each axis's length and of its limit
    _TYPES["1d"]: [_WIDTH],
    _TYPES["1d_array"]: [_WIDTH, _LAYERS],
    _TYPES["2d"]: [_WIDTH, _HEIGHT],
    _TYPES["2d_array"]: [_WIDTH, _HEIGHT, _LAYERS],
    _TYPES["3d"]: [(name.upper(), f"image3d_max_{name}") for name in ("width", "height", "depth")],
}


class OpenCLImages:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self.sampler = functools.cache(self._sampler)

    def allocate(self, layout: ImageLayout) -> Resource:
        context, device, flags = self._queue.context, self._queue.device, cl.mem_flags.READ_WRITE
        name, type = device.name.strip(), _TYPES[layout.kind]
        if not device.image_support:
            raise InputError(f"{name} has no images under this OpenCL driver")
        most = tuple(getattr(device, limit) for _, limit in _AXES[type])
        if any(length > limit for length, limit in zip(layout.size, most, strict=True)):
            raise InputError(f"{name} allows images of up to {most[::-1]} pixels, not {layout.size[::-1]}")
        wanted = cl.ImageFormat(getattr(cl.channel_order, layout.order), getattr(cl.channel_type, layout.type))
        with attempt("make an image"):
            if wanted not in cl.get_supported_image_formats(context, flags, type):
                raise InputError(f"{name} has no images of {layout.order} and {layout.type}: use four channels")
            descriptor = _calls.ImageDescriptor()
            descriptor.image_type, descriptor.pitches, descriptor.buffer = type, (0, 0), None
            descriptor.num_mip_levels = descriptor.num_samples = 0
            descriptor.shape = (layout.size[0], 1, layout.size[1]) if layout.kind == "1d_array" else layout.size
            return Resource(_calls.Image(context, flags, wanted, desc=descriptor))

    def upload(self, target: Any, data: Bytes) -> None:
        with attempt("copy an image to the device"):
            _calls._enqueue_write_image(self._queue, target, _ORIGIN, _region(target), data)

    def download(self, source: Any, out: Bytes) -> None:
        with attempt("copy an image from the device"):
            _calls._enqueue_read_image(self._queue, source, _ORIGIN, _region(source), out)

    def copy(self, target: Any, source: Any, offset: int) -> None:
        with attempt("copy an image"):
            if not isinstance(source, cl.Image):
                _calls._enqueue_copy_buffer_to_image(self._queue, source, target, offset, _ORIGIN, _region(target))
            elif not isinstance(target, cl.Image):
                _calls._enqueue_copy_image_to_buffer(self._queue, source, target, _ORIGIN, _region(source), offset)
            else:
                _calls._enqueue_copy_image(self._queue, source, target, _ORIGIN, _ORIGIN, _region(source))

    def _sampler(self, value: bytes) -> cl.Sampler:
        """A sampler from the sum of a kernel's CLK_ constants, which count in the order of the host's."""
        flags = int.from_bytes(value, "little")
        addressing, filtering = cl.addressing_mode.NONE + (flags >> 1 & 7), cl.filter_mode.NEAREST + (flags >> 5 & 1)
        with attempt("make a sampler"):
            return cl.Sampler(self._queue.context, bool(flags & 1), addressing, filtering)


def _region(image: Any) -> tuple[int, ...]:
    return (*(image.get_image_info(getattr(cl.image_info, name)) for name, _ in _AXES[image.type]), 1, 1)[:3]
