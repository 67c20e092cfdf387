"""Finds an engine for P-1 that proves to be right, and says how many slots it may fill."""

from gmpy2 import mpz

from scops.base.errors import CheckFailed, OutOfMemory
from scops.base.job import JobContext
from scops.base.progress import amount
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.engine.select import Chooser
from scops.mersenne.engine.two_pass.engine import array_sizes
from scops.mersenne.engine.two_pass.factoring import TwoPassFactoringEngine, factoring_bytes
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.plan import TwoPassPlan, length_name
from scops.mersenne.engine.two_pass.polynomial import OUTPUTS, TwoPassPolynomialEngine, polynomial_bytes
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.pm1.engine import SCRATCH, VALUE, FactoringEngine, GmpFactoringEngine, PolynomialEngine
from scops.mersenne.pm1.pairing import MOST_BABIES
from scops.mersenne.pm1.polynomial_layout import PolynomialChoice, PolynomialLayout, best_choice, best_layout
from scops.mersenne.pm1.stage2 import FIRST_BABY, SLOT_MARGIN
from scops.mersenne.pm1.state import Pm1Task
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.sensors import Sensors
from scops.runtime.tuning.autotune import JobRefused

_LEAST_TIMED_SQUARINGS = 300_000  # timing the plans would take longer than it saves on fewer
_DRIVER_BYTES = 650_000_000  # what a context takes on a large card, with its programs and batches
_PAGE_BYTES = 2 << 20  # drivers round large arrays up to this
# The shares that P-1 takes: of a card's free memory, of its whole memory if that is unknown, and of the host's.
_FREE_SHARE, _UNKNOWN_SHARE, _HOST_SHARE = 0.9, 0.7, 0.25
_START_SECONDS = 10.0  # to compile and check the polynomial's engine
_CHECK_BITS = "1011" * 16 + "01101001" + "01"  # a batch of each length


