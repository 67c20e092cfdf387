"""OpenCL C to CUDA C++. The result does what OpenCL would, or the source is refused with its file and line."""

import importlib.util
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from scops.base.errors import CompileError, missing_extra
from scops.compiler.source import Parameter, Source

_ONE_AT_A_TIME = threading.Lock()  # pcpp's parser has global state, and the work holds the GIL anyway


@dataclass(frozen=True)
class Translation:
    """Kernels are `extern "C"`. A `local` parameter is an `unsigned` byte offset into dynamic shared memory."""

    text: str
    kernels: Mapping[str, tuple[Parameter, ...]]
    group_sizes: Mapping[str, tuple[int, ...]]
    """Of the kernels that have a `reqd_work_group_size`."""
    allows_contraction: bool
    """False if the source turns FP_CONTRACT off anywhere: then `a * b + c` must be rounded twice."""
    warnings: str
    takes_launch: bool = False
    """Whether every kernel has one more parameter than `kernels` lists: `passing.launch_argument`, which comes last.
    It does if the source has `offsets` or calls get_work_dim."""
    prints: bool = False
    """Whether it calls printf. CUDA and HIP write the text to C's stdout when the host synchronises with the stream."""
    may_flush_denormals: bool = False
    may_approximate: bool = False
    """Whether the build options allow a fast division and square root of floats."""
    undefined: Mapping[str, str] = field(default_factory=dict)
    """By C++ name, a refusal for each function that is called and has no body. It applies only if the compiler misses
    that function, because a call in dead code is harmless."""


def missing_translator() -> str | None:
    """Why nothing can be translated here, and the remedy; or None. It imports nothing."""
    if all(importlib.util.find_spec(package) for package in ("clang", "pcpp")):
        return None
    return missing_extra("cuda", "Translating OpenCL C to CUDA")


def translate(source: Source) -> Translation:
    """Raises CompileError."""
    if reason := missing_translator():
        raise CompileError(reason)
    from scops.compiler.translator.program import translate_text

    with _ONE_AT_A_TIME:
        return translate_text(source.flattened(), source.flags, source.offsets)
