"""Checks the sizes of a launch."""

import functools
import math

from scops.base.errors import GroupTooLarge, InputError
from scops.runtime.backends.protocol import KernelEntry, Shape
from scops.runtime.memory.layout import ShapeLike, as_shape
from scops.runtime.queue import Queue

_DEFAULT_GROUP_SIZE = 256
_OFFSET_LIMIT = 2**31  # NVIDIA's OpenCL silently keeps only 32 bits of an offset


def as_items(entry: KernelEntry, global_size: ShapeLike) -> Shape:
    items = as_shape(global_size, "global_size")
    if not 1 <= len(items) <= 3 or not all(0 < length < 2**63 for length in items):
        raise InputError(f"{entry.name}: global_size must be one to three positive numbers, not {global_size}")
    return items


def as_offset(entry: KernelEntry, items: Shape, global_offset: ShapeLike | None) -> Shape | None:
    if global_offset is None:
        return None
    offset = as_shape(global_offset, "global_offset")
    if len(offset) != len(items) or not all(0 <= start < _OFFSET_LIMIT for start in offset):
        raise InputError(
            f"{entry.name}: global_offset must have a number from 0 to 2^31 - 1 for each axis of {items}, "
            f"not {global_offset}"
        )
    return offset if any(offset) else None


def as_group(queue: Queue, entry: KernelEntry, items: Shape, local_size: ShapeLike | None) -> Shape:
    name, label, most = entry.name, queue.label, queue.backend.limits.group_shape
    if local_size is not None:
        group = as_shape(local_size, "local_size")
    elif entry.required_group:
        group = entry.required_group[: len(items)]
    else:
        group = _dividing_group(items, min(_DEFAULT_GROUP_SIZE, entry.group_size), most)
    if len(group) != len(items) or any(g <= 0 or i % g for i, g in zip(items, group, strict=True)):
        raise InputError(f"{name}: local_size {group} does not divide global_size {items}")
    if entry.required_group and (*group, 1, 1)[:3] != entry.required_group:
        raise InputError(f"{name} requires local_size {entry.required_group}, not {group}")
    if math.prod(group) > entry.group_size:
        raise GroupTooLarge(
            f"{name} cannot run on {label}: local_size {group} asks for {math.prod(group)} work-items in a "
            f"group, and this kernel allows {entry.group_size}",
            entry.group_size,
        )
    if any(length > limit for length, limit in zip(group, most, strict=False)):
        raise InputError(f"{name} cannot run on {label}: local_size {group} exceeds {most} along an axis")
    return group


@functools.lru_cache(maxsize=1024)
def _dividing_group(items: Shape, room: int, most: Shape) -> Shape:
    """The group of at most `room` work-items that divides `items` and is longest along the first axes."""
    group = []
    for length, limit in zip(items, most, strict=False):
        group.append(next(size for size in range(min(room, limit, length), 0, -1) if length % size == 0))
        room //= group[-1]
    return tuple(group)
