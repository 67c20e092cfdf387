"""What the compiler made of a kernel, and how much of a compute unit its launch can fill."""

import functools
import math
from dataclasses import replace

from scops.compiler.cuda import usage_in
from scops.compiler.ptx import count_instructions
from scops.runtime import chips
from scops.runtime.backends.nvidia import WARP
from scops.runtime.program import Kernel
from scops.runtime.tracing.checked_call import CheckedCall
from scops.runtime.tracing.trace import KernelUsage

_BANKS, _REGISTER_STEP = 4, 8  # a sub-group's registers all lie in one bank
_RESERVED_BYTES = 1024  # of local memory for each group, from capability 80 on


def usage_of(call: CheckedCall) -> KernelUsage:
    """NVIDIA's OpenCL tells the registers only in a build's log, which is empty if its own cache had the program."""
    launch, entry = call.launch, call.launch.entry
    given = (
        value for parameter, value in zip(entry.parameters, launch.values, strict=True) if parameter.kind == "local"
    )
    local_bytes = entry.local_memory + sum(given)
    code, backend = call.kernel._code_for(launch.global_offset, launch.values), call.kernel._queue.backend
    known = KernelUsage(
        entry.name, None, None, local_bytes, None, backend.limits.local_memory, _counts(code.ptx, entry.name)
    )
    if not (usage := entry.usage or usage_in(code.log).get(entry.name)):
        return known
    share = occupancy(backend.capability, math.prod(launch.local_size), usage.registers, local_bytes)
    return replace(known, registers=usage.registers, spilled_bytes=usage.spilled_bytes, occupancy=share)


@functools.lru_cache(maxsize=16)  # a step may launch one kernel many times
def _counts(ptx: bytes, kernel: str) -> dict[str, int] | None:
    return count_instructions(ptx.decode(errors="replace"), kernel) or None


def spilled_bytes(kernel: Kernel) -> int:
    """For each work-item. Where only the driver tells, that includes private arrays which are not in registers."""
    usage = kernel._entry.usage or usage_in(kernel._code.log).get(kernel.name)
    return usage.spilled_bytes if usage else kernel._entry.private_memory


def occupancy(capability: int, group_size: int, registers: int, local_bytes: int) -> float | None:
    """The theoretical occupancy on an NVIDIA card, through either API, or None on any other card."""
    chip = chips.NVIDIA.get(capability)
    if not (chip and chip.occupancy and registers):
        return None
    most_warps, most_groups = chip.occupancy
    warps = math.ceil(group_size / WARP)
    fitting_warps = _BANKS * (
        chip.registers // (_BANKS * WARP * _REGISTER_STEP * math.ceil(registers / _REGISTER_STEP))
    )
    if capability >= 80:
        local_bytes += _RESERVED_BYTES
    groups = min(most_groups, min(most_warps, fitting_warps) // warps, chip.local_memory // max(local_bytes, 1))
    return groups * warps / most_warps
