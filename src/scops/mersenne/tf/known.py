"""The self-test of trial factoring: published factors, and a window of the very level that is about to be searched."""

import csv
import functools
from importlib.resources import files

from scops.base.errors import CheckFailed
from scops.mersenne.tf import audit
from scops.mersenne.tf.arithmetic import FAMILIES, TfArithmetic, kernels_for, of_kernel
from scops.mersenne.tf.classes import CLASSES, Level
from scops.mersenne.tf.plan import DEEPEST, named
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import naming

_BITS = 20
_SELFTEST_FACTORS = 8  # for each kernel
_SELFTEST_LEVELS = Level(332192831, 79), Level(136279841, 77)  # no published row needs fp64w at such a length
_WINDOW, _WINDOW_BITS = 6000, 2  # gives some hundreds of reports


def check(device: Device) -> None:
    """Checks every kernel that the device may be given, for `scops selftest`. Raises Error."""
    for family in FAMILIES:
        for kernel in kernels_for(family, device.limits) if family == "int" or device.limits.fp64_rate else ():
            with naming(device):
                sweeper = Sweeper(device, named(family, rows(kernel)[-1][0].level, device.limits))
            find_some(sweeper, kernel, _SELFTEST_FACTORS, DEEPEST)
            sweeper.configure(next(filter(None, (of_kernel(kernel, level) for level in _SELFTEST_LEVELS))), DEEPEST)
            check_level(sweeper)


@functools.cache
def rows(kernel: str) -> list[tuple[TfArithmetic, int]]:
    """The published factors that a kernel can take, the shortest first."""
    lines = files("scops.mersenne.tf").joinpath("known_factors.csv").read_text("utf-8").splitlines()
    known = [(Level(int(row["exponent"]), int(row["bits"])), int(row["factor"])) for row in csv.DictReader(lines)]
    return [(arithmetic, factor) for level, factor in known if (arithmetic := of_kernel(kernel, level))]


def find(sweeper: Sweeper, arithmetic: TfArithmetic, factor: int, depth: int, unrolled: bool = False) -> None:
    """Searches a window with the factor in its third launch, if the level has room. Raises CheckFailed."""
    level, plan = arithmetic.level, sweeper.plan
    k, launch = factor // (2 * level.exponent), plan.segment * (1 if plan.limits.is_cpu else plan.limits.compute_units)
    before = min(2 * launch + factor % launch, (k - level.ks.start) // CLASSES)
    after = min(factor % 100, (level.ks.stop - 1 - k) // CLASSES)
    sweeper.configure(arithmetic, depth, unrolled)
    reported = sweeper.sweep([CandidateSpan(k - CLASSES * before, before + 1 + after)], _BITS, launch).reported
    audit.require_genuine(arithmetic, reported, _BITS)
    if factor not in reported:
        raise CheckFailed(f"the known factor {factor} of M{level.exponent} was missed")


def find_some(sweeper: Sweeper, kernel: str, count: int, depth: int) -> None:
    """Finds about `count` published factors, spread over the kernel's range and including its longest."""
    for arithmetic, factor in rows(kernel)[:: -max(1, len(rows(kernel)) // count)]:
        find(sweeper, arithmetic, factor, depth)


def check_level(sweeper: Sweeper) -> None:
    """Compares the configured kernel with the host's arithmetic at the top of its level. Raises CheckFailed."""
    arithmetic = sweeper.arithmetic
    level = arithmetic.level
    first, length = level.span(level.classes[-1])
    ks = range(first, first + CLASSES * length, CLASSES)[-_WINDOW:]
    reported = sweeper.sweep([CandidateSpan(ks.start, len(ks))], _WINDOW_BITS).reported
    audit.require_genuine(arithmetic, reported, _WINDOW_BITS)
    for candidate in {2 * k * level.exponent + 1 for k in ks}.difference(reported):
        if audit.is_prime(candidate) and arithmetic.must_report(candidate, _WINDOW_BITS):
            raise CheckFailed(f"the near miss {candidate} of M{level.exponent} was missed")
