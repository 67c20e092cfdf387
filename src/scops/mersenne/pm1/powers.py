"""Powers of stage 1's x on the engine, for both methods of stage 2."""

from collections.abc import Callable

from gmpy2 import mpz

from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.pm1.engine import SCRATCH
from scops.mersenne.pm1.monitor import Pm1Monitor

GIANT, CURVE, FIRST_FREE = 1, 2, 3  # slots
TERM, RATIO = RESIDUE, SPARE
CHECK = "stage_2"


class Walk:
    """x^(scale n^2) for n = start, start + stride, ..., by second differences: two products a step."""

    def __init__(self, monitor: Pm1Monitor, start: int, stride: int, scale: int = 1) -> None:
        self.n, self._stride, self._scale, self._monitor, self._engine = start, stride, scale, monitor, monitor.engine
        powers = {TERM: start**2, RATIO: (2 * start + stride) * stride, PRODUCT: 2 * stride**2}
        raise_to(monitor, {register: scale * power for register, power in powers.items()})
        self._engine.store(CURVE, PRODUCT)

    def step(self, slot: int, store_and_multiply: Callable[[int, int, int], None] | None = None) -> None:
        """Leaves the term in the slot, by the engine's usual method or the given one, and moves on."""
        self._engine.store_and_multiply(SCRATCH, RATIO, CURVE)
        (store_and_multiply or self._engine.store_and_multiply)(slot, TERM, SCRATCH)
        self._monitor.poll()
        self.n += self._stride

    def check(self) -> None:
        """Compares the term, into which every step went, with a direct power. Overwrites PRODUCT."""
        raise_to(self._monitor, {PRODUCT: self._scale * self.n**2})
        term = self._engine.read(TERM)
        holds = not self._monitor.is_zeroed(term) and term == self._engine.read(PRODUCT)
        self._monitor.require(holds, CHECK, "a stepped power is wrong")


def raise_to(monitor: Pm1Monitor, powers: dict[int, int]) -> None:
    """Puts these powers of x in these registers. PRODUCT comes last."""
    engine = monitor.engine
    engine.load(PRODUCT, monitor.base.residue)
    engine.store(GIANT, PRODUCT)
    for register, power in powers.items():
        if not power:
            engine.load(register, mpz(1))
        elif register != PRODUCT:
            engine.copy(register, PRODUCT)
        for bit in f"{power:b}"[1:]:
            engine.square(register, 1, careful=True)
            if bit == "1":
                engine.multiply_stored(register, GIANT)
            monitor.poll()
