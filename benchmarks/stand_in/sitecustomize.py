"""Makes scops plan as if each NVIDIA card were an RTX 4090, in this process and in all that it starts.

    PYTHONPATH=benchmarks/stand_in SCOPS_CACHE_DIR=$(mktemp -d) scops prp 136279841

A plan then has 99 KB of local memory, no FP64 and no feature of Hopper. The card keeps its own clocks, compute units,
cache and memory, so a figure measured this way is not an RTX 4090's. Use a cache folder of its own, or the plans that
are chosen here will be remembered for the real card.
"""

from dataclasses import replace

from scops.runtime.device import Device

CAPABILITY = 89
LOCAL_MEMORY = 99 << 10

real_limits, real_build = Device.limits.fget, Device.build


def limits(device):
    own = real_limits(device)
    return own if own.is_cpu else replace(own, local_memory=min(own.local_memory, LOCAL_MEMORY), fp64_rate=0)


def build(device, source, registers=None, overlapping=False):
    """Launches that overlap are a feature of Hopper."""
    if device.kind == "gpu":
        source = replace(source, defines={**source.defines, "SCOPS_PTX": CAPABILITY})
    return real_build(device, source, registers)


Device.limits, Device.build = property(limits), build
