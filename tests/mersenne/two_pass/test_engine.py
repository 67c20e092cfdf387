"""Every operation of the engine against gmpy2, at the top of each length's range."""

import random
import re
from dataclasses import replace
from itertools import product

import gmpy2
import pytest
from cards import H100_CUDA, H100_OPENCL, SMALL_CARD
from host_device import HostDevice

import scops
from scops.fft.cells import Packing
from scops.fft.chip import Staging
from scops.fft.fields import FP64, NTT
from scops.mersenne import catalogue
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.engine import TwoPassEngine
from scops.mersenne.two_pass.passes import column_pass, row_pass
from scops.mersenne.two_pass.plan import Plan

PREFETCHING = Staging(Packing.SPLIT, tables_on_chip=True, prefetches=True, factored=True)
# What large transforms use, at sizes that compile quickly.
FEATURES = {
    "prefetch and hand-over": Plan(FP64, 112, 64, 7, 4, 4, 2, 2, 13, PREFETCHING, PREFETCHING, True, kept_share=0.25),
    "short of local memory": Plan(FP64, 96, 32, 6, 4, 4, 1, 2, 0, Staging(Packing.HALVED), Staging(Packing.QUARTERED)),
    "integers": Plan(NTT, 128, 128, 4, 4, 4, 2, 4, 0, Staging(Packing.WHOLE), Staging(Packing.QUARTERED), True),
}
PAIRED = Staging(Packing.WHOLE, tables_on_chip=True, prefetches=True, teams=2)
# The second has more parked digits than docks for them, and an even radix.
TEAMS = {
    "radix 7": Plan(FP64, 112, 128, 7, 4, 4, 2, 4, 14, PAIRED, PAIRED, True, 1, 0.25),
    "radix 6": Plan(FP64, 384, 64, 6, 8, 4, 2, 2, 30, replace(PAIRED, factored=True), PAIRED, True, 1, 0.25),
}
teams = pytest.mark.parametrize("plan", TEAMS.values(), ids=TEAMS)
features = pytest.mark.parametrize("plan", FEATURES.values(), ids=FEATURES)
# Between them, these have every odd factor up to 15.
LENGTHS = [(FP64, 288), (FP64, 704), (FP64, 1664), (FP64, 2560), (FP64, 7680), (FP64, 14336)]
LENGTHS += [(NTT, 8192), (NTT, 3072), (NTT, 7168), (NTT, 1152)]


def top_exponent(plan):
    return int(gmpy2.prev_prime(planner.largest_exponent(plan.field, plan.words) + 1))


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


@pytest.mark.parametrize(("field", "words"), LENGTHS, ids=lambda value: getattr(value, "name", value))
def test_planned_transforms_square_random_numbers_as_gmp_does(device, field, words):
    limits = SMALL_CARD if device.kind == "cpu" else device.limits
    assert_agrees_with_gmp(next(planner.plans(field, words, limits)), device, limits)


@pytest.mark.parametrize("seed", range(4))
def test_a_sample_of_the_shapes_that_the_planner_offers_squares_as_gmp_does(cpu, seed):
    draw = random.Random(seed)
    limits = draw.choice([SMALL_CARD, replace(H100_OPENCL, compute_units=1, cache=1024, subgroup_width=1)])
    plans = planner.plans(FP64, draw.choice(planner.LENGTHS[:64]), limits)
    # Shapes with 32 points in a work-item take ten times as long to compile.
    quick = [plan for plan in plans if max(plan.carry_radix, plan.column_points, plan.row_points) <= 16]
    assert_agrees_with_gmp(draw.choice(quick), cpu, limits)


@features
def test_each_use_of_the_chip_gives_the_same_answers(device, plan):
    assert_agrees_with_gmp(plan, device, device.limits)


@features
def test_kernels_translated_to_cuda_give_the_same_answers(plan):
    """The host runs one group after another, so nearly every seam is mended by the group that parked it."""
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
    plan = next(planner.plans(FP64, 15 << 19, limits))
    exponent, x = 136279841, gmpy2.mpz(random.Random(2).getrandbits(136279841))
    engine = TwoPassEngine(exponent, plan, cpu, replace(limits, subgroup_width=1))
    engine.load(0, x)
    engine.square(0, 1)
    high, low = gmpy2.f_divmod_2exp(x * x, exponent)
    wrong_bits = gmpy2.hamdist(engine.read(0), (high + low) % gmpy2.bit_mask(exponent))
    assert wrong_bits == 0


