"""How a kernel that was translated to CUDA or HIP C++ takes its arguments."""

import ctypes
import functools
import itertools
import struct
from collections.abc import Callable

from scops.base.errors import InputError
from scops.compiler.passing import launch_argument
from scops.runtime.backends.protocol import ImageLayout, Images, Launch, Resource, Shape


class Addressed:
    """What CUDA's and HIP's back ends have in common: a buffer is an address, and most images are buffers."""

    images = None
    exact_buffers = tiles_images = False
    null, alignment = 0, 1

    def slice(self, buffer: int, offset: int, nbytes: int) -> int:
        return buffer + offset

    def texture(self, buffer: int, layout: ImageLayout) -> Resource | None:
        """A texture object that filters the image in this buffer, where the hardware can."""
        return None

    def tiled_images(self, layout: ImageLayout) -> Images | None:
        """The API's own images, where they serve this layout in place of a buffer."""
        return None


class Arguments:
    """The geometry of launches like `launch`, and one block of memory for their values.

    `store(*values)` fills the block, and `pointers` is the driver's `kernelParams`. A driver copies the values before
    its call returns.
    """

    def __init__(self, launch: Launch, api: str, most_groups: Shape) -> None:
        self.group = (*launch.local_size, 1, 1)[:3]
        self.grid = tuple(items // size for items, size in zip((*launch.global_size, 1, 1), self.group, strict=False))
        if any(count > most for count, most in zip(self.grid, most_groups, strict=True)):
            raise InputError(
                f"{launch.entry.name} asks for {self.grid} groups and {api} allows {most_groups}: use larger groups"
            )
        self.shared = 0  # bytes in the dynamic shared block. A `local` pointer is an offset into it.
        codes: list[str] = []
        fixed: dict[int, bytes] = {}
        for index, (parameter, value) in enumerate(zip(launch.entry.parameters, launch.values, strict=True)):
            if parameter.kind == "local":
                # A run of elements is a multiple of their alignment long, and no type needs more than 128.
                self.shared += -self.shared % min(max(value & -value, 16), 128)
                fixed[index] = self.shared.to_bytes(4, "little")
                self.shared += value
                codes.append("Q")  # takes the size, which the driver never sees
            else:
                codes.append(f"{len(value) + -len(value) % 8}s" if isinstance(value, bytes) else "Q")
        if launch.entry.takes_launch:
            fixed[len(codes)] = launch_argument(len(launch.global_size), launch.global_offset or ())
        elif launch.global_offset:
            raise InputError(f"{launch.entry.name} was built for {api} without global offsets")
        layout = struct.Struct("<" + "".join(codes))
        self._block = (ctypes.c_uint64 * (layout.size // 8 + 1))()
        self._fixed = {index: ctypes.create_string_buffer(value) for index, value in fixed.items()}
        starts = itertools.accumulate(map(struct.calcsize, codes[:-1]), initial=ctypes.addressof(self._block))
        self.pointers = (ctypes.c_void_p * (len(codes) + 1))(*starts)
        for index, constant in self._fixed.items():
            self.pointers[index] = ctypes.addressof(constant)
        self.store: Callable[..., None] = functools.partial(layout.pack_into, memoryview(self._block).cast("B"), 0)
        self.store(*launch.values)
