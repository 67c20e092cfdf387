"""The bytes by which a translated kernel takes what OpenCL passes by itself: images, samplers, a launch's offsets.

Each is one by-value argument. include/images.h and include/builtins.h declare the matching structs.
"""

import struct
from collections.abc import Sequence

# OpenCL's numbers, which are the same on the host (CL_RGBA) and in a kernel (CLK_RGBA).
CHANNEL_ORDERS = {
    "R": 0x10B0,
    "A": 0x10B1,
    "RG": 0x10B2,
    "RA": 0x10B3,
    "RGBA": 0x10B5,
    "BGRA": 0x10B6,
    "ARGB": 0x10B7,
    "INTENSITY": 0x10B8,
    "LUMINANCE": 0x10B9,
}
CHANNEL_TYPES = {
    "SNORM_INT8": 0x10D0,
    "SNORM_INT16": 0x10D1,
    "UNORM_INT8": 0x10D2,
    "UNORM_INT16": 0x10D3,
    "SIGNED_INT8": 0x10D7,
    "SIGNED_INT16": 0x10D8,
    "SIGNED_INT32": 0x10D9,
    "UNSIGNED_INT8": 0x10DA,
    "UNSIGNED_INT16": 0x10DB,
    "UNSIGNED_INT32": 0x10DC,
    "HALF_FLOAT": 0x10DD,
    "FLOAT": 0x10DE,
}
# The bits of a sampler in a kernel, such as CLK_ADDRESS_CLAMP.
ADDRESS_MODES = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
FILTERS = {"nearest": 0x10, "linear": 0x20}


def image_argument(address: int, width: int, height: int, order: int, channel_type: int) -> bytes:
    """A 2-D image in plain device memory, row after row with no gaps. `address` is a multiple of 16."""
    return struct.pack("<Q4i", address, width, height, order, channel_type)


def sampler_argument(normalized: bool, address_mode: str, filter: str) -> bytes:
    return struct.pack("<I", normalized | ADDRESS_MODES[address_mode] | FILTERS[filter])


def launch_argument(dimensions: int, offset: Sequence[int] = ()) -> bytes:
    """The extra last argument of every kernel of a program that `takes_launch`."""
    return struct.pack("<4Q", *(*offset, 0, 0, 0)[:3], dimensions)