class FactoringChooser(Chooser):
    """`memory` is the most bytes that the work may take on its device. Without it, that depends on what is free."""

    def __init__(
        self,
        exponent: int,
        squarings: int,
        device_request: DeviceRequest,
        context: JobContext,
        memory: int | None,
        slots: int,
    ) -> None:
        """The work cannot do with fewer than `slots`."""
        may_time = memory is None and squarings >= _LEAST_TIMED_SQUARINGS  # timing keeps to no memory limit
        super().__init__(exponent, squarings if may_time else 0, device_request, context)
        self._memory, self._least_slots = memory, slots
        self.most_slots = FIRST_BABY + MOST_BABIES  # for the engine that was chosen last
        self._plan: TwoPassPlan | None = None  # of the last that `choose` gave, with its room and its speed
        self._room, self._seconds = 0, 0.0
        self.layout: PolynomialLayout | None = None  # if the last engine was chosen for a polynomial

    def choose(self, longer_than: int = 0) -> Chosen:
        self.layout = None
        return super().choose(longer_than)

    def polynomial_choice(self, task: Pm1Task, low: int) -> PolynomialChoice | None:
        """How a polynomial covers the primes above `low`, if it does better than the last engine would by pairing."""
        if not (self._device and self._plan):
            return None
        return best_choice(task, low, self._plan, self._room, self._device.limits, _START_SECONDS / self._seconds)

    def choose_polynomial(self, task: Pm1Task, low: int, choice: PolynomialChoice) -> Chosen:
        """A checked engine with the slots of `layout`. Raises CheckFailed, CompileError, DeviceError or InputError."""
        device = self._device
        assert device
        device.open()
        plan = catalogue.starting_with(f"{FP64.name}:{length_name(choice.words)}", self._exponent, device.limits)
        engine = TwoPassPolynomialEngine(self._exponent, plan, device, device.limits)
        seconds = validate.prove(engine, device)
        prove(engine, seconds)
        fixed, each = self._needs(device, polynomial_bytes(plan, self._exponent), engine.slot_bytes)
        slots = 1 + self._room_beside(device, fixed) // each
        while layout := best_layout(task, low, choice.b2, plan.words, slots, device.limits):
            if (slots := engine.reserve(layout.slots)) == layout.slots:
                prove_sums(engine, layout)
                self.layout, self.most_slots = layout, slots
                return Chosen(engine, plan.words, seconds)
            slots = int(SLOT_MARGIN * slots)
        raise OutOfMemory(f"{device} has too little memory free")

    def _on_the_host(self) -> Chosen:
        super()._on_the_host()
        return Chosen(GmpFactoringEngine(self._exponent), 0, 0.0)

    def _checked(self, device: Device, plan: TwoPassPlan) -> Chosen:
        slot_bytes = array_sizes(plan, self._exponent).spectrum
        fixed, each = self._needs(device, factoring_bytes(plan, self._exponent), slot_bytes)
        if self._memory is not None and self._memory < (least := fixed + (self._least_slots - 1) * each):
            raise JobRefused(
                f"P-1 on M{self._exponent} needs {amount(least)} of memory on {device}, and may take only "
                f"{amount(self._memory)}"
            )
        chosen = checked(self._exponent, plan, device)
        self._plan, self._room, self._seconds = plan, self._room_beside(device, fixed), chosen.seconds_per_squaring
        self.most_slots = max(self._least_slots, 1 + self._room // each)
        return chosen

    def _room_beside(self, device: Device, fixed: int) -> int:
        return min(self._memory, device.limits.memory) - fixed if self._memory else _free_bytes(device, fixed)

    def _needs(self, device: Device, fixed: int, each: int) -> tuple[int, int]:
        """The bytes that an engine and each further slot take, with the driver's."""
        if device.kind == "cpu":
            return fixed, each
        return fixed + _DRIVER_BYTES, each + -each % _PAGE_BYTES


def _free_bytes(device: Device, fixed: int) -> int:
    """The bytes that slots may take beside an engine that already holds `fixed`."""
    if device.kind == "cpu" or device.limits.shares_memory:
        return int(_HOST_SHARE * device.limits.memory) - fixed
    if (used := Sensors.of(device).used_bytes()) is not None:
        return int(_FREE_SHARE * (device.limits.memory - used))
    return int(_UNKNOWN_SHARE * device.limits.memory) - fixed


def checked(exponent: int, plan: TwoPassPlan, device: Device) -> Chosen:
    """Builds and checks an engine. Raises CheckFailed, CompileError or DeviceError."""
    engine = TwoPassFactoringEngine(exponent, plan, device, device.limits)
    seconds = validate.prove(engine, device)
    prove(engine, seconds)
    return Chosen(engine, plan.words, seconds)


def prove(engine: FactoringEngine, seconds_per_squaring: float) -> None:
    """Checks P-1's operations against GMP's sums and the engine's plain products, which must be proven already."""
    x, y, z = (validate.random_residue(engine.exponent, seed) for seed in (1, 2, 3))
    is_fast = validate.squarings_within(0.1, seconds_per_squaring, most=100) == 100
    if engine.reserve(2) < 2:
        raise OutOfMemory(f"{engine.device_name} has no room for a second slot")
    if not (_powers_agree(engine, x, _CHECK_BITS if is_fast else "01") and _slots_agree(engine, x, y, z)):
        raise CheckFailed("it gave a wrong answer in P-1")
    engine.reserve(1)
    validate.require_round_off(engine)


def _powers_agree(engine: FactoringEngine, x: mpz, bits: str) -> bool:
    """Compares batches with single careful steps. The last two of those are squarings and a tripling on the host."""
    engine.load(RESIDUE, x)
    engine.copy(SPARE, RESIDUE)
    engine.power(RESIDUE, int(bits, 2), len(bits))
    for bit in bits[:-2]:
        engine.power(SPARE, int(bit), 1, careful=True)
    engine.square(SPARE, 2)
    return bool(engine.read(RESIDUE) == residues.reduce(3 * engine.read(SPARE), engine.exponent))


def _slots_agree(engine: FactoringEngine, x: mpz, y: mpz, z: mpz) -> bool:
    """Makes x y (x - y) z, once through the slots and once with the difference from the host."""
    engine.load(RESIDUE, x)
    engine.load(SPARE, y)
    engine.copy(PRODUCT, RESIDUE)
    engine.multiply(PRODUCT, SPARE)
    engine.store(SCRATCH, SPARE)
    engine.store_and_multiply(1, RESIDUE, SCRATCH)
    engine.multiply_difference(RESIDUE, 1, SCRATCH)
    engine.load(SPARE, z)
    engine.store(1, SPARE)
    engine.multiply_stored(RESIDUE, 1)
    engine.multiply(PRODUCT, SPARE)
    engine.load(SPARE, x - y if x >= y else x + residues.modulus(engine.exponent) - y)
    engine.multiply(PRODUCT, SPARE)
    result = engine.read(RESIDUE)
    return bool(result != 0 and result == engine.read(PRODUCT))


def prove_sums(engine: PolynomialEngine, layout: PolynomialLayout) -> None:
    """Checks every sum of a block, as stage 2 itself checks only the last. The engine has the layout's slots.

    With y for each tap and x, x^2, ... for the terms, x - 1 times a sum is y times a difference of two powers.
    """
    x, y = (validate.random_residue(engine.exponent, seed) for seed in (4, 5))
    radius = min(layout.radius, OUTPUTS + 1)
    x_slot, y_slot, one, tap, *terms = range(1, 5 + layout.block + 2 * radius)
    for slot, register, value in ((one, PRODUCT, mpz(1)), (y_slot, VALUE, y), (x_slot, RESIDUE, x)):
        engine.load(register, value)
        engine.store(slot, register)
    engine.store_term_and_multiply(tap, VALUE, one)
    for slot in terms:
        engine.store_term_and_multiply(slot, RESIDUE, x_slot)
    engine.correlate(terms[: layout.block], [tap] * (radius + 1), terms)
    for slot in terms[: layout.block]:
        engine.store_and_load_sum(SCRATCH, VALUE, slot)
        engine.multiply(PRODUCT, VALUE)
        engine.multiply_difference(PRODUCT, x_slot, one)
    result = engine.read(PRODUCT)

    for register, value in ((PRODUCT, mpz(1)), (RESIDUE, x), (SPARE, x)):
        engine.load(register, value)
    for _ in range(2 * radius + 1):
        engine.multiply_stored(SPARE, x_slot)
    for _ in range(layout.block):
        engine.store_and_multiply(SCRATCH, RESIDUE, x_slot)
        engine.store_and_multiply(tap, SPARE, x_slot)
        engine.multiply_difference(PRODUCT, tap, SCRATCH)
        engine.multiply_stored(PRODUCT, y_slot)
    if result == 0 or result != engine.read(PRODUCT):
        raise CheckFailed("it gave a wrong sum of products")
    validate.require_round_off(engine)
