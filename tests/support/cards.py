"""The limits of some real kinds of card."""

from dataclasses import replace

from scops.runtime.limits import Limits

H100_CUDA = Limits(
    group_size=1024,
    local_memory=227 << 10,
    subgroup_width=32,
    compute_units=132,
    registers=65536,
    fp64_rate=1 / 2,
    cache=50 << 20,
    memory=80 << 30,
    largest_array=80 << 30,
    coherent_groups=True,
    async_copies=True,
    carry_flag=True,
    partial_barriers=True,
)
H100_OPENCL = replace(H100_CUDA, local_memory=48 << 10, largest_array=20 << 30, partial_barriers=False)
GEFORCE = replace(H100_CUDA, local_memory=99 << 10, compute_units=28, fp64_rate=1 / 64, cache=3 << 20, memory=12 << 30)
PASCAL = replace(
    GEFORCE, local_memory=48 << 10, fp64_rate=1 / 32, coherent_groups=False, async_copies=False, partial_barriers=False
)
TURING = replace(PASCAL, local_memory=64 << 10, coherent_groups=True)
SMALL_CARD = Limits(
    group_size=256,
    local_memory=32 << 10,
    subgroup_width=1,
    compute_units=32,
    registers=0,
    fp64_rate=1 / 4,
    cache=2 << 20,
    memory=3 << 30,
    largest_array=2 << 30,
)
MI210 = replace(
    SMALL_CARD,
    registers=65536,
    group_size=1024,
    local_memory=64 << 10,
    subgroup_width=64,
    compute_units=104,
    fp64_rate=1,
)
RX7900 = replace(MI210, subgroup_width=32, compute_units=48, fp64_rate=1 / 32)
