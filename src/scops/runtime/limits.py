"""What a planner may know about a device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """The resources of one device through one API. Sizes are in bytes."""

    group_size: int  # most work-items in a group
    local_memory: int  # most local memory for one group
    subgroup_width: int  # consecutive work-items that `sync_subgroup()` joins more cheaply than a barrier; else 1
    compute_units: int
    registers: int  # 32-bit registers in a compute unit; 0 where a program cannot cap its use of them
    fp64_rate: float  # FP64 throughput over FP32's, as far as it is known; 0 without FP64
    cache: int  # the last level
    memory: int
    largest_array: int
    is_cpu: bool = False
    coherent_groups: bool = False  # `arrive()` and `observe()` of scops.h order memory between the groups of a launch
    async_copies: bool = False  # `copy_async()` returns at once
    group_shape: tuple[int, ...] = (1024, 1024, 64)  # most work-items in a group along each axis
    partial_barriers: bool = (
        False  # sub-groups run independently, so `named_barrier()` and the mbarriers of scops.h work
    )
    shares_memory: bool = False  # its memory is the host's, so a transfer crosses no bus
