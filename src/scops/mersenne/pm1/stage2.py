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
from scops.mersenne.pm1.engine import SCRATCH
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.pairing import PairingLayout, best_layout, giant_steps

_GIANT, _CURVE, FIRST_BABY = 1, 2, 3  # slots
_TERM, _RATIO = RESIDUE, SPARE
_SLOT_MARGIN = 0.9  # of the slots that fitted when memory ran out
_CHECK = "stage_2"


class _Walk:
    """x^(n^2) for n = start, start + stride, ..., by second differences: two products a step."""

    def __init__(self, monitor: Pm1Monitor, start: int, stride: int) -> None:
        self.n, self._stride, self._monitor, self._engine = start, stride, monitor, monitor.engine
        _raise(monitor, {_TERM: start**2, _RATIO: (2 * start + stride) * stride, PRODUCT: 2 * stride**2})
        self._engine.store(_CURVE, PRODUCT)

    def step(self, slot: int) -> None:
        """Leaves the term in the slot, and moves on."""
        self._engine.store_and_multiply(SCRATCH, _RATIO, _CURVE)
        self._engine.store_and_multiply(slot, _TERM, SCRATCH)
        self._monitor.poll()
        self.n += self._stride

    def check(self) -> None:
        """Compares the term, into which every step went, with a direct power. Overwrites PRODUCT."""
        _raise(self._monitor, {PRODUCT: self.n**2})
        term = self._engine.read(_TERM)
        holds = not self._monitor.is_zeroed(term) and term == self._engine.read(PRODUCT)
        self._monitor.require(holds, _CHECK, "a stepped power is wrong")


def _raise(monitor: Pm1Monitor, powers: dict[int, int]) -> None:
    """Puts these powers of x in these registers. PRODUCT comes last."""
    engine = monitor.engine
    engine.load(PRODUCT, monitor.base.residue)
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
            monitor.poll()


def run(monitor: Pm1Monitor, most_slots: int) -> None:
    """Goes on until `monitor.base` is complete. Raises ArithmeticFault, or Stopped."""
    task, start = monitor.task, max(monitor.task.b1, monitor.task.b2_start)
    low = monitor.base.stage_2_from(task)
    layout = _reserve(monitor, low, most_slots)
    monitor.notice(
        f"stage 2 from {low:,} to {task.b2:,}: D = {layout.stride}, with {layout.size:,} residues in "
        f"{amount(layout.size * monitor.engine.slot_bytes)}"
    )
    _store_babies(monitor, layout)
    steps = giant_steps(layout, low, task.b2)
    walk = _Walk(monitor, layout.first_step(low) * layout.stride, layout.stride)
    _raise(monitor, {PRODUCT: sum(baby**2 for baby in layout.babies)})
    all_babies = monitor.engine.read(PRODUCT)
    expected = round(layout.products(low, task.b2))
    done = round(expected * (low - start) / (task.b2 - low))
    monitor.begin("stage 2", done, done + expected)

    def report(reached: int) -> None:
        monitor.report(done + expected * max(0, reached - low) // (task.b2 - low))

    while not monitor.base.is_complete(task):
        covered = _stretch(monitor, layout, walk, steps, report)
        if monitor.is_cut_short():
            return
        product = _joined(monitor)
        walk.check()
        monitor.require(_product_of_babies(monitor, layout) == all_babies, _CHECK, "a stored residue is wrong")
        origin = monitor.base.b2_start if _continues(monitor, low) else start
        monitor.confirm(replace(monitor.base, product=product, b2_start=origin, covered=max(low, covered)))


def _reserve(monitor: Pm1Monitor, low: int, most_slots: int) -> PairingLayout:
    while most_slots > FIRST_BABY:
        layout = best_layout(low, monitor.task.b2, monitor.task.b1, most_slots - FIRST_BABY)
        if (slots := monitor.engine.reserve(FIRST_BABY + layout.size)) == FIRST_BABY + layout.size:
            return layout
        most_slots = min(slots, max(FIRST_BABY + 1, int(_SLOT_MARGIN * slots)))
    needs = amount(FIRST_BABY * monitor.engine.slot_bytes)
    raise OutOfMemory(
        f"stage 2 needs {needs} more than stage 1, and {monitor.engine.device_name} has less than that free"
    )


def _store_babies(monitor: Pm1Monitor, layout: PairingLayout) -> None:
    """Fills the slots with the baby steps x^(j^2), in two walks, as each j is 1 or 5 mod 6."""
    slots = {baby: slot for slot, baby in enumerate(layout.babies, FIRST_BABY)}
    for first in {baby % 6 for baby in slots}:
        walk, last = _Walk(monitor, first, 6), max(baby for baby in slots if baby % 6 == first)
        while walk.n <= last:
            walk.step(slots.get(walk.n, _GIANT))
            monitor.stop_if_asked()
        walk.check()


def _product_of_babies(monitor: Pm1Monitor, layout: PairingLayout) -> mpz:
    """The product of the baby steps as the slots now hold them. Overwrites PRODUCT."""
    monitor.engine.load(PRODUCT, mpz(1))
    for slot in range(FIRST_BABY, FIRST_BABY + layout.size):
        monitor.engine.multiply_stored(PRODUCT, slot)
        monitor.poll()
    return monitor.engine.read(PRODUCT)


def _stretch(
    monitor: Pm1Monitor,
    layout: PairingLayout,
    walk: _Walk,
    steps: Iterator[tuple[int, list[int]]],
    report: Callable[[int], None],
) -> int:
    """Multiplies terms into PRODUCT until a check is due, and returns how far the primes are then covered.

    Each stretch begins at 1, so that an error that no check sees can lose only the factors of that stretch.
    """
    monitor.engine.load(PRODUCT, mpz(1))
    for m, babies in steps:
        walk.step(_GIANT)
        for baby in babies:
            monitor.engine.multiply_difference(PRODUCT, _GIANT, FIRST_BABY + baby)
            monitor.poll()
        report(min(m * layout.stride, monitor.task.b2 - 1))
        if monitor.is_check_due() or monitor.is_cut_short():
            return min(m * layout.stride - layout.reach, monitor.task.b2 - 1)
    report(monitor.task.b2)
    return monitor.task.b2


def _continues(monitor: Pm1Monitor, low: int) -> bool:
    """Whether the primes of the last checked product adjoin those above `low`."""
    return monitor.base.product is not None and monitor.base.b2_start <= low <= monitor.base.covered


def _joined(monitor: Pm1Monitor) -> mpz:
    """PRODUCT times what was there before it. The first begins with x - 1, so that one GCD serves both stages."""
    engine, base = monitor.engine, monitor.base
    engine.store(_GIANT, PRODUCT)

    def join() -> mpz:
        engine.load(PRODUCT, base.residue - 1 if base.product is None else base.product)
        engine.multiply_stored(PRODUCT, _GIANT)
        return engine.read(PRODUCT)

    product = join()
    monitor.require(not monitor.is_zeroed(product), _CHECK, "the product is zero")
    # An error here, or in a copy to or from the device, would lose the factors of all earlier stretches.
    monitor.require(product == join(), _CHECK, "a product came out in two ways")
    return product
