"""What the engine and the catalogue need of any arithmetic and of its plans."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.mersenne.engine.two_pass.occupancy import TeamNeeds
from scops.runtime.limits import Limits


@dataclass(frozen=True)
class SquaringPass:
    """The kernels of the row pass or of the column pass, and how to launch them."""

    sources: tuple[Source, ...]
    tables: tuple[NDArray[Any], ...]  # in the order of the kernels' parameters
    local_memory: int  # for the `memory` parameter
    team_size: int
    teams: int  # in a group
    registers: int | None  # the most that a work-item may use


class TwoPassPlan(ABC):
    """The shape of one transform. The words, taken in twos, form a `rows` x `columns` complex matrix."""

    arithmetic: "Arithmetic[Any]"
    rows: int
    columns: int  # a power of two
    carry_radix: int  # of the column FFT's first stage, where the carries are done
    row_points: int  # of a work-item in the row FFT
    tile_columns: int  # columns that a team transforms at once
    run: int  # tiles that a team takes one after another
    skew: int = 0  # the first half of the teams take so many tiles more, and the others as many fewer
    hand_over: bool  # the column kernel does the carry fix-up itself: see boundaries.cl

    @property
    def words(self) -> int:
        return 2 * self.rows * self.columns

    @property
    def runs(self) -> int:
        """The teams of the column pass."""
        return self.columns // (self.tile_columns * self.run)

    @property
    @abstractmethod
    def row_teams(self) -> int:
        """The teams of the row pass."""

    @property
    @abstractmethod
    def teams(self) -> tuple[TeamNeeds, TeamNeeds]:
        """What a team of the row pass needs, and one of the column pass."""

    @property
    @abstractmethod
    def pairs(self) -> int:
        """Each row pairs with its conjugate, and a few with themselves."""

    @property
    @abstractmethod
    def stored_points(self) -> int:
        """The points of a residue in memory, with padding."""

    @property
    @abstractmethod
    def local_memory(self) -> int:
        """The most that a group of either pass takes."""

    @property
    @abstractmethod
    def column_shape(self) -> Sequence[int]:
        """The numbers that stand for the column FFT in the plan's name."""

    def __str__(self) -> str:
        """The name gives the length and the shape. The planner derives the rest from a device's limits."""
        points = "-".join(map(str, (*self.column_shape, self.row_points)))
        size = f"{length_name(self.words)}:{self.rows}x{self.columns}"
        return f"{self.arithmetic.name}:{size}:{points}:{self.tile_columns}"


_Plan = TypeVar("_Plan", bound=TwoPassPlan)


@dataclass(frozen=True)
class Arithmetic(ABC, Generic[_Plan]):
    """A kind of number in which the two passes can square. It describes itself, so no other code names one."""

    name: ClassVar[str]  # the first field of its plans' names
    kernels: ClassVar[Mapping[str, str]]  # the kernel file that each `#include "chosen_*.h"` stands for
    lengths: ClassVar[Sequence[int]]  # in words, ascending
    needs_fp64: ClassVar[bool] = False
    point_bytes: ClassVar[int]  # of a point in a residue
    spectrum_point: ClassVar[np.dtype[Any]]  # a point in a whole transform that is kept for products
    digit_bytes: ClassVar[int]

    @abstractmethod
    def largest_exponent(self, words: int) -> int:
        """The most that a length carries safely: docs/internals/transform.md has the measurements."""

    @abstractmethod
    def cost(self, words: int, limits: Limits) -> float:
        """Picoseconds for a squaring on an H100, were it otherwise like this device. It only ranks lengths."""

    @abstractmethod
    def plans(self, words: int, limits: Limits) -> Iterator[_Plan]:
        """Every shape of this length that the device can run, the most promising first."""

    @abstractmethod
    def row_pass(self, plan: _Plan, exponent: int, limits: Limits, factoring: bool = False) -> SquaringPass:
        """With `factoring`, here and below, the last source has the kernels that only P-1 needs."""

    @abstractmethod
    def column_pass(self, plan: _Plan, exponent: int, limits: Limits, factoring: bool = False) -> SquaringPass: ...

    def carry_bytes(self, words: int, exponent: int) -> int:
        return 8

    def round_off_limits(self, words: int) -> list[int]:
        """The exponents at which a length's round-off peaks."""
        return [self.largest_exponent(words)]

    def lengths_for(self, exponent: int) -> list[int]:
        return [words for words in self.lengths if smallest_exponent(words) <= exponent <= self.largest_exponent(words)]

    def sources(self, names: Sequence[str], headers: Mapping[str, str]) -> tuple[Source, ...]:
        """One program for each of the named kernel files, with the generated `headers`."""
        chosen = {f"chosen_{part}.h": f'#include "{file}"' for part, file in self.kernels.items()}
        files = {**kernel_files("scops.mersenne.engine.two_pass"), **headers, **chosen}
        return tuple(Source(files[name], name, headers=files) for name in names)


def smallest_exponent(words: int) -> int:
    """Below this, two words cannot absorb the carry at a run boundary."""
    return math.ceil(max(8, 0.5 * math.log2(words) + 1) * words)


def length_name(words: int) -> str:
    unit, suffix = next((unit, suffix) for unit, suffix in ((2**20, "M"), (2**10, "K"), (1, "")) if words >= unit)
    return f"{words / unit:g}{suffix}"
