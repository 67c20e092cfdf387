import random
import subprocess
import sys

import gmpy2
import pytest

from faulty_card import Card, spoil
from known_answers import FINAL
from scops.mersenne import jacobi

P = 4423
VALUES = [gmpy2.mpz(random.Random(seed).getrandbits(P - 1)) for seed in range(12)]
WITH_SYMBOL = {gmpy2.jacobi(value**2 - 4, 2**P - 1): value for value in VALUES}


@pytest.fixture(autouse=True)
def always_in_a_process(monkeypatch):
    monkeypatch.setattr(jacobi, "_INLINE_BITS", 0)


@pytest.mark.parametrize("symbol", [-1, 1])
def test_a_large_symbol_is_computed_in_another_process(symbol, monkeypatch):
    monkeypatch.delattr(gmpy2, "jacobi")
    assert jacobi.Jacobi(WITH_SYMBOL[symbol], P).symbol() == symbol


@pytest.mark.parametrize("symbol", [-1, 1])
@pytest.mark.parametrize("trouble", ["cannot start", "dies"])
def test_the_symbol_is_right_without_that_process(symbol, trouble, monkeypatch, tmp_path):
    if trouble == "dies":
        monkeypatch.setattr(jacobi, "_PROGRAM", "raise MemoryError")
    else:
        monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert jacobi.Jacobi(WITH_SYMBOL[symbol], P).symbol() == symbol


def test_closing_ends_the_process(monkeypatch):
    monkeypatch.setattr(jacobi, "_PROGRAM", "import time; time.sleep(60)")
    running = jacobi.Jacobi(VALUES[0], P)
    with pytest.raises(subprocess.TimeoutExpired):
        running._process.wait(0.05)
    running.close()
    assert running._process.wait(30) != 0


def test_an_ll_fault_is_caught_through_the_process(monkeypatch):
    monkeypatch.delattr(gmpy2, "jacobi")
    result = Card(steps={1500: spoil}).run("ll", P)
    assert (result.res64, result.errors) == (FINAL["ll", P], {"jacobi": 1})
