"""How to call a translated kernel: its symbol, and the bytes for an image, a sampler and a launch's offsets.

Each of those is one by-value argument. include/images.h and include/builtins.h declare the matching structs.
"""

import re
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
WITH_TEXTURE, TILED = 0x8000, 0x4000  # bits of a format's code. A tiled image has a surface for its address.
IMAGE_ACCESSES = ("read_only", "write_only", "read_write")
CODED_KINDS = (*IMAGE_ACCESSES, "sampler")
# The bits of a sampler in a kernel, such as CLK_ADDRESS_CLAMP.
ADDRESS_MODES = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
FILTERS = {"nearest": 0x10, "linear": 0x20}

CPP_KEYWORDS = frozenset(
    """alignas alignof and and_eq asm bitand bitor catch char16_t char32_t char8_t class co_await co_return co_yield
    compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export friend mutable
    namespace new noexcept not not_eq nullptr ocl operator or or_eq protected public reinterpret_cast requires
    static_assert static_cast template this thread_local throw try typeid typename typeof using virtual wchar_t xor
    xor_eq""".split()  # noqa: SIM905
)
# The functions that CUDA and HIP declare with C's linkage, which kernels have too.
_C_FUNCTIONS = re.compile(
    r"""(a?(sin|cos|tan)h?|atan2|(sin|cos|sincos)(pi)?|exp(2|10|m1)?|log(2|10|1p|b)?|pow|r?(sqrt|cbrt|hypot)|ceil|floor
       |trunc|l?l?(round|rint)|nearbyint|f(abs|dim|divide|ma|max|min|mod)|frexp|ldexp|modf|ilogb|scalbl?n|remainder
       |remquo|copysign|nan|nextafter|erf(c|cx|inv|cinv)?|[lt]gamma|[jy][01n]|r?norm([34]d)?|normcdf(inv)?)f?
       |(u|ll|ull)?(min|max)|l?l?abs|mem(cpy|set)|malloc|free|clock(64)?|abort""",
    re.VERBOSE,
)


def kernel_symbol(name: str) -> str:
    """What a kernel is called in the binary: its own name, unless C++ or the vendor's library has taken that."""
    return f"__ocl_{name}" if name in CPP_KEYWORDS or _C_FUNCTIONS.fullmatch(name) else name


def image_format(order: str, channel_type: str) -> int:
    return CHANNEL_ORDERS[order] << 16 | CHANNEL_TYPES[channel_type]


def image_argument(address: int, size: Sequence[int], format: int, texture: int | None = None) -> bytes:
    """An image in plain device memory. `size` starts with the width, and `address` is a multiple of 16.

    `texture` is a CUDA texture object of the same memory, with linear filtering and clamped edges.
    """
    return struct.pack(
        "<2Q4i", address, texture or 0, *(*size, 1, 1)[:3], format | WITH_TEXTURE * (texture is not None)
    )


def code_of(argument: bytes) -> int:
    """The format in an image's argument, or the bits of a sampler's. A kernel is built for these."""
    return int.from_bytes(argument[-4:], "little")


def usual_code(kind: str, type: str = "", tiles: bool = False) -> int:
    """The code for which a parameter of this kind is built until a launch has another. CUDA `tiles`."""
    if kind == "sampler":
        return code_of(sampler_argument(False, "clamp_to_edge", "nearest"))
    return image_format("RGBA", "FLOAT") | (WITH_TEXTURE | TILED) * (tiles and type == "image2d_t")


def sampler_argument(normalized: bool, address_mode: str, filter: str) -> bytes:
    return struct.pack("<I", normalized | ADDRESS_MODES[address_mode] | FILTERS[filter])


def launch_argument(dimensions: int, offset: Sequence[int] = ()) -> bytes:
    """The extra last argument of every kernel of a program that `takes_launch`."""
    return struct.pack("<4Q", *(*offset, 0, 0, 0)[:3], dimensions)
