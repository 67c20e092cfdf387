"""One launch of an OpenCL kernel, with all worked out beforehand but the values of its arguments."""

import functools
from collections.abc import Callable, Sequence
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import pyopencl as cl

from scops.runtime.backends.opencl.calls import failure, native
from scops.runtime.backends.opencl.images import OpenCLImages
from scops.runtime.backends.protocol import Launch


class KernelCall:
    """`bind` gives the kernel object its arguments. `enqueue` queues it, and returns OpenCL's status."""

    def __init__(self, queue: cl.CommandQueue, kernel: Any, launch: Launch, images: OpenCLImages) -> None:
        self.name = launch.entry.name
        setters = {
            "scalar": kernel._set_arg_buf,  # set_arg would take 30 microseconds to rule out the other kinds
            "local": lambda index, nbytes: kernel.set_arg(index, cl.LocalMemory(nbytes)),
            "sampler": lambda index, flags: kernel.set_arg(index, images.sampler(flags)),
        }
        self._setters = [setters.get(parameter.kind, kernel.set_arg) for parameter in launch.entry.parameters]
        self._kernel = kernel  # keeps it alive
        self.enqueue = _enqueuer(queue, kernel, launch)

    def bind(self, values: Sequence[object], bound: Sequence[object] = ()) -> None:
        """Skips those that equal theirs in `bound`, which the kernel object has already."""
        index = 0
        try:
            for value in values:
                if not bound or (value is not bound[index] and (type(value) is not bytes or value != bound[index])):
                    self._setters[index](index, value)
                index += 1
        except cl.Error as error:
            raise failure(f"pass argument {index + 1} to {self.name}", error.code) from error


def _enqueuer(queue: cl.CommandQueue, kernel: cl.Kernel, launch: Launch) -> Callable[[], int]:
    items, group, offset = launch.global_size, launch.local_size, launch.global_offset

    def enqueue_with_event() -> int:
        try:
            cl.enqueue_nd_range_kernel(queue, kernel, items, group, offset)
        except cl.Error as error:
            return int(error.code)
        return 0

    # pyopencl makes an event for every launch, which costs NVIDIA's driver 4 microseconds and most of a core.
    if (enqueue := native("clEnqueueNDRangeKernel")) is None:
        return enqueue_with_event
    handles = c_void_p.from_param(queue.int_ptr), c_void_p.from_param(kernel.int_ptr)
    sizes = [byref((c_size_t * len(items))(*size)) if size else None for size in (offset, items, group)]
    return functools.partial(enqueue, *handles, len(items), *sizes, 0, None, None)
