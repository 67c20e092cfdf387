"""How a kernel that was translated to CUDA or HIP C++ takes its arguments."""

import ctypes
import functools
import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

from scops.base.errors import InputError
from scops.compiler.passing import launch_argument, local_argument
from scops.compiler.source import Parameter
from scops.runtime.backends.protocol import ImageLayout, Launch, Resource, Shape
from scops.runtime.types import TYPES

_BANK_BYTES = 128  # the width of all banks of shared memory. No type needs a stricter alignment.


class Addressed:
    """What CUDA's and HIP's back ends have in common: a buffer is an address, and an image is a buffer."""

    images = None
    exact_buffers = False
    null, alignment = 0, 1

    def slice(self, buffer: int, offset: int, nbytes: int) -> int:
        return buffer + offset

    def texture(self, buffer: int, layout: ImageLayout) -> Resource | None:
        """A texture object that filters the image in this buffer, where the hardware can."""
        return None


def lay_out_local(parameters: Sequence[Parameter], values: Sequence[Any], merged: int) -> tuple[dict[int, int], int]:
    """The offset of each `local` argument in the dynamic shared block, by position, and the bytes for one group."""
    offsets, end, skew = {}, 0, _BANK_BYTES // merged
    for index, (parameter, nbytes) in enumerate(zip(parameters, values, strict=True)):
        if parameter.kind == "local":  # a run of elements is a multiple of their alignment long
            offsets[index] = end + -end % min(max(nbytes & -nbytes, 16), _BANK_BYTES)
            end = offsets[index] + nbytes
            element = TYPES[parameter.type].nbytes if parameter.type in TYPES else parameter.nbytes or _BANK_BYTES
            skew = max(skew, min(element & -element, _BANK_BYTES))
    if merged > 1 and end:  # each group starts in another bank, as far as alignment allows
        end += (skew - end) % _BANK_BYTES
    return offsets, end


class Arguments:
    """The geometry of launches like `launch`, and one block of memory for their values.

    `store(*values)` fills the block, and `pointers` is the driver's `kernelParams`. A driver copies the values before
    its call returns.
    """

    def __init__(self, launch: Launch, api: str, most_groups: Shape) -> None:
        merged = launch.entry.merged
        self.group = (launch.local_size[0] * merged, *launch.local_size[1:], 1, 1)[:3]
        self.grid = tuple(
            -(-items // size) for items, size in zip((*launch.global_size, 1, 1), self.group, strict=False)
        )
        if any(count > most for count, most in zip(self.grid, most_groups, strict=True)):
            raise InputError(
                f"{launch.entry.name} asks for {self.grid} groups and {api} allows {most_groups}: use larger groups"
            )
        offsets, nbytes = lay_out_local(launch.entry.parameters, launch.values, merged)
        self.shared = merged * nbytes
        fixed = {index: local_argument(offset, nbytes if merged > 1 else 0) for index, offset in offsets.items()}
        # The place of a `local` argument takes its size, which the driver never sees.
        codes = [f"{len(value) + -len(value) % 8}s" if isinstance(value, bytes) else "Q" for value in launch.values]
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
