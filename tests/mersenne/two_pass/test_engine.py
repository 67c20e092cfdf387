"""Every operation of the engine against gmpy2, at the top of each length's range."""

import random
import re
from dataclasses import replace
from itertools import product

import gmpy2
import pytest

import scops
from cards import GEFORCE, H100_CUDA, H100_OPENCL, SMALL_CARD
from host_device import HostDevice
from scops.fft.exchange_buffer import Packing
from scops.fft.local_layout import Staging
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import TwoPassEngine, passes_of
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan
from scops.mersenne.engine.two_pass.mixed import MIXED
from scops.mersenne.engine.two_pass.ntt import NTT
from scops.mersenne.engine.two_pass.plan import smallest_exponent
from scops.mersenne.engine.two_pass.planar.plan import PlanarPlan

PREFETCHING = Staging(Packing.SPLIT, local_tables=True, prefetches=True, factored=True)
# What large transforms use, at sizes that compile quickly.
FEATURES = {
    "prefetch and hand-over": InterleavedPlan(
        FP64, 112, 64, 7, 4, 4, 2, 2, 13, PREFETCHING, PREFETCHING, True, kept_share=0.25
    ),
    "short of local memory": InterleavedPlan(
        FP64, 96, 32, 6, 4, 4, 1, 2, 0, Staging(Packing.HALVED), Staging(Packing.QUARTERED)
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
PAIRED = Staging(Packing.WHOLE, local_tables=True, prefetches=True, teams=2)
# The second has more stashed digits than prefetch slots for them, and an even radix.
TEAMS = {
    "radix 7": InterleavedPlan(FP64, 112, 128, 7, 4, 4, 2, 4, 14, PAIRED, PAIRED, True, 1, 0.25),
    "radix 6": InterleavedPlan(FP64, 384, 64, 6, 8, 4, 2, 2, 30, replace(PAIRED, factored=True), PAIRED, True, 1, 0.25),
}
teams = pytest.mark.parametrize("plan", TEAMS.values(), ids=TEAMS)
features = pytest.mark.parametrize("plan", FEATURES.values(), ids=FEATURES)
# Between them, these have every odd factor up to 15.
LENGTHS = [(FP64, 288), (FP64, 704), (FP64, 1664), (FP64, 2560), (FP64, 7680), (FP64, 14336)]
LENGTHS += [(NTT, 8192), (NTT, 3072), (NTT, 7168), (NTT, 1152)]
LENGTHS += [(MIXED, 2304), (MIXED, 11264)]


def top_exponent(plan):
    return int(gmpy2.prev_prime(plan.arithmetic.largest_exponent(plan.words) + 1))


def assert_agrees_with_gmp(plan, device, limits, exponent=None, squarings=12):
    exponent = exponent or top_exponent(plan)
    engine, modulus, numbers = TwoPassEngine(exponent, plan, device, limits), gmpy2.bit_mask(exponent), random.Random(1)
    x, y = (gmpy2.mpz(numbers.getrandbits(exponent)) for _ in range(2))
    engine.load(0, x)
    engine.load(1, y)
    engine.square(0, squarings)
    engine.multiply(0, 1)
    x = pow(x, 2**squarings, modulus) * y % modulus
    assert engine.read(0) == x

    for shift in (numbers.randrange(exponent), exponent // 2):  # the second subtracts at bit 0
        engine.lucas_steps(0, 1, shift)
        x = (x * x - (2 << 2 * shift % exponent)) % modulus
    assert engine.read(0) == x

    for edge in (0, 1, modulus - 1, modulus >> 1, modulus // 3):  # long runs of carries and borrows
        engine.load(2, gmpy2.mpz(edge))
        assert engine.read(2) == edge
    assert engine.round_off() < 0.35
    return engine


@pytest.mark.parametrize(("arithmetic", "words"), LENGTHS, ids=lambda value: getattr(value, "name", value))
def test_planned_transforms_square_random_numbers_as_gmp_does(device, arithmetic, words):
    limits = SMALL_CARD if device.kind == "cpu" else device.limits
    assert_agrees_with_gmp(next(arithmetic.plans(words, limits)), device, limits)


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_of_the_shapes_that_the_planner_offers_squares_as_gmp_does(cpu, seed):
    draw = random.Random(seed)
    limits = draw.choice([SMALL_CARD, replace(H100_OPENCL, compute_units=1, cache=1024, subgroup_width=1)])
    plans = FP64.plans(draw.choice(FP64.lengths[:64]), limits)
    # Shapes with 32 points in a work-item take ten times as long to compile.
    quick = [plan for plan in plans if max(plan.carry_radix, plan.column_points, plan.row_points) <= 16]
    assert_agrees_with_gmp(draw.choice(quick), cpu, limits)


@features
def test_each_use_of_local_memory_gives_the_same_answers(device, plan):
    assert_agrees_with_gmp(plan, device, device.limits)


@features
def test_kernels_translated_to_cuda_give_the_same_answers(plan):
    """The host runs one group after another, so nearly every fix-up falls to the group that has the digits."""
    assert_agrees_with_gmp(plan, HostDevice(), SMALL_CARD, squarings=1)


@teams
def test_two_teams_that_share_a_group_give_the_same_answers_on_the_host(plan):
    """CPU drivers cannot let part of a group wait, but the host's fibres can."""
    assert_agrees_with_gmp(plan, HostDevice(), SMALL_CARD, squarings=1)


@teams
def test_two_teams_that_share_a_group_give_the_same_answers(device, plan):
    if not device.limits.partial_barriers:
        pytest.skip("the device has no partial barriers")
    assert_agrees_with_gmp(plan, device, device.limits, squarings=100)


@pytest.mark.parametrize("limits", [replace(H100_CUDA, partial_barriers=False), H100_OPENCL], ids=["227KB", "48KB"])
def test_the_plans_of_an_h100_are_right_at_record_size_on_a_cpu(cpu, limits):
    plan = next(FP64.plans(15 << 19, limits))
    exponent, x = 136279841, gmpy2.mpz(random.Random(2).getrandbits(136279841))
    engine = TwoPassEngine(exponent, plan, cpu, replace(limits, subgroup_width=1))
    engine.load(0, x)
    engine.square(0, 1)
    high, low = gmpy2.f_divmod_2exp(x * x, exponent)
    wrong_bits = gmpy2.hamdist(engine.read(0), (high + low) % gmpy2.bit_mask(exponent))
    assert wrong_bits == 0


def test_a_large_carry_radix_and_wide_carries_give_the_same_answers(device, monkeypatch):
    monkeypatch.setattr(type(FP64), "carry_bytes", lambda self, words, exponent: 8)
    assert_agrees_with_gmp(InterleavedPlan(FP64, 84, 16, 21, 4, 4, 2, 2), device, device.limits)


@pytest.mark.parametrize("arithmetic", [FP64, NTT], ids=lambda arithmetic: arithmetic.name)
def test_a_composite_exponent_at_the_bottom_of_a_range_gives_the_same_answers(device, arithmetic):
    """Here the exponent shares a factor with an FP64 length, so several words have a weight of exactly one."""
    plan = InterleavedPlan(arithmetic, 24 if arithmetic is FP64 else 32, 8, 6 if arithmetic is FP64 else 4, 4, 4, 2, 1)
    assert_agrees_with_gmp(plan, device, device.limits, exponent=smallest_exponent(plan.words) + 3)


@pytest.mark.parametrize("name", ["prefetch and hand-over", "integers", "mixed"])
def test_a_number_whose_digits_are_all_alike_multiplies_as_gmp_does_at_the_bottom_of_a_range(device, name):
    """Its carries are the largest that there can be, and the digits at the run boundaries must hold them."""
    exponent = int(gmpy2.next_prime(smallest_exponent(FEATURES[name].words)))
    engine, modulus = TwoPassEngine(exponent, FEATURES[name], device, device.limits), gmpy2.bit_mask(exponent)
    third = modulus // 3
    for factor in (third, 2 * third):
        engine.load(0, third)
        engine.load(1, factor)
        engine.multiply(0, 1)
        assert engine.read(0) == third * factor % modulus


def test_mixed_words_of_every_size_give_the_same_answers(device):
    """The kernels differ below 29 bits and below 32. The first exponent also shares a factor with the length."""
    plan = PlanarPlan(MIXED, (5, 6), 8, 4, 2)
    for exponent in (smallest_exponent(plan.words) + 3, 29 * plan.words - 1, 32 * plan.words - 1):
        assert_agrees_with_gmp(plan, device, device.limits, exponent, squarings=2)


@pytest.mark.parametrize("hand_over", [False, True])
def test_long_and_short_runs_give_the_same_answers_at_the_limit_of_the_smallest_primes(device, hand_over):
    plan = PlanarPlan(MIXED, (8, 4, 8), 512, 8, 2, run=4, skew=1, hand_over=hand_over)
    assert plan.can_skew
    assert plan.column_stages.sharers == [32, 4, 4]
    smallest, *_, largest = MIXED.round_off_limits(plan.words)
    assert smallest < largest
    assert_agrees_with_gmp(plan, device, device.limits, smallest, squarings=2)


def test_mixed_transforms_of_four_stages_give_the_same_answers(device):
    assert_agrees_with_gmp(PlanarPlan(MIXED, (4, 3, 7, 2), 128, 4, 1, run=4, local_twiddles=612), device, device.limits)


def test_a_geforces_plan_is_right_at_record_size_on_a_cpu_and_keeps_its_round_off_low(cpu):
    exponent, limits = 136279841, replace(GEFORCE, subgroup_width=1)
    engine = TwoPassEngine(exponent, catalogue.named("mixed", exponent, limits), cpu, limits)
    x = gmpy2.mpz(random.Random(2).getrandbits(exponent))
    engine.load(0, x)
    engine.square(0, 1, careful=True)
    high, low = gmpy2.f_divmod_2exp(x * x, exponent)
    wrong_bits = gmpy2.hamdist(engine.read(0), (high + low) % gmpy2.bit_mask(exponent))
    assert wrong_bits == 0
    assert 0.03 < engine.round_off() < 0.2

    engine.load(0, gmpy2.bit_mask(exponent) // 7)  # digits that do not cancel outgrow FP32, which must show
    engine.square(0, 1, careful=True)
    assert engine.round_off() >= 0.49


@pytest.mark.parametrize("arithmetic", [FP64, NTT], ids=lambda arithmetic: arithmetic.name)
def test_a_length_that_is_too_short_shows_in_the_round_off(device, arithmetic):
    plan = InterleavedPlan(arithmetic, 16, 8, 4, 4, 4, 2, 1)
    exponent = top_exponent(plan) + 2 * plan.words
    engine = TwoPassEngine(exponent, plan, device, device.limits)
    engine.load(0, gmpy2.mpz(random.Random(3).getrandbits(exponent)))
    engine.square(0, 10, careful=True)
    assert engine.round_off() > 0.4
    assert engine.round_off() == 0


def test_long_integer_digits_with_runs_of_ones_square_as_gmp_does(device):
    """Random digits meet these once in a hundred million."""
    exponent = 10007
    engine = TwoPassEngine(exponent, InterleavedPlan(NTT, 16, 8, 4, 4, 4, 2, 1), device, device.limits)
    modulus = gmpy2.bit_mask(exponent)
    for bits, offset, sign in product(range(29, 41), range(-5, 6), (1, -1)):
        x = sign * (2**bits + offset) % modulus
        engine.load(0, x)
        assert engine.read(0) == x
        engine.square(0, 1)
        assert engine.read(0) == x * x % modulus


@pytest.mark.parametrize("name", ["mixed", "ntt"])
def test_a_device_without_doubles_completes_a_test_with_kernels_that_use_none(cpu, set_limits, monkeypatch, name):
    set_limits(fp64_rate=0)
    monkeypatch.delitem(catalogue.ARITHMETICS, "ntt" if name == "mixed" else "mixed")
    result = scops.prp(9941, cpu)
    assert result.is_prime
    assert result.plan.startswith(name)
    plan = catalogue.named(result.plan, 9941, cpu.limits)
    for source in (source for one in passes_of(plan, 9941, cpu.limits) for source in one.sources):
        code = re.sub(r'//.*|".*"', "", source.flattened())
        code = code.replace("double rough_reciprocal(double x)", "")  # which only a device with FP64 sees
        assert not re.search(r"\bdouble\d*\b|\b\d+\.\d+\b", code)


def test_integer_butterflies_of_more_than_8_points_give_the_same_answers(cpu):
    """They need general roots of unity, and more folds."""
    assert_agrees_with_gmp(InterleavedPlan(NTT, 32, 8, 16, 4, 4, 2, 1), cpu, cpu.limits)
