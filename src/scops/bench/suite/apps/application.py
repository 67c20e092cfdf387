"""What the applications with a picture have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from scops.bench.suite.builtin import Builtin
from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.runtime.device import Device
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

# Left alone, NVIDIA's OpenCL approximates division and roots and CUDA does not. That would pass for a gap between APIs.
OPTIONS = "-cl-fast-relaxed-math -cl-denorms-are-zero"
_LEAST_MEMORY = 1_500_000_000  # for the large size; far from any that a card has, as its APIs report it differently
_CPU_SLOWNESS = 16  # of a core whose driver does not vectorise, against the weakest compute unit of a card

Floats = NDArray[Any]
Constant = int | float | tuple[float, ...]
Size = TypeVar("Size")


class Frame(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def sample(self, count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The rows and columns of so many pixels: the corners, and others at random, spread evenly over the rows."""
        rows = np.arange(count - 4) * self.height // (count - 4)
        columns = np.random.default_rng(0).integers(self.width, size=count - 4)
        return np.r_[0, 0, -1, -1, rows] % self.height, np.r_[0, -1, 0, -1, columns] % self.width


class Application(Builtin, Generic[Size]):
    """Every step replays the same launches, which fill one array of floats from inputs that never change."""

    group = "applications"
    sizes: tuple[Size, Size, Size]  # for a CPU when quick; for a CPU; for every card, so that cards can be compared

    @abstractmethod
    def prepare(self, device: Device) -> Array:
        """Compiles and allocates for `self.size`, and returns the array for the answer."""

    @abstractmethod
    def launch(self, limits: Limits) -> None:
        """Queues the kernels of a step."""

    @abstractmethod
    def agrees(self, answer: Floats) -> bool:
        """Whether a finite answer is that of the reference."""

    @abstractmethod
    def draw(self, answer: Floats) -> NDArray[np.uint8]: ...

    def setup(self, device: Device) -> None:
        limits = device.limits
        is_small = limits.is_cpu or limits.memory < _LEAST_MEMORY
        self.size = self.sizes[(0 if self.quick else 1) if is_small else 2]
        self.output = self.prepare(device)
        self.output.fill(np.nan)
        with device.record() as self._batch:
            self.launch(limits)
        self._answer: Floats | None = None

    def step(self) -> None:
        self._answer = None
        self._batch.run()

    def check(self) -> bool:
        return bool(np.isfinite(self.answer()).all()) and self.agrees(self.answer())

    def picture(self) -> NDArray[np.uint8]:
        return self.draw(self.answer())

    def answer(self) -> Floats:
        """The answer of the last step."""
        if self._answer is None:
            self._answer = self.take_output()
        return self._answer

    def take_output(self) -> Floats:
        """Fetches the output and wipes it, so that it cannot pass for the work of later steps."""
        taken = self.output.get()
        self.output.fill(np.nan)
        return taken


def source(name: str, **constants: Constant) -> Source:
    """A file of `kernels`. A float becomes a define of single precision, and a tuple a vector of them."""
    defines: Mapping[str, str] = {key: _literal(value) for key, value in constants.items()}
    return Source(kernel_files(__package__)[name], name, defines, options=OPTIONS)


def constants_of(module: ModuleType) -> dict[str, Constant]:
    """A module's public numbers and plain tuples, so that a kernel and its reference describe one scene."""
    public = ((name, value) for name, value in vars(module).items() if name.isupper() and not name.startswith("_"))
    return {name: value for name, value in public if type(value) in (int, float, tuple)}


def bands(count: int, limits: Limits, most_for_a_unit: float) -> Iterator[range]:
    """Cuts so many rows of groups into equal launches.

    `most_for_a_unit` of them keep a compute unit of an H100 busy for up to a millisecond or two, and that of a laptop's
    processor graphics for well under 100.
    """
    most = max(1, int(most_for_a_unit * limits.compute_units / (_CPU_SLOWNESS if limits.is_cpu else 1)))
    launches = -(-count // most)
    return (range(count * n // launches, count * (n + 1) // launches) for n in range(launches))


def share_astray(found: Floats, expected: Floats, relative: float, absolute: float) -> float:
    """The share of the rows in which some component is out of tolerance."""
    return 1 - float(np.isclose(found, expected, relative, absolute).all(axis=-1).mean())


def _literal(value: Constant) -> str:
    if isinstance(value, tuple):
        return f"((float{len(value)})({', '.join(_literal(float(each)) for each in value)}))"
    return str(value) if isinstance(value, int) else f"({float(value)!r}f)"
