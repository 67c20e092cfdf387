"""What a planner may know about a device."""

from dataclasses import dataclass, replace
from typing import Self

_SMALL_LOCAL_MEMORY = 48 * 1024  # a limit up to this is the API's, and most compute units have twice as much or more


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
    declared_group_size: int = 0  # as `group_size`, for a kernel that declares its own; 0 where that gains nothing
    unit_registers: int = 65536  # in a compute unit, whether or not a program can cap its use of them
    item_registers: int = 255  # the most for one work-item
    register_use: float = 1  # what the compiler takes for a kernel, over what NVIDIA's does
    largest_groups: float = 0  # a compute unit's local memory over `local_memory`; 0 if unknown
    carry_flag: bool = False  # `multiply_add_128()` and its kin in scops.h use one

    @property
    def unit_local_memory(self) -> int:
        """What the groups on one compute unit share."""
        return int(self.local_memory * (self.largest_groups or (2 if self.local_memory <= _SMALL_LOCAL_MEMORY else 1)))

    def with_groups_up_to(self, size: int) -> Self:
        declared = min(self.declared_group_size, size)
        return replace(self, group_size=min(self.group_size, size), declared_group_size=declared)
