"""What the host knows of a kernel's modular arithmetic."""

from collections.abc import Mapping
from typing import Protocol

from scops.mersenne.tf import bipartite, doubles, integers
from scops.mersenne.tf.classes import Level
from scops.runtime.limits import Limits

FAMILIES = {"fp64": doubles.KERNELS, "int": bipartite.KERNELS + integers.KERNELS}  # the faster kernels come first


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
    if kernel in doubles.KERNELS:
        return doubles.for_level(kernel, level)
    return bipartite.for_level(kernel, level) if kernel in bipartite.KERNELS else integers.for_level(kernel, level)


def of_family(family: str, level: Level, limits: Limits) -> TfArithmetic | None:
    return next(filter(None, (of_kernel(kernel, level) for kernel in kernels_for(family, limits))), None)


def kernels_for(family: str, limits: Limits) -> list[str]:
    """Those that suit a device. Without a carry flag, the bipartite kernel is a fifth slower than the next."""
    return [kernel for kernel in FAMILIES[family] if limits.carry_flag or kernel not in bipartite.KERNELS]
