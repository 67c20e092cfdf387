"""`scops.tune`: the autotuner, for a user's kernel and the values of its macros."""

import hashlib
import itertools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scops.base.errors import CheckFailed, CompileError, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.compiler.source import Source
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest, Which
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array
from scops.runtime.memory.exchange import is_foreign
from scops.runtime.memory.image import Image
from scops.runtime.memory.layout import as_host_array, as_shape
from scops.runtime.program import Kernel
from scops.runtime.sources import Folder, read_source
from scops.runtime.tuning.autotune import Autotuner
from scops.runtime.tuning.ranking import StepTimer, TimingBudget

Values = Mapping[str, Any]
_MOST_VARIANTS = 10_000
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class _Configuration:
    """One value for each macro, with all that the user's functions make of them."""

    name: str
    values: Values = field(compare=False)
    sizes: Mapping[str, Any] = field(compare=False)
    arguments: Mapping[int, object] = field(compare=False)  # those that depend on the values, by position

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Tuned:
    """The fastest variant that gave the expected answer. Call it with the kernel's arguments to launch it."""

    device: Device
    values: Values
    kernel: Kernel
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    log: str = field(repr=False)  # which variants failed, and why

    def __call__(self, *arguments: object) -> None:
        self.kernel(*arguments, global_size=self.global_size, local_size=self.local_size)


@dataclass(eq=False)
class _KernelJob:
    """A `Tunable`. Unlike the others it holds the job's data, because only that has a known answer."""

    source: Source
    kernel: str
    variants: list[_Configuration]
    arguments: list[object]
    expected: Mapping[str, Any]
    tolerances: tuple[float, float]
    budget: TimingBudget
    abort_if_wrong: bool = False

    @property
    def source_digest(self) -> str:
        return hashlib.sha256(f"{self.source.flags} {self.source.flattened()}".encode()).hexdigest()

    def key(self, plans: Sequence[_Configuration]) -> str:
        inputs = [(each.dtype, each.shape) if isinstance(each, np.ndarray) else each for each in self.arguments]
        variants = [(each.name, each.sizes, each.arguments) for each in self.variants]
        return f"{self.kernel} {hashlib.sha256(repr([self.source_digest, inputs, variants]).encode()).hexdigest()}"

    def plans(self, limits: Limits) -> list[_Configuration]:
        if fitting := [
            each for each in self.variants if math.prod(each.sizes["local_size"] or ()) <= limits.group_size
        ]:
            return fitting
        raise InputError(f"allows {limits.group_size} work-items in a group, and every local_size has more")

    def named(self, name: str, limits: Limits) -> _Configuration:
        if variant := next((each for each in self.variants if each.name == name), None):
            return variant
        raise InputError(f"has no variant {name}")

    def device_bytes(self, plan: _Configuration) -> int:
        return sum(each.nbytes for each in self.arguments if isinstance(each, np.ndarray))

    def worth_timing(self, device: Device) -> bool:
        return True

    def timer(self, device: Device, plan: _Configuration) -> StepTimer:
        kernel, arguments = self.checked(device, plan)
        return lambda seconds: kernel.time(*arguments, **plan.sizes, seconds=seconds).device

    def prepared(self, device: Device, plan: _Configuration) -> tuple[Kernel, dict[str, Any]]:
        """A variant's kernel, and copies of its arguments by name."""
        kernel = device.build(replace(self.source, defines={**self.source.defines, **plan.values}))[self.kernel]
        parameters, arguments = kernel._entry.parameters, {}
        if len(parameters) != len(self.arguments):
            raise InputError(f"{kernel!r} takes {len(parameters)} arguments, not {len(self.arguments)}")
        for position, parameter in enumerate(parameters):
            given: Any = plan.arguments.get(position, self.arguments[position])
            if isinstance(given, np.ndarray) and parameter.kind != "scalar":
                is_image = parameter.type.startswith("image")
                given = device.image(given, kind=parameter.type[5:-2]) if is_image else device.array(given)
            arguments[parameter.name] = given
        for name, wanted in self.expected.items():
            if not isinstance(arguments.get(name), Array | Image) or arguments[name].shape != wanted.shape:
                raise InputError(f"{self.kernel} has no array {name!r} of the expected shape {wanted.shape}")
        return kernel, arguments

    def checked(self, device: Device, plan: _Configuration) -> tuple[Kernel, list[Any]]:
        """Runs a variant once, and gives its kernel and arguments. Raises CheckFailed."""
        kernel, arguments = self.prepared(device, plan)
        kernel(*arguments.values(), **plan.sizes)
        for name, wanted in self.expected.items():
            found = arguments[name].get()
            is_real = found.dtype.kind in "fc"
            agree = np.isclose(found, wanted, *self.tolerances, equal_nan=True) if is_real else found == wanted
            if not agree.all():
                first = tuple(map(int, np.argwhere(~agree)[0]))
                count = f"{np.count_nonzero(~agree)} of {agree.size} values differ"
                raise CheckFailed(f"{name}{list(first)} is {found[first]}, not {wanted[first]} ({count})")
        return kernel, list(arguments.values())


