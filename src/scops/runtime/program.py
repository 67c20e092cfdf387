"""Built programs, and the kernels in them."""

import functools
import math
from collections.abc import Iterator

from scops.base.errors import InputError
from scops.runtime.arguments import convert
from scops.runtime.array import ShapeLike, as_shape
from scops.runtime.backends.protocol import Entry, Launch, Module, Shape
from scops.runtime.queue import Queue

_DEFAULT_GROUP_SIZE = 256


class Program:
    """The kernels of one source, by name."""

    def __init__(self, queue: Queue, module: Module) -> None:
        self.log = module.log
        self._queue = queue
        self._entries = module.entries
        queue.keep(self, module.resource)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self._entries:
            raise InputError(f"there is no kernel {name!r}: the program has {', '.join(sorted(self)) or 'none'}")
        return Kernel(self, self._entries[name])


class Kernel:
    """Call it to queue a launch, or inside `device.record()` to record one."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self.name = entry.name
        self._program = program  # keeps the code loaded
        self._queue = program._queue
        self._entry = entry

    def __call__(self, *arguments: object, global_size: ShapeLike, local_size: ShapeLike | None = None) -> None:
        """`global_size` counts work-items. Without `local_size`, groups take a size that divides it."""
        entry, queue = self._entry, self._queue
        if len(arguments) != len(entry.parameters):
            names = ", ".join(parameter.name for parameter in entry.parameters)
            raise InputError(f"{self.name}({names}) takes {len(entry.parameters)} arguments, not {len(arguments)}")
        values = [convert(self.name, p, value, queue) for p, value in zip(entry.parameters, arguments, strict=True)]
        local = sum(value for p, value in zip(entry.parameters, values, strict=True) if p.kind == "local")
        if (needed := entry.local_memory + local) > (allowed := queue.backend.limits.local_memory):
            raise InputError(f"{self.name} asks for {needed} bytes of local memory and {queue.label} allows {allowed}")
        items = as_shape(global_size, "global_size")
        if not 1 <= len(items) <= 3 or not all(0 < length < 2**63 for length in items):
            raise InputError(f"{self.name}: global_size must be one to three positive numbers, not {global_size}")
        group = self._default_group(items) if local_size is None else as_shape(local_size, "local_size")
        self._check_group(items, group)
        queue.launch(Launch(entry, items, group, values), (self, arguments))

    def _default_group(self, items: Shape) -> Shape:
        if self._entry.required_group:
            return self._entry.required_group[: len(items)]
        room = min(_DEFAULT_GROUP_SIZE, self._entry.group_size)
        return _dividing_group(items, room, self._queue.backend.limits.group_shape)

    def _check_group(self, items: Shape, group: Shape) -> None:
        entry, label, most = self._entry, self._queue.label, self._queue.backend.limits.group_shape
        if len(group) != len(items) or any(g <= 0 or i % g for i, g in zip(items, group, strict=True)):
            raise InputError(f"{self.name}: local_size {group} does not divide global_size {items}")
        if entry.required_group and (*group, 1, 1)[:3] != entry.required_group:
            raise InputError(f"{self.name} requires local_size {entry.required_group}, not {group}")
        if math.prod(group) > entry.group_size:
            raise InputError(
                f"{self.name} cannot run on {label}: local_size {group} asks for {math.prod(group)} work-items in a "
                f"group, and this kernel allows {entry.group_size}"
            )
        if any(length > limit for length, limit in zip(group, most, strict=False)):
            raise InputError(f"{self.name} cannot run on {label}: local_size {group} exceeds {most} along an axis")


@functools.lru_cache(maxsize=1024)
def _dividing_group(items: Shape, room: int, most: Shape) -> Shape:
    """The group of at most `room` work-items that divides `items` and is longest along the first axes."""
    group = []
    for length, limit in zip(items, most, strict=False):
        group.append(next(size for size in range(min(room, limit, length), 0, -1) if length % size == 0))
        room //= group[-1]
    return tuple(group)
