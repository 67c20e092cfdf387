"""Built programs, and the kernels in them."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from scops.base.errors import InputError
from scops.compiler import cache
from scops.compiler.passing import CODED_KINDS, code_of, usual_code
from scops.compiler.source import Parameter, Source
from scops.runtime.backends.protocol import KernelEntry, Launch
from scops.runtime.backends.translated import Addressed
from scops.runtime.launch import grid
from scops.runtime.launch.arguments import adopt, convert, declaration
from scops.runtime.launch.fast_launch import MISSES, FastLaunch, fast_launch, kind_of
from scops.runtime.memory.array import Array
from scops.runtime.memory.interop import in_step
from scops.runtime.memory.layout import ShapeLike
from scops.runtime.queue import HeldLaunch, Queue
from scops.runtime.tuning.timing import Timing, measure

_MOST_FAST_LAUNCHES = 256


class BuildRecipe(NamedTuple):
    """The arguments of `Device.build` that made a program."""

    source: Source
    registers: int | None
    overlapping: bool


class _Code:
    """A built source. It stays loaded while a program or a kernel refers to it."""

    def __init__(self, queue: Queue, source: Source, registers: int | None, overlapping: bool) -> None:
        start, builds = time.perf_counter(), cache.builds()
        module = queue.memory.insist(lambda: queue.backend.build(source, registers))
        self.seconds, self.cached = time.perf_counter() - start, cache.builds() == builds
        self.entries = {name: replace(entry, overlaps=overlapping) for name, entry in module.entries.items()}
        if not source.from_user:
            self.entries = {name: _with_opaque_pointers(entry) for name, entry in self.entries.items()}
        self.queue, self.log, self.ptx = queue, module.log, module.ptx
        self.recipe = BuildRecipe(source, registers, overlapping)
        self._variants: dict[object, _Code] = {}
        queue.prints |= module.prints
        queue.keep(self, module.resource)

    def variant(self, offsets: bool, kernel: tuple[str, tuple[int, ...]] | None) -> "_Code":
        """Another translation of the source, built at first use. The arguments are those fields of `Source`."""
        if (offsets, kernel) not in self._variants:
            source, registers, overlapping = self.recipe
            code = _Code(self.queue, replace(source, offsets=offsets, variant=kernel), registers, overlapping)
            self._variants.setdefault((offsets, kernel), code)
        return self._variants[offsets, kernel]


def _with_opaque_pointers(entry: KernelEntry) -> KernelEntry:
    """scops's own kernels take any array for a struct, such as scratch memory."""
    parameters = (p if p.kind == "scalar" else replace(p, nbytes=0, members=()) for p in entry.parameters)
    return replace(entry, parameters=tuple(parameters))


class Program:
    """The kernels of one source, by name."""

    def __init__(self, queue: Queue, source: Source, registers: int | None, overlapping: bool) -> None:
        code = _Code(queue, source, registers, overlapping)
        self.log, self._name, self._label = code.log, source.name, queue.label
        self._kernels = {name: Kernel(code, entry) for name, entry in code.entries.items()}

    def __repr__(self) -> str:
        return f"<program {self._name} with the kernels {', '.join(self) or '(none)'} on {self._label}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self._kernels:
            raise InputError(f"there is no kernel {name!r}: the program has {', '.join(sorted(self)) or 'none'}")
        return self._kernels[name]


