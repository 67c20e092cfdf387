"""Squarings of a Mersenne test, by the engine that `scops prp` runs."""

from gmpy2 import mpz

from scops.bench.suite.builtin import Builtin, unavailable_if_refused
from scops.mersenne.engine import validate
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE, identity_holds
from scops.mersenne.engine.protocol import ROUND_OFF_LIMIT, Engine
from scops.mersenne.engine.select import SquaringTunable
from scops.mersenne.engine.two_pass.engine import TwoPassEngine, array_sizes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import remembered_plan

_BLOCK, _BLOCKS = 10, 10
SQUARINGS = _BLOCK * _BLOCKS  # in a step: one of the engine's longest batches
_LEAST_MEMORY = 3_500_000_000  # of a card that takes the largest exponent, in every API at once and in good time


class PrpWorkload(Builtin):
    """Memory bandwidth, and FP64 or integer arithmetic as the plan has it: the squarings of a GIMPS test."""

    name, unit, group, is_time = "prp", "µs/iteration", "applications", True
    work = SQUARINGS * 1e-6
    exponents = (216_091, 756_839), (6_972_593, 136_279_841)  # for a CPU and for a card: the small one, the full one

    def setup(self, device: Device) -> None:
        limits = device.limits
        small, full = self.exponents[0 if limits.is_cpu else 1]
        exponent = small if self.quick or limits.memory < _LEAST_MEMORY else full
        plan = _plan(exponent, device)
        self.arguments = f"M{exponent}"
        register = array_sizes(plan, exponent).register
        self.nbytes = (4 * SQUARINGS + 2) * register  # each of two passes reads and writes it, as does the copy
        if register < limits.cache:
            self.tests = "FP64 or integer arithmetic, on data that fits the cache: the squarings of a GIMPS test."
        self.engine = TwoPassEngine(exponent, plan, device, limits)
        first = validate.random_residue(exponent, seed=0)
        self._expected = _proven_result(self.engine, first)
        self.engine.load(SPARE, first)

    def step(self) -> None:
        self.engine.copy(RESIDUE, SPARE)
        self.engine.square(RESIDUE, SQUARINGS)

    def check(self) -> bool:
        return bool(self.engine.read(RESIDUE) == self._expected) and self.engine.round_off() <= ROUND_OFF_LIMIT


def _plan(exponent: int, device: Device) -> TwoPassPlan:
    with unavailable_if_refused():
        return remembered_plan(SquaringTunable(exponent), device)


def _proven_result(engine: Engine, first: mpz) -> mpz | None:
    """What a step makes of `first`, reached in blocks under Gerbicz's check. None if that fails."""
    engine.load(RESIDUE, first)
    engine.load(PRODUCT, mpz(1))
    for _ in range(_BLOCKS):
        engine.multiply(PRODUCT, RESIDUE)
        engine.square(RESIDUE, _BLOCK)
    result = engine.read(RESIDUE)
    return result if identity_holds(engine, first, _BLOCK, engine.square) else None
