"""OpenCL C to a code object that the HIP runtime loads, through the cache. HIP C++ takes CUDA's translation."""

import contextlib
import math
import re
from dataclasses import astuple, replace

from scops.base.store import Record
from scops.compiler.cache import cached
from scops.compiler.cuda import CudaBinary, Usage, own_digest
from scops.compiler.hiprtc import Hiprtc
from scops.compiler.passing import kernel_symbol
from scops.compiler.source import Parameter, Source, Translation
from scops.compiler.translate import translate

REGISTERS = 65536  # in a compute unit. Some chips have more.

_FOUR_WAVES = 256  # one for each SIMD of a compute unit
# clang has warned about the source already. C allows what C++ calls narrowing.
_OPTIONS = ("-std=c++17", "-O3", "-fno-strict-aliasing", "-w", "-Wno-c++11-narrowing", "-fno-caret-diagnostics")
# Forced inlining comes before any simplification, and a large kernel then takes a minute. They are inlined anyway.
_PRELUDE = "#undef __forceinline__\n#define __forceinline__ inline\n"
# In PTX the constraint "r" is a work-item's register; for AMD it would be a whole wave's.
_EMPTY_ASM = re.compile(r'(\(\s*""\s*:\s*)"\+r"')
_WHOLE_NUMBER = rb"([\0-\x7f]|\xcc.|\xcd..|\xce....)"  # in MessagePack


def compile_for_hip(source: Source, hiprtc: Hiprtc, target: str, registers: int | None = None) -> CudaBinary:
    """`target` is a chip, with any features: "gfx90a:xnack-". Raises CompileError. Threads may call it at once."""
    group_size = _largest_group(registers)
    choices = f"{group_size} {source.choices}"
    key = ("hip", own_digest(), identity(hiprtc), target, choices, source.flattened())
    record = cached(key, lambda: _build(source, hiprtc, target, group_size))
    fields, image = record.fields, record.blobs["image"]
    usage = _usage(image)
    return CudaBinary(
        image,
        {name: tuple(Parameter(*row) for row in rows) for name, rows in fields["kernels"].items()},
        fields["log"],
        {name: usage[kernel_symbol(name)] for name in fields["kernels"] if kernel_symbol(name) in usage},
        {name: tuple(size) for name, size in fields["group_sizes"].items()},
        key,
        fields["takes_launch"],
        fields["prints"],
    )


def translate_for_hip(source: Source) -> Translation:
    translation = translate(replace(source, defines={**source.defines, "SCOPS_HIP": 1}), "amd")
    return replace(translation, text=_PRELUDE + _EMPTY_ASM.sub(r'\1"+v"', translation.text))


def identity(hiprtc: Hiprtc) -> str:
    with contextlib.suppress(OSError):
        return f"{hiprtc.path.name} {hiprtc.path.stat().st_size}"
    return hiprtc.path.name


def _largest_group(registers: int | None) -> int:
    """hipRTC has no cap on registers. It takes as many as leave room for the largest group, so that is the lever."""
    return min(1024, math.ceil(REGISTERS / (registers or 1) / _FOUR_WAVES) * _FOUR_WAVES)


def _build(source: Source, hiprtc: Hiprtc, target: str, group_size: int) -> Record:
    translation = translate_for_hip(source)
    options = [*_OPTIONS, f"-ffp-contract={'fast' if translation.allows_contraction else 'off'}"]
    options.append(f"--gpu-max-threads-per-block={group_size}")
    options += ["-fno-hip-fp32-correctly-rounded-divide-sqrt"] * translation.may_approximate
    options += ["-freciprocal-math", "-fapprox-func"] * (translation.is_relaxed and translation.may_approximate)
    options += ["-fgpu-flush-denormals-to-zero"] * translation.may_flush_denormals
    image, log = hiprtc.compile(translation.text, target, options)
    fields = {
        "kernels": {name: list(map(astuple, parameters)) for name, parameters in translation.kernels.items()},
        "group_sizes": translation.group_sizes,
        "takes_launch": translation.takes_launch,
        "prints": translation.prints,
        "log": f"{translation.warnings}\n{log}".strip(),
    }
    return Record(fields, {"image": image})


def _usage(image: bytes) -> dict[str, Usage]:
    """Each kernel's usage, from the code object's metadata, which has each of these keys once for each kernel."""

    def column(key: bytes) -> list[int]:
        found = re.findall(rb"\." + key + _WHOLE_NUMBER, image, re.DOTALL)
        return [int.from_bytes(number[1:] or number, "big") for number in found]

    names = re.findall(rb"\xa7\.symbol(?:[\xa0-\xbf]|\xd9.|\xda..)(.+?)\.kd", image, re.DOTALL)
    keys = b"vgpr_count", b"vgpr_spill_count", b"group_segment_fixed_size", b"private_segment_fixed_size"
    rows = zip(names, *map(column, keys), strict=False)
    return {name.decode(): Usage(used, 4 * spilled, local, stack) for name, used, spilled, local, stack in rows}
