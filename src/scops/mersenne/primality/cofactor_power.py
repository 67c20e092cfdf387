"""The PRP test of a cofactor C for residue types 1 to 4: 3^(C - 1) mod 2^p - 1 from the top bit down, and then mod C.

That is no chain of plain squarings. So it has the Gerbicz-Li check, checkpoints of its own, and no proof.
"""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from gmpy2 import mpz

from scops.mersenne.engine import gerbicz
from scops.mersenne.engine.protocol import PoweringEngine
from scops.mersenne.numbers import residues
from scops.mersenne.primality import residue_types
from scops.mersenne.primality.checkpoints import PrimalityState, random_shift
from scops.mersenne.primality.monitor import PrimalityMonitor

_CHECK_SECONDS = 60.0


def checkpoint_name(factors: Sequence[int]) -> str:
    """The state depends on the cofactor, but not on the type."""
    return f"prp-f{hashlib.sha256(f'{math.prod(factors):x}'.encode()).hexdigest()[:16]}"


class CofactorPower:
    """Iteration k holds 3 to the power of the top k bits of C - 1. Its engine must be a PoweringEngine."""

    name = "prp"

    def __init__(self, factors: tuple[int, ...], residue_type: int, is_shifted: bool = False) -> None:
        self.factors, self._type, self._is_shifted = factors, residue_type, is_shifted

    def length(self, exponent: int) -> int:
        return int(self._cofactor(exponent).bit_length()) - residue_types.is_halved(self._type)

    def start(self, exponent: int) -> PrimalityState:
        return PrimalityState(0, mpz(1), checked=True, shift=random_shift(exponent) if self._is_shifted else 0)

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        return residue * residue_types.of_prime(self._type) % self._cofactor(exponent)

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> bool:
        return residue_types.shows_prime(residue, self._type, self._cofactor(exponent))

    def run(self, monitor: PrimalityMonitor) -> None:
        """Only checked states are saved, and the check has no way to prove one again."""
        bits = self._cofactor(monitor.engine.exponent) - 1
        while monitor.base.iteration < monitor.goal:
            monitor.confirm(_checked_stretch(monitor, bits))
            monitor.reached(monitor.base.iteration, lambda: monitor.base)

    def _cofactor(self, exponent: int) -> mpz:
        return residues.modulus(exponent) // math.prod(self.factors)


def _checked_stretch(monitor: PrimalityMonitor, bits: mpz) -> PrimalityState:
    engine, base, goal = cast(PoweringEngine, monitor.engine), monitor.base, monitor.goal
    block = min(gerbicz.power_block(goal, monitor.pace.first_guess), goal - base.iteration)
    check_at = time.monotonic() + _CHECK_SECONDS / 2 ** min(monitor.errors.total(), 4)

    def chunks() -> Iterator[int]:
        for iteration in range(base.iteration + block, goal + 1, block):
            left = bits.bit_length() - iteration
            yield int(bits[left : left + block])
            monitor.report(iteration)
            monitor.check_round_off_if_due()
            if time.monotonic() >= check_at or monitor.wants_to_save:
                return

    first = residues.rotate(base.residue, base.shift, engine.exponent)
    power = partial(engine.power, careful=monitor.careful)
    shifted, holds = gerbicz.checked_power(engine, first, chunks(), block, power)
    monitor.require(holds, "gerbicz", "the Gerbicz-Li check failed")
    shift = monitor.shift_at(monitor.iteration)
    residue = residues.rotate(shifted, -shift, engine.exponent)
    return replace(base, iteration=monitor.iteration, residue=residue, shift=shift)
