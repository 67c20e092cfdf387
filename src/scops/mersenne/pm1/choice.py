"""Finds an engine for P-1 that proves to be right, and says how many slots it may fill."""

from gmpy2 import mpz

from scops.base.errors import CheckFailed, OutOfMemory
from scops.base.job import JobContext
from scops.base.progress import amount
from scops.mersenne.engine import validate
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.engine.select import Chooser
from scops.mersenne.engine.two_pass.engine import array_sizes
from scops.mersenne.engine.two_pass.factoring import TwoPassFactoringEngine, factoring_bytes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.pm1.engine import SCRATCH, FactoringEngine, GmpFactoringEngine
from scops.mersenne.pm1.pairing import MOST_BABIES
from scops.mersenne.pm1.stage2 import FIRST_BABY
from scops.runtime.device import Device
from scops.runtime.discovery import DeviceRequest
from scops.runtime.sensors import Sensors
from scops.runtime.tuning.autotune import JobRefused

_LEAST_TIMED_SQUARINGS = 300_000  # timing the plans would take longer than it saves on fewer
_DRIVER_BYTES = 650_000_000  # what a context takes on a large card, with its programs and batches
_PAGE_BYTES = 2 << 20  # drivers round large arrays up to this
# The shares that P-1 takes: of a card's free memory, of its whole memory if that is unknown, and of the host's.
_FREE_SHARE, _UNKNOWN_SHARE, _HOST_SHARE = 0.9, 0.7, 0.25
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

    def _on_the_host(self) -> Chosen:
        super()._on_the_host()
        return Chosen(GmpFactoringEngine(self._exponent), 0, 0.0)

    def _checked(self, device: Device, plan: TwoPassPlan) -> Chosen:
        fixed, each = self._needs(device, plan)
        if self._memory is not None and self._memory < (least := fixed + (self._least_slots - 1) * each):
            raise JobRefused(
                f"P-1 on M{self._exponent} needs {amount(least)} of memory on {device}, and may take only "
                f"{amount(self._memory)}"
            )
        chosen = checked(self._exponent, plan, device)
        room = min(self._memory, device.limits.memory) - fixed if self._memory else _free_bytes(device, fixed)
        self.most_slots = max(self._least_slots, 1 + room // each)
        return chosen

    def _needs(self, device: Device, plan: TwoPassPlan) -> tuple[int, int]:
        """The bytes that the engine takes, and those of each further slot."""
        fixed, each = factoring_bytes(plan, self._exponent), array_sizes(plan, self._exponent).spectrum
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
