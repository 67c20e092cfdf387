"""Whole searches, against known factors."""

import itertools
import math

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faulty_card import Log
from faulty_factoring import Card, stage_1_residue
from known_answers import rows
from scops import pm1
from scops.base.errors import CheckFailed, InputError
from scops.base.job import JobContext
from scops.base.worker import Worker
from scops.mersenne.engine.two_pass.factoring import TwoPassFactoringEngine
from scops.mersenne.pm1 import gcd, known, search
from scops.mersenne.pm1.search import Pm1Task
from scops.runtime.discovery import DeviceRequest

ROWS = {int(row["exponent"]): [int(row[key]) for key in ("B1", "B2", "factor")] for row in rows("pm1.csv")}


@pytest.mark.parametrize("exponent", [exponent for exponent in ROWS if exponent < 10**6])
def test_both_stages_find_the_known_factor_in_exact_arithmetic(exponent):
    b1, b2, factor = ROWS[exponent]
    start = 0
    if b2 - b1 > 10_000:  # only the part of a long stage 2 that has the largest prime of k
        k = (factor - 1) // (2 * exponent)
        prime = next(q for q in range(b2, b1, -1) if k % q == 0 and gmpy2.is_prime(q))
        start, b2 = max(0, prime - 1000), min(b2, prime + 1000)
    result = Card().run(Pm1Task(exponent, b1, b2, start, ends_at_factor=False))
    assert factor in result.factors
    assert (result.b1, result.b2, result.errors) == (b1, b2, {})
    assert all(gmpy2.is_prime(f) and pow(2, exponent, f) == 1 for f in result.factors)