class Kernel:
    """A built kernel. Call it to queue a launch, or inside `device.record()` to record one."""

    def __init__(self, code: _Code, entry: KernelEntry) -> None:
        self.name = entry.name
        self._code, self._queue, self._thread, self._entry = code, code.queue, code.queue.thread, entry
        self._fast_launches: dict[object, FastLaunch] = {}  # by the thread, and the sizes as they were given
        self._kinds: list[set[object]] = [set() for _ in entry.parameters]

    def __repr__(self) -> str:
        parameters = ", ".join(f"{declaration(p)} {p.name}".replace("* ", "*") for p in self._entry.parameters)
        return f"<kernel {self.name}({parameters}) on {self._queue.label}>"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._entry.parameters

    def __call__(
        self,
        *arguments: object,
        global_size: ShapeLike,
        local_size: ShapeLike | None = None,
        global_offset: ShapeLike | None = None,
    ) -> None:
        """`global_size` counts work-items. Without `local_size`, groups take a size that divides it."""
        try:
            if self._fast_launches[self._thread.token, global_size, local_size, global_offset](*arguments):
                return
        except MISSES:
            pass
        queue = self._queue
        if (recording := queue.thread.recording) is not None:
            recording.append(self._check(arguments, global_size, local_size, global_offset))
            return
        if observer := queue.thread.observer:
            observer.launch(functools.partial(self._check, arguments, global_size, local_size, global_offset))
            return
        launch, owners = self._check(arguments, global_size, local_size, global_offset)
        arguments = owners[1:]
        enqueue = queue.backend.prepare(launch)
        with in_step(queue, arguments):
            enqueue(*launch.values)
        for accepted, parameter, argument in zip(self._kinds, self._entry.parameters, arguments, strict=True):
            if isinstance(argument, Array) and argument._kind:
                if len(accepted) >= _MOST_FAST_LAUNCHES:
                    accepted.clear()
                accepted.add(kind_of(argument, parameter))
        if len(self._fast_launches) >= _MOST_FAST_LAUNCHES:
            self._fast_launches.clear()
        with contextlib.suppress(TypeError):  # sizes in a list
            key = self._thread.token, global_size, local_size, global_offset
            self._fast_launches[key] = fast_launch(queue, launch, arguments, enqueue, self._kinds)

    def time(
        self,
        *arguments: object,
        global_size: ShapeLike,
        local_size: ShapeLike | None = None,
        global_offset: ShapeLike | None = None,
        seconds: float = 0.2,
    ) -> Timing:
        """Launches the kernel many times, for about `seconds`, and says where the time of a launch goes."""
        self._queue.refuse_while_recording("time()")
        launch, _ = self._check(arguments, global_size, local_size, global_offset)
        code = self._code_for(launch.global_offset, launch.values)

        def call() -> None:
            self(*arguments, global_size=global_size, local_size=local_size, global_offset=global_offset)

        return measure(self._queue, call, seconds, code.seconds, code.cached)

    def _code_for(self, offset: ShapeLike | None, values: Sequence[Any]) -> _Code:
        """A translation is built anew for global offsets, and for each choice of image formats and samplers."""
        if self._queue.backend.images:
            return self._code
        tiles = isinstance(backend := self._queue.backend, Addressed) and backend.tiles_images
        pairs = [(p, value) for p, value in zip(self._entry.parameters, values, strict=False) if p.kind in CODED_KINDS]
        codes = tuple(code_of(value) for _, value in pairs)
        is_usual, offsets = codes == tuple(usual_code(p.kind, p.type, tiles) for p, _ in pairs), bool(offset)
        if is_usual and (not offsets or self._entry.takes_launch):
            return self._code
        return self._code.variant(offsets, None if is_usual else (self.name, codes))

    def _check(
        self,
        arguments: tuple[object, ...],
        global_size: ShapeLike,
        local_size: ShapeLike | None,
        global_offset: ShapeLike | None,
    ) -> HeldLaunch:
        """Validates a call, and borrows the arrays of other libraries among its arguments."""
        queue, parameters = self._queue, self._entry.parameters
        if len(arguments) != len(parameters):
            names = ", ".join(parameter.name for parameter in parameters)
            raise InputError(f"{self.name}({names}) takes {len(parameters)} arguments, not {len(arguments)}")
        arguments = tuple([adopt(self.name, p, given, queue) for p, given in zip(parameters, arguments, strict=True)])
        values = [convert(self.name, p, given, queue) for p, given in zip(parameters, arguments, strict=True)]
        items = grid.as_items(self._entry, global_size)
        offset = grid.as_offset(self._entry, items, global_offset)
        entry = self._code_for(offset, values).entries[self.name]
        local = sum(value for p, value in zip(parameters, values, strict=True) if p.kind == "local")
        if (needed := entry.local_memory + local) > (allowed := queue.backend.limits.local_memory):
            raise InputError(f"{self.name} asks for {needed} bytes of local memory and {queue.label} allows {allowed}")
        group = grid.as_group(queue, entry, items, local_size)
        return Launch(entry, items, group, values, offset), (self, *arguments)
