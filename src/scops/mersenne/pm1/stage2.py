"""Stage 2: the product of x^((mD)^2) - x^(j^2), for stage 1's x and each prime mD +- j. pairing.py finds m and j.

Each term is a multiple of both x^(mD + j) - 1 and x^(mD - j) - 1. The babies x^(j^2) stay in the engine's slots, and
the giant x^((mD)^2) walks from one m to the next.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from gmpy2 import mpz

from scops.base.errors import OutOfMemory
from scops.base.progress import amount
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.pm1.engine import SCRATCH
from scops.mersenne.pm1.pairing import PairingLayout, best_layout, giant_steps
from scops.mersenne.pm1.pilot import Pilot

_GIANT, _CURVE, FIRST_BABY = 1, 2, 3  # slots
_TERM, _RATIO = RESIDUE, SPARE
_ELBOW_ROOM = 0.9  # of the slots that fitted when memory ran out
_CHECK = "stage_2"


class _Walk:
    """x^(n^2) for n = start, start + stride, ..., by second differences: two products a step."""

    def __init__(self, pilot: Pilot, start: int, stride: int) -> None:
        self.n, self._stride, self._pilot, self._engine = start, stride, pilot, pilot.engine
        _raise(pilot, {_TERM: start**2, _RATIO: (2 * start + stride) * stride, PRODUCT: 2 * stride**2})
        self._engine.store(_CURVE, PRODUCT)

    def step(self, slot: int) -> None:
        """Leaves the term in the slot, and moves on."""
        self._engine.store_and_multiply(SCRATCH, _RATIO, _CURVE)
        self._engine.store_and_multiply(slot, _TERM, SCRATCH)
        self._pilot.pulse()
        self.n += self._stride

    def check(self) -> None:
        """Every step went into the term, so it is right only if they all were. Spoils PRODUCT."""
        _raise(self._pilot, {PRODUCT: self.n**2})
        term = self._engine.read(_TERM)
        holds = not self._pilot.is_zeroed(term) and term == self._engine.read(PRODUCT)
        _require(self._pilot, holds, "a stepped power is wrong")


def _raise(pilot: Pilot, powers: dict[int, int]) -> None:
    """Puts these powers of x in these registers. PRODUCT comes last."""
    engine = pilot.engine
    engine.load(PRODUCT, pilot.base.residue)
    engine.store(_GIANT, PRODUCT)
    for register, power in powers.items():
        if not power:
            engine.load(register, mpz(1))
        elif register != PRODUCT:
            engine.copy(register, PRODUCT)
        for bit in f"{power:b}"[1:]:
            engine.square(register, 1, careful=True)
            if bit == "1":
                engine.multiply_stored(register, _GIANT)
            pilot.pulse()


def run(pilot: Pilot, most_slots: int) -> None:
    """Goes on until `pilot.base` is complete. Raises ArithmeticFault, or Stopped."""
    task, start = pilot.task, max(pilot.task.b1, pilot.task.b2_start)
    low = pilot.base.stage_2_from(task)
    layout = _reserve(pilot, low, most_slots)
    pilot.notice(
        f"stage 2 from {low:,} to {task.b2:,}: D = {layout.stride}, with {layout.size:,} residues in "
        f"{amount(layout.size * pilot.engine.slot_bytes)}"
    )
    _store_babies(pilot, layout)
    steps = giant_steps(layout, low, task.b2)
    walk = _Walk(pilot, layout.first_step(low) * layout.stride, layout.stride)
    _raise(pilot, {PRODUCT: sum(baby**2 for baby in layout.babies)})
    all_babies = pilot.engine.read(PRODUCT)
    expected = round(layout.products(low, task.b2))
    done = round(expected * (low - start) / (task.b2 - low))
    pilot.begin("stage 2", done, done + expected)

    def report(reached: int) -> None:
        pilot.report(done + expected * max(0, reached - low) // (task.b2 - low))

    while not pilot.base.is_complete(task):
        covered = _stretch(pilot, layout, walk, steps, report)
        if pilot.is_cut_short():
            return
        product = _joined(pilot)
        walk.check()
        _require(pilot, _product_of_babies(pilot, layout) == all_babies, "a stored residue is wrong")
        origin = pilot.base.b2_start if _continues(pilot, low) else start
        pilot.confirm(replace(pilot.base, product=product, b2_start=origin, covered=max(low, covered)))


def _reserve(pilot: Pilot, low: int, most_slots: int) -> PairingLayout:
    while most_slots > FIRST_BABY:
        layout = best_layout(low, pilot.task.b2, pilot.task.b1, most_slots - FIRST_BABY)
        if (slots := pilot.engine.reserve(FIRST_BABY + layout.size)) == FIRST_BABY + layout.size:
            return layout
        most_slots = min(slots, max(FIRST_BABY + 1, int(_ELBOW_ROOM * slots)))
    needs = amount(FIRST_BABY * pilot.engine.slot_bytes)
    raise OutOfMemory(
        f"stage 2 needs {needs} more than stage 1, and {pilot.engine.device_name} has less than that free"
    )


def _store_babies(pilot: Pilot, layout: PairingLayout) -> None:
    """Each is 1 or 5 mod 6."""
    slots = {baby: slot for slot, baby in enumerate(layout.babies, FIRST_BABY)}
    for first in {baby % 6 for baby in slots}:
        walk, last = _Walk(pilot, first, 6), max(baby for baby in slots if baby % 6 == first)
        while walk.n <= last:
            walk.step(slots.get(walk.n, _GIANT))
            pilot.stop_if_asked()
        walk.check()


def _product_of_babies(pilot: Pilot, layout: PairingLayout) -> mpz:
    """As the slots now hold them. Spoils PRODUCT."""
    pilot.engine.load(PRODUCT, mpz(1))
    for slot in range(FIRST_BABY, FIRST_BABY + layout.size):
        pilot.engine.multiply_stored(PRODUCT, slot)
        pilot.pulse()
    return pilot.engine.read(PRODUCT)


def _stretch(
    pilot: Pilot,
    layout: PairingLayout,
    walk: _Walk,
    steps: Iterator[tuple[int, list[int]]],
    report: Callable[[int], None],
) -> int:
    """Multiplies terms into PRODUCT until a check is due, and returns how far the primes are then covered.

    Each stretch begins at 1, so that an error that no check sees can lose only the factors of that stretch.
    """
    pilot.engine.load(PRODUCT, mpz(1))
    for m, babies in steps:
        walk.step(_GIANT)
        for baby in babies:
            pilot.engine.multiply_difference(PRODUCT, _GIANT, FIRST_BABY + baby)
            pilot.pulse()
        report(min(m * layout.stride, pilot.task.b2 - 1))
        if pilot.is_check_due() or pilot.is_cut_short():
            return min(m * layout.stride - layout.reach, pilot.task.b2 - 1)
    report(pilot.task.b2)
    return pilot.task.b2


def _continues(pilot: Pilot, low: int) -> bool:
    """Whether the primes of the last checked product adjoin those above `low`."""
    return pilot.base.product is not None and pilot.base.b2_start <= low <= pilot.base.covered


def _joined(pilot: Pilot) -> mpz:
    """PRODUCT times what was there before it. The first begins with x - 1, so that one GCD serves both stages."""
    engine, base = pilot.engine, pilot.base
    engine.store(_GIANT, PRODUCT)

    def join() -> mpz:
        engine.load(PRODUCT, base.residue - 1 if base.product is None else base.product)
        engine.multiply_stored(PRODUCT, _GIANT)
        return engine.read(PRODUCT)

    product = join()
    _require(pilot, not pilot.is_zeroed(product), "the product is zero")
    # An error here, or in a copy to or from the device, would lose the factors of all earlier stretches.
    _require(pilot, product == join(), "a product came out in two ways")
    return product


def _require(pilot: Pilot, holds: bool, otherwise: str) -> None:
    pilot.check_round_off()
    if not holds:
        raise ArithmeticFault(_CHECK, otherwise)
