"""OpenCL's own images and samplers."""

import functools
from typing import Any

import pyopencl as cl

from scops.base.errors import InputError
from scops.runtime.backends.opencl.calls import attempt
from scops.runtime.backends.protocol import Bytes, ImageLayout, Resource


class OpenCLImages:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self.sampler = functools.cache(self._sampler)

    def allocate(self, layout: ImageLayout) -> Resource:
        context, device, flags = self._queue.context, self._queue.device, cl.mem_flags.READ_WRITE
        name, most = device.name.strip(), (device.image2d_max_height, device.image2d_max_width)
        if not device.image_support:
            raise InputError(f"{name} has no images under this OpenCL driver")
        if layout.height > most[0] or layout.width > most[1]:
            raise InputError(f"{name} allows images of up to {most} pixels, not {(layout.height, layout.width)}")
        wanted = cl.ImageFormat(getattr(cl.channel_order, layout.order), getattr(cl.channel_type, layout.type))
        with attempt("make an image"):
            if wanted not in cl.get_supported_image_formats(context, flags, cl.mem_object_type.IMAGE2D):
                raise InputError(f"{name} has no images of {layout.order} and {layout.type}: use four channels")
            return Resource(cl.create_image(context, flags, wanted, (layout.width, layout.height)))

    def upload(self, target: Any, data: Bytes) -> None:
        with attempt("copy an image to the device"):
            cl.enqueue_copy(self._queue, target, data, origin=(0, 0), region=target.shape)

    def download(self, source: Any, out: Bytes) -> None:
        with attempt("copy an image from the device"):
            cl.enqueue_copy(self._queue, out, source, origin=(0, 0), region=source.shape)

    def copy(self, target: Any, source: Any, offset: int) -> None:
        shapes = [each.shape for each in (target, source) if not isinstance(each, cl.Buffer)]
        origin = (0,) * len(shapes[0])
        places: dict[str, Any] = {"origin": origin, "offset": offset}
        if len(shapes) == 2:
            places = {"src_origin": origin, "dest_origin": origin}
        with attempt("copy an image"):
            cl.enqueue_copy(self._queue, target, source, region=shapes[0], **places)

    def _sampler(self, value: bytes) -> cl.Sampler:
        """A sampler from the sum of a kernel's CLK_ constants, which count in the order of the host's."""
        flags = int.from_bytes(value, "little")
        addressing, filtering = cl.addressing_mode.NONE + (flags >> 1 & 7), cl.filter_mode.NEAREST + (flags >> 5 & 1)
        with attempt("make a sampler"):
            return cl.Sampler(self._queue.context, bool(flags & 1), addressing, filtering)
