"""The check that a plan passes before it is used, on exact engines with one flaw each."""

from types import SimpleNamespace

import pytest

from scops.base.errors import CheckFailed
from scops.mersenne.engine import validate
from scops.mersenne.engine.gmp import GmpEngine


class WrongInLongBatches(GmpEngine):
    def square(self, register, times, careful=False):
        super().square(register, times)
        self._values[register] ^= times >= 100


class WrongProduct(GmpEngine):
    def multiply(self, target, factor):
        super().multiply(target, factor)
        self._values[target] ^= target != factor


class NoSubtraction(GmpEngine):
    def lucas_steps(self, register, times, shift):
        self.square(register, times)


class ShiftStandsStillInABatch(GmpEngine):
    def lucas_steps(self, register, times, shift):
        for _ in range(times):
            super().lucas_steps(register, 1, shift)


class Zeroes(GmpEngine):
    def read(self, register):
        return 0


class RoundsBadly(GmpEngine):
    def round_off(self):
        return 0.45


def check(engine_type, monkeypatch):
    monkeypatch.setattr(validate, "TwoPassEngine", lambda exponent, *rest: engine_type(exponent))
    monkeypatch.setattr(engine_type, "spilled_bytes", lambda engine: 0, raising=False)
    monkeypatch.setattr(validate, "_BLOCK_SECONDS", 1e9)
    return validate.checked(1277, SimpleNamespace(words=64), SimpleNamespace(limits=None, wait=lambda: None))


def test_an_exact_engine_passes(monkeypatch):
    assert check(GmpEngine, monkeypatch).words == 64


@pytest.mark.parametrize(
    "flaw", [WrongInLongBatches, WrongProduct, NoSubtraction, ShiftStandsStillInABatch, Zeroes, RoundsBadly]
)
def test_a_flaw_in_any_operation_is_found(flaw, monkeypatch):
    with pytest.raises(CheckFailed):
        check(flaw, monkeypatch)
