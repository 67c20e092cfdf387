import random
import sys

import gmpy2
import pytest

from faulty_card import Card, spoil
from known_answers import FINAL
from scops.base.stop import Stop, Stopped
from scops.mersenne.numbers import background
from scops.mersenne.primality import jacobi

P = 4423
VALUES = [gmpy2.mpz(random.Random(seed).getrandbits(P - 1)) for seed in range(12)]
WITH_SYMBOL = {gmpy2.jacobi(value**2 - 4, 2**P - 1): value for value in VALUES}


@pytest.fixture(autouse=True)
def always_in_a_process(monkeypatch):
    monkeypatch.setattr(background, "_INLINE_BITS", 0)


@pytest.mark.parametrize("symbol", [-1, 1])
def test_a_large_symbol_is_computed_in_another_process(symbol, monkeypatch):
    monkeypatch.delattr(gmpy2, "jacobi")
    assert jacobi.start(WITH_SYMBOL[symbol], P).result(Stop()) == symbol


@pytest.mark.parametrize("symbol", [-1, 1])
@pytest.mark.parametrize("trouble", ["cannot start", "dies", "hangs"])
def test_the_symbol_is_right_without_that_process(symbol, trouble, monkeypatch, tmp_path):
    if trouble == "cannot start":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    elif trouble == "dies":
        monkeypatch.setattr("scops.base.worker._PROGRAM", "raise MemoryError")
    else:
        monkeypatch.setattr("scops.base.worker._PROGRAM", "import time; time.sleep(600)")
        monkeypatch.setattr(background, "longest_seconds", lambda exponent, b2: 0.05)
    assert jacobi.start(WITH_SYMBOL[symbol], P).result(Stop()) == symbol


def test_a_stop_ends_the_wait_and_closing_ends_the_process(monkeypatch):
    monkeypatch.setattr("scops.base.worker._PROGRAM", "import time; time.sleep(600)")
    running = jacobi.start(VALUES[0], P)
    (stop := Stop()).request()
    with pytest.raises(Stopped):
        running.result(stop)
    process = running._worker._process
    assert process.poll() is None
    running.close()
    assert process.wait(30) != 0


def test_an_ll_fault_is_caught_through_the_process(monkeypatch):
    monkeypatch.delattr(gmpy2, "jacobi")
    result = Card(steps={1500: spoil}).run("ll", P)
    assert (result.res64, result.errors) == (FINAL["ll", P], {"jacobi": 1})
