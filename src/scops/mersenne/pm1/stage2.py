"""Stage 2 by pairing: the product of x^((mD)^2) - x^(j^2), for stage 1's x and each prime mD +- j.

Each term is a multiple of both x^(mD + j) - 1 and x^(mD - j) - 1. pairing.py finds m and j. The babies x^(j^2) stay in
the engine's slots, and the giant x^((mD)^2) walks from one m to the next.
"""

from collections.abc import Callable

from gmpy2 import mpz

from scops.base.errors import OutOfMemory
from scops.base.progress import amount
from scops.mersenne.engine.gerbicz import PRODUCT
from scops.mersenne.pm1 import stretches
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.pairing import PairingLayout, best_layout, giant_steps
from scops.mersenne.pm1.powers import CHECK, FIRST_FREE, GIANT, Walk, raise_to

FIRST_BABY = FIRST_FREE  # slot
SLOT_MARGIN = 0.9  # of the slots that fitted when memory ran out


def run(monitor: Pm1Monitor, most_slots: int) -> None:
    """Goes on until `monitor.base` is complete. Raises ArithmeticFault, or Stopped."""
    (low, high), layout = monitor.stage_2_range, _reserve(monitor, most_slots)
    monitor.notice(
        f"stage 2 from {low:,} to {high:,}: D = {layout.stride}, with {layout.size:,} residues in "
        f"{amount(layout.size * monitor.engine.slot_bytes)}"
    )
    stretches.run(monitor, _Pairing(monitor, layout), layout.products(low, high))


class _Pairing:
    def __init__(self, monitor: Pm1Monitor, layout: PairingLayout) -> None:
        self._monitor, self._layout = monitor, layout
        low, self._high = monitor.stage_2_range
        _store_babies(monitor, layout)
        self._steps = giant_steps(layout, low, self._high)
        self._walk = Walk(monitor, layout.first_step(low) * layout.stride, layout.stride)
        raise_to(monitor, {PRODUCT: sum(baby**2 for baby in layout.babies)})
        self._all_babies = monitor.engine.read(PRODUCT)

    def stretch(self, report: Callable[[int], None]) -> int:
        monitor, layout = self._monitor, self._layout
        monitor.engine.load(PRODUCT, mpz(1))
        for m, babies in self._steps:
            self._walk.step(GIANT)
            for baby in babies:
                monitor.engine.multiply_difference(PRODUCT, GIANT, FIRST_BABY + baby)
                monitor.poll()
            report(min(m * layout.stride, self._high - 1))
            if monitor.is_check_due() or monitor.is_cut_short():
                return min(m * layout.stride - layout.reach, self._high - 1)
        report(self._high)
        return self._high

    def check(self) -> None:
        self._walk.check()
        holds = _product_of_babies(self._monitor, self._layout) == self._all_babies
        self._monitor.require(holds, CHECK, "a stored residue is wrong")


def _reserve(monitor: Pm1Monitor, most_slots: int) -> PairingLayout:
    while most_slots > FIRST_BABY:
        layout = best_layout(*monitor.stage_2_range, monitor.task.b1, most_slots - FIRST_BABY)
        if (slots := monitor.engine.reserve(FIRST_BABY + layout.size)) == FIRST_BABY + layout.size:
            return layout
        most_slots = min(slots, max(FIRST_BABY + 1, int(SLOT_MARGIN * slots)))
    needs = amount(FIRST_BABY * monitor.engine.slot_bytes)
    raise OutOfMemory(
        f"stage 2 needs {needs} more than stage 1, and {monitor.engine.device_name} has less than that free"
    )


def _store_babies(monitor: Pm1Monitor, layout: PairingLayout) -> None:
    """Fills the slots with the baby steps x^(j^2), in two walks, as each j is 1 or 5 mod 6."""
    slots = {baby: slot for slot, baby in enumerate(layout.babies, FIRST_BABY)}
    for first in {baby % 6 for baby in slots}:
        walk, last = Walk(monitor, first, 6), max(baby for baby in slots if baby % 6 == first)
        while walk.n <= last:
            walk.step(slots.get(walk.n, GIANT))
            monitor.stop_if_asked()
        walk.check()


def _product_of_babies(monitor: Pm1Monitor, layout: PairingLayout) -> mpz:
    """The product of the baby steps as the slots now hold them. Overwrites PRODUCT."""
    monitor.engine.load(PRODUCT, mpz(1))
    for slot in range(FIRST_BABY, FIRST_BABY + layout.size):
        monitor.engine.multiply_stored(PRODUCT, slot)
        monitor.poll()
    return monitor.engine.read(PRODUCT)