def test_a_device_finds_the_known_factor_and_prints_and_writes_nothing(device, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    b1, b2, factor = ROWS[6373]
    result = pm1(6373, b1, b2, device)
    assert factor in result.factors
    assert (result.b2, result.api, result.errors) == (b2, device.api, {})
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


def test_the_self_test_passes(device):
    assert known.check(device) is None


def test_the_self_test_fails_if_stage_2_leaves_out_primes(cpu, monkeypatch):
    monkeypatch.setattr("scops.mersenne.pm1.stage2.giant_steps", lambda layout, low, high: iter([(1, [0])]))
    with pytest.raises(CheckFailed, match=r"stage 2 of P-1 .* missed the factor 207849023"):
        known.check(cpu)


@pytest.mark.parametrize(
    ("operation", "wrong"),
    [
        ("power", lambda engine, register, bits, count, careful=False: engine.square(register, count)),
        ("multiply_difference", lambda engine, register, slot, other: engine.multiply_stored(register, slot)),
        ("store_and_multiply", lambda engine, slot, register, factor: engine.multiply_stored(register, factor)),
    ],
)
def test_a_plan_with_a_wrong_operation_does_no_work(cpu, monkeypatch, operation, wrong):
    monkeypatch.setattr(TwoPassFactoringEngine, operation, wrong)
    log = Log()
    with pytest.raises(CheckFailed, match="gave a wrong answer in P-1"):
        search.search(Pm1Task(6373, 100, 1000), None, DeviceRequest(cpu, plan="fp64"), JobContext(log))
    assert log.reports == []


def test_stage_2_fits_the_memory_that_it_is_given(cpu, set_limits):
    def residues_used(memory):
        log = Log()
        task = Pm1Task(6373, 100, 5000, ends_at_factor=False)
        assert 207849023 in search.search(task, None, DeviceRequest(cpu), JobContext(log), memory).factors
        return int(next(line for line in log.lines if "residues" in line).split(" with ")[1].split()[0])

    assert residues_used(30_000) < 5 < residues_used(None)
    with pytest.raises(InputError, match=r"needs 2\d.\d kB of memory .* may take only 20.0 kB"):
        residues_used(20_000)


@pytest.mark.parametrize(
    ("exponent", "b1", "b2", "factors"),
    [
        (11, 100, 100, [23, 89]),
        (11, 100, 5000, [23, 89]),
        (29, 10, 50, [233, 1103, 2089]),
        (67, 3000, 10000, [193707721, 761838257287]),
        *((exponent, 1000, 2000, []) for exponent in (2, 3, 13, 31, 61)),
    ],
)
def test_the_number_itself_is_never_a_factor(exponent, b1, b2, factors):
    assert pm1(exponent, b1, b2).factors == factors


@given(st.sampled_from([q for q in range(23, 500) if gmpy2.is_prime(q)]), st.integers(3, 60), st.integers(0, 1500))
@settings(max_examples=60)
def test_all_that_the_textbook_method_finds_is_found(exponent, b1, beyond):
    modulus, x = 2**exponent - 1, stage_1_residue(exponent, b1)
    terms = [pow(x, q, modulus) - 1 for q in range(b1 + 1, b1 + beyond + 1) if gmpy2.is_prime(q)]
    expected = math.gcd(math.prod(terms, start=x - 1), modulus)
    found = pm1(exponent, b1, b1 + beyond).factors
    assert all(modulus % f == 0 and 1 < f < modulus for f in found)
    assert math.prod(found) % expected == 0 or gmpy2.is_prime(modulus)


def test_factors_too_large_for_rho_are_told_apart_by_where_the_search_meets_them():
    small, large = 7432339208719, 341117531003194129  # of M101; the first has k = 3 * 44029 * 278557
    assert small * large == 2**101 - 1
    assert list(gcd._parts(gmpy2.mpz(small * large), 202, 50_000, 300_000)) == [small, large]


@pytest.mark.parametrize("b1", [2000, 1000])
def test_factors_that_the_search_meets_at_the_same_prime_are_told_apart_too(b1):
    candidates = (202 * 1999 * 997 * k + 1 for k in range(1, 1000))
    both = list(itertools.islice(filter(gmpy2.is_prime, candidates), 2))
    assert sorted(gcd._parts(gmpy2.mpz(math.prod(both)), 202, b1, 2000)) == both


def test_the_gcd_is_taken_here_if_no_process_can_start(monkeypatch):
    monkeypatch.setattr("scops.mersenne.numbers.background._INLINE_BITS", 0)
    monkeypatch.setattr("sys.executable", "no such interpreter")
    assert pm1(67, 100, 3000).factors == [193707721]


def test_a_zeroed_residue_gives_no_factor():
    with pytest.raises(CheckFailed, match="is zero or wrong"):
        gcd.factors_in(gmpy2.mpz(0), 250013, 1000, 50000)


def test_a_factor_from_stage_1_ends_the_search_unless_it_is_known():
    card = Card()
    result = card.run(Pm1Task(6373, 100, 1000))
    assert (result.factors, result.b2, card.calls["difference"]) == ([38239, 140207], 100, 0)
    result = Card().run(Pm1Task(6373, 100, 1000, known_factors=(38239 * 140207,)))
    assert (result.factors, result.b2) == ([207849023], 1000)


def test_stage_1s_gcd_in_another_process_ends_a_stage_2_that_is_under_way(monkeypatch):
    monkeypatch.setattr("scops.mersenne.numbers.background._INLINE_BITS", 0)
    card = Card()
    result = card.run(Pm1Task(6373, 100, 10**10))
    assert (result.factors, result.b2) == ([38239, 140207], 100)
    assert card.calls["step"] > 0


@pytest.mark.parametrize(("start", "is_found"), [(708, True), (900, False)])
def test_stage_2_can_start_late(start, is_found):
    result = Card(most_slots=4).run(Pm1Task(6373, 100, 1000, start, ends_at_factor=False))
    assert (207849023 in result.factors, result.b2_start, result.b2) == (is_found, start, 1000)


def test_a_polite_search_finds_the_same():
    assert (
        207849023 in Card(seconds_each=0.003).run(Pm1Task(6373, 100, 1000, ends_at_factor=False), polite=True).factors
    )


def test_the_host_half_runs_in_another_process_from_the_folder_alone(tmp_path):
    task = Pm1Task(6373, 100, 1000, known_factors=(38239, 140207))
    Card().run(task, tmp_path, search.run_stages)
    worker = Worker()
    try:
        worker.submit(search.conclude, task, tmp_path)
        result = worker.result(120)
    finally:
        worker.close()
    assert (result.factors, result.b2, result.fft_length) == ([207849023], 1000, 1)
