"""OpenCL C to a binary that the CUDA driver loads, through the cache."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from pathlib import Path

from scops.base.errors import CompileError
from scops.base.store import Record
from scops.compiler.cache import cached
from scops.compiler.nvrtc import Nvrtc
from scops.compiler.rtc import NoCompiler
from scops.compiler.source import Parameter, Source, Translation
from scops.compiler.translate import missing_translator, translate

__all__ = ["CudaBinary", "Usage", "compile_for_cuda", "missing_translator"]

_OPTIONS = (
    "--std=c++17",
    "--device-as-default-execution-space",  # for the lambdas that apply a built-in to each lane
    "--disable-warnings",  # clang has warned about the source; these would be about its translation
)
_UNDEFINED = re.compile(r"Unresolved extern function '(\w+)'|\"program::(\w+)\" was referenced but not defined")


@dataclass(frozen=True)
class Usage:
    """What one kernel takes. `local_memory` is in OpenCL's sense: the bytes that a group declares."""

    registers: int
    spilled_bytes: int
    local_memory: int
    stack_bytes: int = 0
    """For each work-item: spills, and private arrays that did not fit in registers."""


@dataclass(frozen=True)
class CudaBinary:
    image: bytes
    """A cubin; or PTX ending in a zero byte, and then `usage` is empty."""
    kernels: Mapping[str, tuple[Parameter, ...]]
    log: str
    usage: Mapping[str, Usage]
    group_sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Of the kernels that have a `reqd_work_group_size`. CUDA does not enforce it."""
    key: tuple[str, ...] = ()
    """For `cache.forget`, should the driver reject the image."""
    takes_launch: bool = False
    prints: bool = False
    """These two are as in `Translation`."""
    ptx: bytes = b""


def compile_for_cuda(source: Source, nvrtc: Nvrtc, capability: int, registers: int | None = None) -> CudaBinary:
    """`registers` caps those of each work-item. Raises CompileError. Threads may call it at once."""
    target = nvrtc.target(capability)
    if target is None:
        raise NoCompiler(f"{nvrtc} cannot compile for compute capability {capability // 10}.{capability % 10}")
    choices = f"{registers} {source.choices}"
    key = ("cuda", own_digest(), _identity(nvrtc), target, choices, source.flattened())
    record = cached(key, lambda: _build(source, nvrtc, target, registers))
    fields = record.fields
    return CudaBinary(
        record.blobs["image"],
        {name: tuple(Parameter(*row) for row in rows) for name, rows in fields["kernels"].items()},
        fields["log"],
        {name: Usage(*row) for name, row in fields["usage"].items()},
        {name: tuple(size) for name, size in fields["group_sizes"].items()},
        key,
        fields["takes_launch"],
        fields["prints"],
        record.blobs["ptx"],
    )


def options_for(translation: Translation) -> list[str]:
    """NVRTC's options that decide what the code computes."""
    precise, flush = not translation.may_approximate, translation.may_flush_denormals or translation.is_relaxed
    choices = {"fmad": translation.allows_contraction, "prec-div": precise, "prec-sqrt": precise, "ftz": flush}
    fast = ["--use_fast_math"] * (translation.is_relaxed and not precise)  # the only way to the fastest division
    return [*_OPTIONS, *fast, *(f"--{name}={str(is_on).lower()}" for name, is_on in choices.items())]


def _build(source: Source, nvrtc: Nvrtc, target: str, registers: int | None) -> Record:
    translation = translate(source, "nvidia")
    options = [*options_for(translation), "--ptxas-options=-v"]
    if registers := registers or translation.registers:
        options += [f"--maxrregcount={registers}", "-DSCOPS_REGISTER_CAP"]
    if nvrtc.version >= (12, 9):
        options.append("--no-cache")  # a hit in NVRTC's own cache would report no usage
    try:
        image, ptx, log = nvrtc.compile(translation.text, target, options)
    except CompileError as error:
        if refusal := translation.undefined.get(_missing_function(str(error))):
            raise CompileError(refusal) from None
        raise
    fields = {
        "kernels": {name: list(map(astuple, parameters)) for name, parameters in translation.kernels.items()},
        "group_sizes": translation.group_sizes,
        "takes_launch": translation.takes_launch,
        "prints": translation.prints,
        "usage": {name: astuple(usage) for name, usage in usage_in(log).items()},
        "log": f"{translation.warnings}\n{log}".strip(),
    }
    return Record(fields, {"image": image, "ptx": ptx})


def _missing_function(log: str) -> str:
    """The C++ name of the function whose body NVRTC or ptxas did not find, or "" after any other failure."""
    symbol = match[1] or match[2] if (match := _UNDEFINED.search(log)) else ""
    mangled = re.fullmatch(r"_ZN7program(\d+)(\w+)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else symbol


def usage_in(log: str) -> dict[str, Usage]:
    def number(report: str, unit: str) -> int:
        match = re.search(rf"(\d+) {unit}", report)
        return int(match[1]) if match else 0

    units = ("registers", "bytes spill stores", "bytes smem", "bytes stack frame")
    reports = (part.split("'", 1) for part in log.split("Compiling entry function '")[1:])
    return {name.removeprefix("__ocl_"): Usage(*(number(report, unit) for unit in units)) for name, report in reports}


def _identity(nvrtc: Nvrtc) -> str:
    """NVRTC does not tell its patch level, so the library's size stands for it."""
    with contextlib.suppress(OSError):
        return f"{nvrtc} {nvrtc.path.stat().st_size}"
    return str(nvrtc)


@functools.cache
def own_digest(*others: Path) -> str:
    """Covers the translator, its headers and `others`, which can change while the version number does not."""
    digest = hashlib.sha256()
    for path in (*sorted(Path(__file__).parent.rglob("*")), *others):
        if path.suffix in (".py", ".h"):
            digest.update(path.read_bytes())
    return digest.hexdigest()
