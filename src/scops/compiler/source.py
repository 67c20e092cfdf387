"""A program's OpenCL C text, its defines and its headers; and how a kernel's parameters are described."""

import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from scops.base.errors import InputError
from scops.compiler.includes import Includer, line_directive
from scops.compiler.options import parse_options

Vendor = Literal["nvidia", "amd"]

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\([\w ,.]*\))?", re.ASCII)  # with any parameters


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. `passing.py` has the bytes that a translated kernel takes for an image or sampler."""

    name: str
    kind: Literal["global", "constant", "local", "scalar", "read_only", "write_only", "read_write", "sampler"]
    """An image has the kind of its access."""
    type: str
    """Of the value or of what it points at, after typedefs: "uint", "double2", "half", "struct" (unions too), "void",
    "image2d_t", "sampler_t"."""
    nbytes: int = field(default=0, compare=False)
    """Of a struct that is passed or pointed at, where the compiler tells; otherwise 0."""
    members: Sequence[tuple[str, int, str]] = field(default=(), compare=False)
    """Of that struct, as far as they are known: each one's name, its offset, and its type or that of its elements."""


@dataclass(frozen=True)
class Source:
    """OpenCL C. `headers` are what it may include, by name, besides "scops.h". A `str` define is pasted as code."""

    text: str
    name: str = "<source>"
    defines: Mapping[str, int | float | str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    include: Sequence[str | Path] = ()
    """Folders to search for included files, in order. For a source that is a file, its own folder comes first."""
    options: str | Sequence[str] = ()
    """OpenCL's build options. `flattened` applies -D and -I, and `flags` has the rest."""
    offsets: bool = False
    """Whether a translation honours global offsets. That costs time, so it is a second program, to be built at the
    first launch that has an offset. OpenCL drivers need no such thing."""
    from_user: bool = False
    """False for scops's own kernels. Their results are tested, so they go without the checks of an array against a
    struct and without the costly workaround for Intel's driver. Their translations divide and take roots exactly."""

    variant: tuple[str, tuple[int, ...]] | None = None
    """The one kernel to translate, and the `passing.code_of` each of its images and samplers. Otherwise every kernel is
    translated for `passing.usual_code`, and suits no other."""

    @property
    def choices(self) -> str:
        """All but the text that decides a translation, for a cache key."""
        return f"{self.flags} {self.offsets} {self.from_user} {self.variant}"

    @property
    def flags(self) -> tuple[str, ...]:
        """The options to hand to an OpenCL driver, which belong in a cache key. Raises InputError."""
        return tuple(parse_options(self.options).flags)

    def flattened(self) -> str:
        """One self-contained text, whose `#line` directives keep every line's file and number.

        It reads the included files anew, and raises CompileError if they are missing or beyond the limits.
        """
        options = parse_options(self.options)
        defines = {**options.defines, **self.defines}
        lines = [f"#define {_checked(name)} {_literal(name, value)}\n" for name, value in defines.items()]
        includer = Includer(self.headers, [Path(folder) for folder in (*self.include, *options.folders)], defines)
        return includer.flatten(self.name, self.text, "".join([line_directive(1, "<defines>"), *lines]))


def original_place(flattened: str, line: int) -> str:
    """`file:line` for a line of a flattened text, for compilers whose messages ignore `#line`."""
    place = f"<source>:{line}"
    for number, text in enumerate(flattened.split("\n")[: line - 1], 1):
        if directive := re.fullmatch(r'#line (\d+) "(.*)"', text):
            place = f"{directive[2]}:{int(directive[1]) + line - number - 1}"
    return place


def _checked(name: str) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"cannot define {name!r}: a name has letters, digits and underscores, and no leading digit")
    return name


def _literal(name: str, value: object) -> str:
    if isinstance(value, str):
        if "\n" in value or "\r" in value or value.rstrip().endswith("\\"):
            raise InputError(f"cannot define {name} as {value!r}: a define is one line. Put longer code in a header")
        return value
    if isinstance(value, numbers.Integral):
        return _integer_literal(name, int(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        digits = abs(number).hex() if math.isfinite(number) else "NAN" if math.isnan(number) else "INFINITY"
        return f"(-{digits})" if math.copysign(1, number) < 0 else digits
    raise InputError(f"cannot define {name} as {value!r}: give an int, a float or a str")


def _integer_literal(name: str, value: int) -> str:
    if not -(2**63) <= value < 2**64:
        raise InputError(f"cannot define {name} as {value}: it does not fit 64 bits")
    if value in (-(2**31), -(2**63)):  # C has no negative literals, and these magnitudes need a wider type
        return f"({value + 1} - 1)"
    return f"({value})" if value < 0 else f"{value}UL" if value >= 2**63 else str(value)


@dataclass(frozen=True)
class Translation:
    """A source as CUDA C++.

    Kernels are `extern "C"`. A `local` parameter is an `unsigned` byte offset into dynamic shared memory.
    """

    text: str
    kernels: Mapping[str, tuple[Parameter, ...]]
    group_sizes: Mapping[str, tuple[int, ...]]
    """The sizes of the kernels that have a `reqd_work_group_size`."""
    allows_contraction: bool
    """False if the source turns FP_CONTRACT off anywhere: then `a * b + c` must be rounded twice."""
    warnings: str
    takes_launch: bool = False
    """Whether every kernel has one more parameter than `kernels` lists: `passing.launch_argument`, which comes last.
    It does if the source has `offsets`, calls get_work_dim, or has global variables that a second build would lack."""
    prints: bool = False
    """Whether it calls printf. CUDA and HIP write the text to C's stdout when the host synchronises with the stream."""
    may_flush_denormals: bool = False
    may_approximate: bool = False
    """Whether division and square roots of floats have OpenCL's default precision, instead of being exact."""
    is_relaxed: bool = False
    """Whether the build options allow the card's own approximations of logarithms, sines and the like."""
    registers: int | None = None
    """The cap that the build options ask for."""
    undefined: Mapping[str, str] = field(default_factory=dict)
    """By C++ name, a refusal for each function that is called and has no body. It applies only if the compiler misses
    that function, because a call in dead code is harmless."""
