"""What the host knows of a kernel's modular arithmetic."""

from collections.abc import Mapping
from typing import Protocol

from scops.mersenne.tf import doubles, integers
from scops.mersenne.tf.classes import Level

FAMILIES = {"fp64": doubles.KERNELS, "int": integers.KERNELS}  # the faster kernel of each comes first


class TfArithmetic(Protocol):
    """One kernel, set up for one level. It reports a candidate whose result has the low bits of a factor's."""

    @property
    def level(self) -> Level: ...

    @property
    def kernel(self) -> str:
        """A short name. Equal names mean equal code."""

    @property
    def header(self) -> str: ...

    @property
    def defines(self) -> Mapping[str, int]: ...

    @property
    def most_bits(self) -> int:
        """The most low bits of a result that can be compared."""

    def arguments(self, first: int) -> tuple[float, ...]:
        """The kernel's arguments for a chunk that begins at `first`. The last two are `doublings` and `squarings`."""

    def report_rates(self, bits: int) -> tuple[float, float]:
        """The least and the largest share of all candidates that is reported when so many bits are compared."""

    def must_report(self, candidate: int, bits: int) -> bool: ...

    def may_report(self, candidate: int, bits: int) -> bool:
        """A result is not fully reduced, so the host cannot always tell which of two values the kernel saw."""


def of_kernel(kernel: str, level: Level) -> TfArithmetic | None:
    """The kernel's arithmetic for a level, or None if it cannot take that level."""
    return doubles.for_level(kernel, level) if kernel in doubles.KERNELS else integers.for_level(kernel, level)


def of_family(family: str, level: Level) -> TfArithmetic | None:
    return next(filter(None, (of_kernel(kernel, level) for kernel in FAMILIES[family])), None)
