"""The operations of P-1 against gmpy2, at the top of each length's range."""

import random

import gmpy2
import pytest

from cards import SMALL_CARD
from host_device import HostDevice
from scops.base.errors import OutOfMemory
from scops.fft.exchange_buffer import Packing
from scops.fft.local_layout import Staging
from scops.mersenne.engine.two_pass.factoring import TwoPassFactoringEngine
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan
from scops.mersenne.engine.two_pass.mixed import MIXED
from scops.mersenne.engine.two_pass.ntt import NTT
from scops.mersenne.engine.two_pass.planar.plan import PlanarPlan
from scops.mersenne.engine.two_pass.polynomial import TwoPassPolynomialEngine, most_radius

PREFETCHING = Staging(Packing.SPLIT, local_tables=True, prefetches=True, factored=True)
PAIRED = Staging(Packing.WHOLE, local_tables=True, prefetches=True, teams=2)
# Those of test_engine.py, whose other programs are then compiled already.
PLANS = {
    "prefetch and hand-over": InterleavedPlan(
        FP64, 112, 64, 7, 4, 4, 2, 2, 13, PREFETCHING, PREFETCHING, True, kept_share=0.25
    ),
    "integers": InterleavedPlan(
        NTT, 128, 128, 4, 4, 4, 2, 4, 0, Staging(Packing.WHOLE), Staging(Packing.QUARTERED), True
    ),
    "mixed": PlanarPlan(
        MIXED,
        (6, 4, 8),
        32,
        4,
        4,
        run=2,
        hand_over=True,
        local_twiddles=528,
        streams=True,
        groups_ahead=5,
        leading_groups=7,
    ),
}
TWO_TEAMS = InterleavedPlan(FP64, 112, 128, 7, 4, 4, 2, 4, 14, PAIRED, PAIRED, True, 1, 0.25)


def engine_at_the_top(plan, device, limits):
    exponent = int(gmpy2.prev_prime(plan.arithmetic.largest_exponent(plan.words) + 1))
    return TwoPassFactoringEngine(exponent, plan, device, limits)


def assert_agrees_with_gmp(engine, squarings):
    modulus, numbers = gmpy2.bit_mask(engine.exponent), random.Random(1)
    x, y, z = (gmpy2.mpz(numbers.getrandbits(engine.exponent)) for _ in range(3))
    for register, value in enumerate((x, y, z)):
        engine.load(register, value)
    for careful, count in ((False, squarings), (True, 1)):
        bits = numbers.getrandbits(count) | 1
        engine.power(0, bits, count, careful)
        x = pow(x, 2**count, modulus) * pow(3, bits, modulus) % modulus
    assert engine.read(0) == x

    assert engine.reserve(3) == 3
    engine.store(1, 1)
    engine.store_and_multiply(2, 2, 1)
    engine.multiply_difference(0, 1, 2)
    engine.multiply_stored(0, 2)
    assert (engine.read(0), engine.read(2)) == (x * (y - z) * z % modulus, y * z % modulus)
    assert 0 < engine.round_off() < 0.35


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_powers_and_stored_products_are_those_of_gmp(device, plan):
    assert_agrees_with_gmp(engine_at_the_top(plan, device, device.limits), squarings=74)


def test_two_teams_translated_to_cuda_give_the_same_answers_on_the_host():
    assert_agrees_with_gmp(engine_at_the_top(TWO_TEAMS, HostDevice(), SMALL_CARD), squarings=2)


def test_two_teams_that_share_a_group_give_the_same_answers(device):
    if not device.limits.partial_barriers:
        pytest.skip("the device has no partial barriers")
    assert_agrees_with_gmp(engine_at_the_top(TWO_TEAMS, device, device.limits), squarings=74)


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_a_product_with_a_difference_needs_no_longer_transform_than_a_square(cpu, plan):
    engine, numbers = engine_at_the_top(plan, cpu, cpu.limits), random.Random(2)
    engine.reserve(3)
    for register in range(3):
        engine.load(register, gmpy2.mpz(numbers.getrandbits(engine.exponent)))
        engine.store(register, register)
    squares = sum(engine.square(0, 1, careful=True) or engine.round_off() for _ in range(60))
    differences = sum(engine.multiply_difference(0, 1, 2) or engine.round_off() for _ in range(60))
    assert 0 < differences < 1.04 * squares


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_a_flipped_bit_in_a_slot_shows_in_the_round_off_or_does_no_harm(cpu, plan):
    engine, numbers = engine_at_the_top(plan, cpu, cpu.limits), random.Random(3)
    x, y, z = (gmpy2.mpz(numbers.getrandbits(engine.exponent)) for _ in range(3))
    engine.reserve(3)
    for register, value in enumerate((x, y, z)):
        engine.load(register, value)
        engine.store(register, register)
    sound, expected, seen = engine._slots[1].get(), x * (y - z) % gmpy2.bit_mask(engine.exponent), 0
    for _ in range(40):
        spoilt = sound.copy()
        spoilt.view("u1")[numbers.randrange(sound.nbytes)] ^= 1 << numbers.randrange(8)
        engine._slots[1].set(spoilt)
        engine.load(0, x)
        engine.multiply_difference(0, 1, 2)
        if engine.round_off() <= 0.4:
            assert engine.read(0) == expected
        else:
            seen += 1
    assert seen > 10


def test_slots_stop_where_memory_ends(cpu, monkeypatch):
    engine, zeros, room = engine_at_the_top(PLANS["integers"], cpu, cpu.limits), cpu.zeros, iter(range(4))

    def zeros_while_there_is_room(*arguments):
        if next(room, None) is None:
            raise OutOfMemory("no room")
        return zeros(*arguments)

    monkeypatch.setattr(cpu, "zeros", zeros_while_there_is_room)
    assert (engine.reserve(100), engine.reserve(2)) == (5, 2)


@pytest.mark.parametrize("shape", ["one team", "two teams"])
def test_sums_of_products_are_those_of_gmp_at_the_largest_radius_that_is_allowed(device, shape):
    if shape == "two teams" and not device.limits.partial_barriers:
        pytest.skip("the device has no partial barriers")
    plan, numbers = TWO_TEAMS if shape == "two teams" else PLANS["prefetch and hand-over"], random.Random(4)
    exponent = int(gmpy2.prev_prime(int(plan.words * (FP64.bits_per_word(plan.words) - 1.5))))
    engine, radius = TwoPassPolynomialEngine(exponent, plan, device, device.limits), 40
    assert most_radius(exponent, plan.words, device.limits) == radius
    taps, terms = range(2, 3 + radius), range(3 + radius, 3 + 3 * radius + 9)
    engine.reserve(terms.stop)
    engine.load(0, gmpy2.mpz(1))
    engine.store(1, 0)
    values = {slot: gmpy2.mpz(numbers.getrandbits(exponent - 1)) for slot in (*taps, *terms)}
    for slot, value in values.items():
        engine.load(0, value)
        engine.store_term_and_multiply(slot, 0, 1)
    engine.correlate(terms[:9], taps, terms)
    for first in terms[:9]:
        engine.store_and_load_sum(0, 3, first)
        products = (values[tap] * values[first + i] for i, tap in enumerate((*taps, *taps[-2::-1])))
        assert engine.read(3) == sum(products) % gmpy2.bit_mask(exponent)
    assert 0.05 < engine.round_off() < 0.35