def test_a_large_carry_radix_and_wide_carries_give_the_same_answers(device, monkeypatch):
    monkeypatch.setattr(Plan, "carry_bytes", lambda plan, exponent: 8)
    assert_agrees_with_gmp(Plan(FP64, 84, 16, 21, 4, 4, 2, 2), device, device.limits)


@pytest.mark.parametrize("field", [FP64, NTT], ids=lambda field: field.name)
def test_a_composite_exponent_at_the_bottom_of_a_range_gives_the_same_answers(device, field):
    """Here the exponent shares a factor with an FP64 length, so several words have a weight of exactly one."""
    plan = Plan(field, 24 if field is FP64 else 32, 8, 6 if field is FP64 else 4, 4, 4, 2, 1)
    assert_agrees_with_gmp(plan, device, device.limits, exponent=planner.smallest_exponent(plan.words) + 3)


@pytest.mark.parametrize("name", ["prefetch and hand-over", "integers"])
def test_a_number_whose_digits_are_all_alike_multiplies_as_gmp_does_at_the_bottom_of_a_range(device, name):
    """Its carries are the largest that there can be, and the digits at the seams must hold them."""
    exponent = int(gmpy2.next_prime(planner.smallest_exponent(FEATURES[name].words)))
    engine, modulus = TwoPassEngine(exponent, FEATURES[name], device, device.limits), gmpy2.bit_mask(exponent)
    third = modulus // 3
    for factor in (third, 2 * third):
        engine.load(0, third)
        engine.load(1, factor)
        engine.multiply(0, 1)
        assert engine.read(0) == third * factor % modulus


@pytest.mark.parametrize("field", [FP64, NTT], ids=lambda field: field.name)
def test_a_length_that_is_too_short_shows_in_the_round_off(device, field):
    plan = Plan(field, 16, 8, 4, 4, 4, 2, 1)
    exponent = top_exponent(plan) + 2 * plan.words
    engine = TwoPassEngine(exponent, plan, device, device.limits)
    engine.load(0, gmpy2.mpz(random.Random(3).getrandbits(exponent)))
    engine.square(0, 10, careful=True)
    assert engine.round_off() > 0.4
    assert engine.round_off() == 0


def test_long_integer_digits_with_runs_of_ones_square_as_gmp_does(device):
    """Random digits meet these once in a hundred million."""
    exponent = 10007
    engine = TwoPassEngine(exponent, Plan(NTT, 16, 8, 4, 4, 4, 2, 1), device, device.limits)
    modulus = gmpy2.bit_mask(exponent)
    for bits, offset, sign in product(range(29, 41), range(-5, 6), (1, -1)):
        x = sign * (2**bits + offset) % modulus
        engine.load(0, x)
        assert engine.read(0) == x
        engine.square(0, 1)
        assert engine.read(0) == x * x % modulus


def test_a_device_without_doubles_completes_a_test_with_kernels_that_use_none(cpu, set_limits):
    set_limits(fp64_rate=0)
    result = scops.prp(9941, cpu)
    assert (result.is_prime, result.plan[:4]) == (True, "ntt:")
    plan = catalogue.named(result.plan, 9941, cpu.limits)
    for source in row_pass(plan, cpu.limits).sources + column_pass(plan, 9941, cpu.limits).sources:
        code = re.sub(r'//.*|".*"', "", source.flattened())
        code = code.replace("double rough_reciprocal(double x)", "")  # which only a device with FP64 sees
        assert not re.search(r"double|\b\d+\.\d", code)


def test_integer_butterflies_of_more_than_8_points_give_the_same_answers(cpu):
    """They need general roots of unity, and more folds."""
    assert_agrees_with_gmp(Plan(NTT, 32, 8, 16, 4, 4, 2, 1), cpu, cpu.limits)