class _Log(Reporter):
    def __init__(self) -> None:
        self.lines: list[str] = []

    def notice(self, line: str) -> None:
        self.lines.append(line)


def tune(
    source: str | os.PathLike[str],
    kernel: str,
    arguments: Sequence[object],
    *,
    choices: Mapping[str, Iterable[int | float | str]],
    expected: Mapping[str, ArrayLike],
    global_size: object,
    local_size: object = None,
    where: Callable[[Values], object] = lambda values: True,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    seconds: float = 120,
    device: Device | Which = None,
    api: str | None = None,
    defines: Mapping[str, int | float | str] | None = None,
    include: Folder | Sequence[Folder] = (),
    options: str | Sequence[str] = (),
) -> Tuned:
    """Finds the fastest values of a kernel's macros, and the fastest API, that give the `expected` arrays.

    A size or an argument may be a function of the values. The winner is remembered, and checked again at each call.
    """
    if not isinstance(expected, Mapping) or not expected:
        raise InputError("expected takes a dict from a parameter's name to the array that the kernel must leave in it")
    if not isinstance(arguments, list | tuple):
        raise InputError(f"arguments takes a list, not {type(arguments).__name__}")
    for name, number in {"seconds": seconds, "rtol": rtol, "atol": atol}.items():
        if not isinstance(number, numbers.Real) or not 0 <= float(number) < math.inf:
            raise InputError(f"{name} must be a finite number, 0 or more, not {number!r}")
    variants = [
        _Configuration(
            ", ".join(f"{name}={value}" for name, value in values.items()) or kernel,
            values,
            {
                "global_size": _size(global_size, values, "global_size"),
                "local_size": _size(local_size, values, "local_size"),
            },
            {position: each(values) for position, each in enumerate(arguments) if callable(each)},
        )
        for values in _combinations(choices)
        if where(values)
    ]
    if not variants:
        raise InputError("no combination of the choices passes `where`")
    if any(isinstance(each, Image) or (is_foreign(each) and not isinstance(each, Array)) for each in arguments):
        raise InputError(
            "tune() sends its arguments to other processes: give images and foreign arrays as NumPy arrays"
        )
    job = _KernelJob(
        replace(read_source(source, defines, include, options), from_user=True),
        kernel,
        variants,
        [None if callable(each) else each.get() if isinstance(each, Array) else each for each in arguments],
        {name: as_host_array(array) for name, array in expected.items()},
        (rtol, atol),
        TimingBudget(seconds, _SAMPLE_SECONDS),
    )
    log, request = _Log(), DeviceRequest(device, api)
    refusal = None
    try:  # a mistake in the call should not wait for every variant to fail
        job.prepared(next(request.cards())[0], variants[0])
    except CompileError as error:
        refusal = error
    try:
        winner, (built, _) = Autotuner[_Configuration](log, Stop()).choose(job, request, job.checked)
    except CheckFailed as error:
        raise refusal or error from None  # the autotuner keeps only the first line of a compiler's message
    return Tuned(winner.device, winner.plan.values, built, **winner.plan.sizes, log="\n".join(log.lines))


def _combinations(choices: object) -> list[Values]:
    if not isinstance(choices, Mapping) or any(isinstance(v, str) or not np.iterable(v) for v in choices.values()):
        raise InputError(f"choices takes a dict from a macro's name to a list of its values, not {choices!r}")
    lists = [list(itertools.islice(values, _MOST_VARIANTS + 1)) for values in choices.values()]
    if not 0 < math.prod(map(len, lists)) <= _MOST_VARIANTS:
        raise InputError(f"the choices must make from 1 to {_MOST_VARIANTS:,} combinations")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*lists)]


def _size(size: object, values: Values, name: str) -> tuple[int, ...] | None:
    size = size(values) if callable(size) else size
    return None if size is None and name == "local_size" else as_shape(size, name)
