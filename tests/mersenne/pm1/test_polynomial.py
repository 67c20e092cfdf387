"""Stage 2 by a polynomial: what it covers, its faults and checkpoints, and when it is chosen."""

import contextlib
import math
import shutil
from dataclasses import replace

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faulty_factoring as events
from cards import GEFORCE, H100_CUDA, H100_OPENCL
from faulty_card import Log
from faulty_factoring import Card, ask_to_stop, stage_1_residue
from known_answers import VECTORS, rows
from scops.base.errors import OutOfMemory
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.stop import Stopped
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.polynomial import TwoPassPolynomialEngine, most_radius
from scops.mersenne.pm1 import choice, search
from scops.mersenne.pm1.bounds import best_bounds
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.polynomial_layout import PolynomialLayout, best_choice, best_layout
from scops.mersenne.pm1.state import Pm1Task, Stakes
from scops.runtime.discovery import DeviceRequest

# The factor's k is 23 * 709. Stage 1 finds two others.
TASK, FACTOR = Pm1Task(6373, 100, 3000, known_factors=(38239, 140207)), 207849023
SMALL = PolynomialLayout(30, 7)
RECORD = 136279841


def saved(task, folder):
    return Pm1Checkpoints(folder, task, Reporter()).load()


def textbook_product(exponent, x, stride, steps):
    """The product of x^n - 1 over the n that are coprime to the stride and nearest to these multiples of it.

    It is exact, with the powers of x by which the method's own differs.
    """
    modulus, product = gmpy2.bit_mask(exponent), x - 1
    babies = [j for j in range(stride // 2) if math.gcd(j, stride) == 1]
    for m in steps:
        product = product * pow(x, stride // 2 * (m - len(babies)) ** 2 + sum(babies), modulus) % modulus
        for n in (m * stride + sign * j for j in babies for sign in (1, -1)):
            product = product * (pow(x, n, modulus) - 1) % modulus
    return product


@pytest.fixture
def free_start(monkeypatch):
    monkeypatch.setattr(choice, "_START_SECONDS", 0)


@given(
    stride=st.sampled_from([30, 60, 90, 210, 330]),
    block=st.sampled_from([7, 14, 28]),
    low=st.integers(11, 400) | st.integers(11, 20_000),
    length=st.integers(1, 200) | st.integers(1, 10_000),
    stop=st.integers(1, 200),
)
@settings(max_examples=60)
def test_each_checkpoint_has_every_number_that_it_claims(tmp_path_factory, stride, block, low, length, stop):
    folder, task = tmp_path_factory.mktemp("search"), Pm1Task(127, 11, low + length, low)
    card = Card({("sum", stop): ask_to_stop}, polynomial=PolynomialLayout(stride, block))
    with contextlib.suppress(Stopped):
        card.run(task, folder, search.run_stages)
    state = saved(task, folder)
    assert card.stop.status or state.covered == task.b2
    assert not state.errors
    if state.product is not None:
        first, last = (round(n / stride) for n in (low + 0.5, state.covered - 0.5))
        steps = range(first, last + 1)
        assert state.b2_start == low < state.covered <= task.b2
        assert state.product == textbook_product(127, gmpy2.mpz(stage_1_residue(127, 11)), stride, steps)


def test_a_factor_is_found_at_every_position_of_a_block_and_not_outside_the_range():
    def is_found(low, high):
        return FACTOR in Card(polynomial=SMALL).run(replace(TASK, b2=high, b2_start=low)).factors

    assert all(is_found(708 - 30 * position, 709 + 30 * (position % 3)) for position in range(2 * SMALL.block + 1))
    assert not is_found(100, 705)
    assert not is_found(735, 1000)


@pytest.mark.parametrize("row", [row for row in rows("pm1.csv") if row["stage"] == "2" and len(row["exponent"]) < 7])
def test_the_known_factors_are_found(row):
    exponent, b1, b2, factor = (int(row[key]) for key in ("exponent", "B1", "B2", "factor"))
    k = (factor - 1) // (2 * exponent)
    prime = next(q for q in range(b2, b1, -1) if k % q == 0 and gmpy2.is_prime(q))
    task = Pm1Task(exponent, b1, min(b2, prime + 100), prime - 100, ends_at_factor=False)
    result = Card(polynomial=SMALL).run(task)
    assert (factor in result.factors, result.b2, result.errors) == (True, task.b2, {})


@pytest.mark.usefixtures("free_start")
def test_a_device_gives_the_textbook_product_within_its_memory(device, tmp_path):
    task, log = replace(TASK, b2=12_000), Log()
    memory = 300_000 if device.kind == "cpu" else None
    search.run_stages(task, tmp_path, DeviceRequest(device, plan="fp64"), JobContext(log), memory)
    if device.limits.fp64_rate < 1 / 8 and "polynomial" not in log:
        pytest.skip("the device's FP64 is too slow for a polynomial")
    words = next(line for line in log.lines if "for a polynomial of degree" in line).replace(",", "").split()
    stride, state = int(words[words.index("D") + 2]), saved(task, tmp_path)
    assert not memory or 0.6 * memory < 1000 * float(words[words.index("kB") - 1]) < memory
    steps = range(round(100.5 / stride), round(11_999.5 / stride) + 1)
    assert state.product == textbook_product(6373, gmpy2.mpz(stage_1_residue(6373, 100)), stride, steps)
    assert (search.conclude(task, tmp_path).factors, state.errors) == ([FACTOR, 590432959], {})


def lose_a_sum(engine, sums, taps, terms, correlate=TwoPassPolynomialEngine.correlate):
    correlate(engine, [sums[0], sums[0], *sums[2:]], taps, terms)


def no_room(engine, slots):
    raise OutOfMemory("no room")


@pytest.mark.usefixtures("free_start")
@pytest.mark.parametrize(
    ("operation", "wrong", "reason"), [("correlate", lose_a_sum, "a wrong sum"), ("reserve", no_room, "no room")]
)
def test_pairing_takes_over_from_an_engine_that_cannot_be_used(cpu, monkeypatch, operation, wrong, reason):
    monkeypatch.setattr(TwoPassPolynomialEngine, operation, wrong)
    log = Log()
    result = search.search(replace(TASK, b2=12_000), None, DeviceRequest(cpu, plan="fp64"), JobContext(log), 300_000)
    assert (result.factors, result.b2) == ([FACTOR, 590432959], 12_000)
    assert any("cannot use a polynomial" in line and reason in line for line in log.lines)


@pytest.mark.parametrize(
    ("operation", "number", "event", "check"),
    [
        ("sum", 2, events.flip, "stage_2"),  # a coefficient
        ("term", 3, events.flip, "stage_2"),  # x^j
        ("step", 2, events.flip, "stage_2"),  # a weight
        ("term", -90, events.flip, "stage_2"),  # the walk
        ("sum", -80, events.spoil_a_tap, "stage_2"),
        ("sum", -80, events.zero_product, "stage_2"),
        ("sum", -80, events.zero, "stage_2"),
        ("sum", -80, events.round_badly, "round_off"),
        ("sum", -1, lambda engine, register: events.zero_product(engine, 1), "stage_2"),
    ],
)
def test_a_fault_is_found_and_undone(operation, number, event, check):
    sound = Card(polynomial=SMALL)
    sound.run(TASK)
    result = Card({(operation, number % sound.calls[operation]): event}, polynomial=SMALL).run(TASK)
    assert (result.factors, result.errors) == ([FACTOR], {check: 1})


def test_pairing_takes_over_from_a_polynomial_that_keeps_failing():
    result = Card({("sum", None): events.flip}, polynomial=SMALL).run(TASK)
    assert (result.factors, result.b2, result.errors) == ([FACTOR], 3000, {"stage_2": 4})


@pytest.mark.parametrize(("first", "second"), [(SMALL, None), (None, SMALL), (SMALL, PolynomialLayout(210, 14))])
def test_either_method_goes_on_from_a_stop(tmp_path, first, second):
    with pytest.raises(Stopped, match="in stage 2"):
        Card({("sum" if first else "difference", 30): ask_to_stop}, most_slots=7, polynomial=first).run(TASK, tmp_path)
    covered, card = saved(TASK, tmp_path).covered, Card(polynomial=second)
    result = card.run(TASK, tmp_path)
    assert 100 < covered < 709
    assert f"stage 2 from {covered}" in card.log
    assert (result.factors, result.b2_start, result.b2) == ([FACTOR], 100, 3000)


@pytest.mark.parametrize("stage", [1, 2])
def test_a_frozen_checkpoint_is_finished(stage, tmp_path):
    shutil.copy(VECTORS / f"M6373-pm1-100-stage-{stage}.ckpt", tmp_path / "M6373-pm1-100.ckpt")
    card = Card(polynomial=SMALL)
    assert card.run(TASK, tmp_path).factors == [FACTOR]
    assert card.calls["sum"]


def test_a_chosen_b2_rises_and_a_given_one_does_not():
    given_b2 = replace(TASK, b2=300)
    for task, b2, factors in ((given_b2, 300, []), (replace(given_b2, stakes=Stakes(20, 1)), 2000, [FACTOR])):
        result = Card(polynomial=SMALL, raised_b2=2000).run(task)
        assert (result.b2, result.factors) == (b2, factors)


@pytest.mark.parametrize("polynomial", [SMALL, None])
def test_a_stop_beyond_the_first_b2_claims_only_what_is_covered(tmp_path, polynomial):
    task = replace(TASK, b2=200, stakes=Stakes(20, 1))
    with pytest.raises(Stopped, match="in stage 2"):
        Card({("sum", 30): ask_to_stop}, polynomial=SMALL, raised_b2=2000).run(task, tmp_path)
    covered = saved(task, tmp_path).covered
    result = Card(polynomial=polynomial, raised_b2=2000).run(task, tmp_path)
    assert 200 < covered < 709
    assert (result.b2, result.factors) == ((2000, [FACTOR]) if polynomial else (covered, []))


def choice_at_record_size(limits, gigabytes, b2=None):
    bounds, plan = best_bounds(RECORD, 77, 1, b2=b2), catalogue.shortlist(RECORD, limits, 1)[0]
    task = Pm1Task(RECORD, bounds.b1, bounds.b2, stakes=bounds.stakes)
    return task, best_choice(task, task.b1, plan, gigabytes * 10**9, limits, start_squarings=100_000)


@pytest.mark.parametrize("limits", [H100_CUDA, H100_OPENCL])
def test_much_memory_gets_a_longer_transform_and_a_higher_b2(limits):
    task, chosen = choice_at_record_size(limits, 60)
    layout = best_layout(task, task.b1, chosen.b2, chosen.words, 60 * 10**9 // (8 * chosen.words), limits)
    assert chosen.b2 >= 100_000_000 > choice_at_record_size(limits, 8)[1].b2 > task.b2
    assert most_radius(RECORD, 15 << 19, limits) < 10 < 150 < layout.radius
    assert choice_at_record_size(limits, 60, b2=50_000_000)[1].b2 == 50_000_000


@pytest.mark.parametrize(
    ("limits", "gigabytes", "b2"), [(H100_CUDA, 2, None), (GEFORCE, 11, None), (H100_CUDA, 60, 10**6)]
)
def test_little_memory_slow_fp64_or_a_short_range_keep_to_pairing(limits, gigabytes, b2):
    assert choice_at_record_size(limits, gigabytes, b2)[1] is None


def test_a_stride_has_no_prime_that_stage_1_left_out():
    assert best_layout(Pm1Task(RECORD, 3, 10**8), 3, 10**8, 9 << 20, 800, H100_CUDA) is None
    assert best_layout(Pm1Task(RECORD, 6, 10**8), 6, 10**8, 9 << 20, 800, H100_CUDA).stride % 7
