"""The sieve and each modular kernel against Python's integers."""

import functools
import random
from dataclasses import replace

import gmpy2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cards import H100_CUDA, SMALL_CARD
from host_device import HostDevice
from scops.base.errors import CheckFailed
from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.mersenne.tf import bipartite, known, plan, sweeper
from scops.mersenne.tf.arithmetic import FAMILIES, of_kernel
from scops.mersenne.tf.classes import Level
from scops.mersenne.tf.plan import TfPlan
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper

KERNELS = {kernel: family for family, kernels in FAMILIES.items() for kernel in kernels}
EXPONENTS = [59, 89, 97, 65537, 4194319, 2**27 - 39, 2**27 + 29, 189812501, 332192831, 2**31 - 1, 2**32 - 5]
# A card's layout with all three tiers of the sieve, and several slabs in a chunk, at a size for the CPU.
LITTLE_CARD = replace(SMALL_CARD, compute_units=2, cache=1 << 19)


@functools.cache
def sweeper_on(device, family, like_a_card=True):
    if like_a_card and device.kind == "cpu":
        return Sweeper(device, TfPlan(family, 19, 20, LITTLE_CARD))
    return Sweeper(device, plan.named(family, Level(136279841, 77), device.limits))


def candidates(p, span):
    return [2 * (span.k + 4620 * i) * p + 1 for i in range(span.length)]


def survivors(p, span, depth):
    """The indices that no prime from 13 up to 2^depth strikes."""
    alive, first, s = np.ones(span.length, bool), 2 * span.k * p + 1, 11
    while (s := int(gmpy2.next_prime(s))) < 1 << depth:
        if s != p:
            alive[-first * pow(9240 * p, -1, s) % s :: s] = False
    return np.flatnonzero(alive).tolist()


def windows(level, length):
    """At the very bottom and top of a level."""
    spans = [CandidateSpan(*level.span(number)) for number in level.classes]
    k, whole = max(spans, key=lambda span: span.k + 4620 * span.length)
    length = min(length, whole)
    return [CandidateSpan(min(spans).k, length), CandidateSpan(k + 4620 * (whole - length), length)]


def is_near_miss(arithmetic, f, bits):
    """True if it has to be reported and False if it must not be. None where a result has two forms that differ."""
    p = arithmetic.level.exponent
    if arithmetic.kernel.startswith("int"):
        if arithmetic.kernel == "int78":
            excess = pow(2, 1 - p, f) - 2
        else:
            excess = pow(2, -p * ((90 if arithmetic.kernel == "int87" else 100) // p + 1), f) - 1
        return excess % 2**bits == 0 or (None if 0 in ((excess - f) % 2**bits, (excess + f) % 2**bits) else False)
    x = (pow(2, p + 1, f) + f // 2) % f - f // 2
    b = (x + arithmetic.radix // 2) % arithmetic.radix - arithmetic.radix // 2
    is_unique = abs(x) < (1.499 - arithmetic.growth) * f and abs(b) < 0.499 * arithmetic.radix
    return (b - 2) % 2**bits == 0 if is_unique else None


def assert_reports_agree(chosen, spans, bits):
    arithmetic, reported = chosen.arithmetic, set(chosen.sweep(spans, bits).reported)
    searched = [f for span in spans for f in candidates(arithmetic.level.exponent, span)]
    assert reported <= set(searched)
    assert [f for f in reported if is_near_miss(arithmetic, f, bits) is False] == []
    due = {f for f in searched if is_near_miss(arithmetic, f, bits) and gmpy2.is_prime(f)}
    assert due
    assert due <= reported
    assert all(arithmetic.may_report(f, bits) for f in reported)


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_published_factor_is_found_by_every_kernel_that_takes_its_size(device, kernel):
    rows = known.rows(kernel)
    assert len(rows) == {"fp64": 18, "fp64w": 21, "int78": 10, "int87": 48, "int95": 53}[kernel]
    for like_a_card in {False, device.kind == "cpu"}:
        for arithmetic, factor in rows:
            assert pow(2, arithmetic.level.exponent, factor) == 1
            known.find(sweeper_on(device, KERNELS[kernel], like_a_card), arithmetic, factor, plan.DEEPEST)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_built_for_one_exponent_finds_its_factor(device, kernel):
    for arithmetic, factor in known.rows(kernel)[-1 if device.kind == "cpu" else -2 :]:
        known.find(sweeper_on(device, KERNELS[kernel]), arithmetic, factor, plan.DEEPEST, unrolled=True)


@pytest.mark.parametrize("kernel", KERNELS)
def test_near_misses_agree_with_python_at_both_ends_of_each_kernels_range(device, kernel):
    chosen = sweeper_on(device, KERNELS[kernel])
    for p in EXPONENTS:
        taken = [each for bits in range(p.bit_length() + 25, 96) if (each := of_kernel(kernel, Level(p, bits)))]
        taken = [each for each in taken if each.level.classes]
        for arithmetic in taken[:1] + taken[-1:]:
            chosen.configure(arithmetic, 14)
            assert_reports_agree(chosen, windows(arithmetic.level, 1500), 3)


@settings(max_examples=12)
@given(st.sampled_from(EXPONENTS[2:]), st.integers(70, 95), st.sampled_from([10, 12, 17, 20]), st.data())
def test_launches_of_any_length_leave_exactly_the_survivors_of_a_plain_sieve(device, p, bits, depth, data):
    chosen, level = sweeper_on(device, "int", data.draw(st.booleans())), Level(p, bits)
    segment = chosen.plan.segment
    lengths = st.one_of(st.integers(1, 70), st.sampled_from([segment, segment + 1]), st.integers(1, 3 * segment))
    spans = [CandidateSpan(level.span(level.classes[n])[0], data.draw(lengths)) for n in range(1 + (depth < 20))]
    chosen.configure(of_kernel("int95", level), depth)
    swept = chosen.sweep(spans, 0, data.draw(st.sampled_from([1, 2 * segment, None])))
    due = [2 * (span.k + 4620 * i) * p + 1 for span in spans for i in survivors(p, span, chosen.depth)]
    assert (sorted(swept.reported), swept.survivors) == (sorted(due), len(due))


def test_the_far_end_of_a_long_span_is_sieved_like_its_start(device):
    """Over more than one chunk of several slabs, which is what the fractions of the sieve have to last for."""
    chosen, level = sweeper_on(device, "int"), Level(136279841, 77)
    chosen.configure(of_kernel("int87", level), 22)
    k, far, window = level.span(level.classes[0])[0], chosen.plan.chunk * 5 // 4, 10**6
    with_it, without = (chosen.sweep([CandidateSpan(k, length)], 25).survivors for length in (far + window, far))
    assert with_it - without == len(survivors(level.exponent, CandidateSpan(k + 4620 * far, window), chosen.depth))


@pytest.mark.parametrize("capacity", [1, 3])
def test_no_report_is_lost_however_small_the_buffer(device, capacity, monkeypatch):
    monkeypatch.setattr(sweeper, "CAPACITY", capacity)
    chosen, level = Sweeper(device, sweeper_on(device, "int").plan), Level(113, 40)
    chosen.configure(of_kernel("int87", level), 10)
    spans = windows(level, 100)
    due = [candidates(113, span)[i] for span in spans for i in survivors(113, span, 10)]
    assert sorted(chosen.sweep(spans, 0).reported) == sorted(due)


def test_a_sieve_that_strikes_nothing_is_noticed_and_harms_no_later_sweep(device):
    chosen, level = sweeper_on(device, "int"), Level(136279841, 77)
    chosen.configure(of_kernel("int87", level), 10)
    chosen._ends = [0, 0, 1]
    with pytest.raises(CheckFailed, match="far too many"):
        chosen.sweep(windows(level, 10**5), 20)
    chosen.configure(of_kernel("int87", level), 10)
    assert_reports_agree(chosen, windows(level, 1500), 3)


@pytest.mark.parametrize(("kernel", "limbs", "limb_bits"), [("int87", 3, 30), ("int95", 4, 25)])
def test_an_integer_squaring_is_right_for_limbs_of_all_ones_and_all_zeros(device, kernel, limbs, limb_bits):
    text = """#define EACH_SQUARING_BUT_LAST(n)  if (0) for (int n = 0;;)
    #define DOUBLINGS 0
    #include "integers.cl"
    kernel void square_once(global uint *numbers) {
      global uint *f = numbers + 2 * LIMBS * get_global_id(0), *x = f + LIMBS;
      Candidate c;
      uint first[LIMBS], stride[] = {0, 0};
      FOR(j, LIMBS) first[j] = f[j], c.x[j] = x[j];
      begin(&c, first, stride, 0);
      reduce(&c, true, get_global_id(0) % 2);
      FOR(j, LIMBS) x[j] = c.x[j];
    }"""
    source = sweeper_on(device, "int").plan.source(of_kernel(kernel, Level(113, 40)), unrolled=False)
    program, chance = device.build(Source(text, defines=source.defines, headers=source.headers)), random.Random(0)
    radix, ones = 1 << limbs * limb_bits, (1 << limb_bits) - 1

    def patterned():
        return sum(chance.choice([0, ones, ones, chance.randint(0, ones)]) << limb_bits * n for n in range(limbs))

    moduli = [patterned() % (radix // 8) & ~7 | chance.choice([1, 7]) for _ in range(4096)]
    cases = [(f, chance.choice([2 * f - 1, f, 0, patterned() % (2 * f), patterned() % (2 * f)])) for f in moduli]
    numbers = [[[value >> limb_bits * n & ones for n in range(limbs)] for value in case] for case in cases]
    program["square_once"](array := device.array(np.array(numbers, np.uint32)), global_size=len(cases))
    for number, ((f, x), (_, digits)) in enumerate(zip(cases, array.get().tolist(), strict=True)):
        result = sum(digit << limb_bits * n for n, digit in enumerate(digits))
        assert (result * radix - (x * x << number % 2)) % f == 0
        assert result < 2 * f


def test_a_bipartite_squaring_is_right_and_bounded_for_words_of_all_ones_and_all_zeros(device):
    text = """#define EACH_SQUARING_BUT_LAST(n)  if (0) for (int n = 0;;)
    #define DOUBLINGS 0
    #include "bipartite.cl"
    kernel void square_once(global uint *numbers) {
      global uint *f = numbers + 6 * get_global_id(0), *x = f + 3;
      Candidate c;
      uint first[3], stride[] = {0, 0};
      FOR(j, 3) first[j] = f[j], c.x[j] = x[j];
      begin(&c, first, stride, 0);
      square(&c, get_global_id(0) % 2);
      FOR(j, 3) x[j] = c.x[j];
    }"""
    program = device.build(Source(text, defines={"LANES": 1}, headers=kernel_files("scops.mersenne.tf")))
    taken = [bits for bits in range(2, 96) if of_kernel("int78", Level(136279841, bits))]
    assert taken == list(range(69, 79))
    chance, ones = random.Random(0), 2**32 - 1

    def patterned(least, most):
        """A number near one end of the range or between them, with low words that make or just avoid carries."""
        low = sum(chance.choice([0, 1, ones, ones, 2**31, chance.randint(0, ones)]) << 32 * n for n in range(2))
        return min(max(chance.choice([least, most, chance.randint(least, most)]) >> 64 << 64 | low, least), most)

    sizes = chance.choices([taken[0], taken[-1]], k=8192)
    moduli = [patterned(1 << bits - 1, (1 << bits) - 1) & ~7 | chance.choice([1, 7]) for bits in sizes]
    cases = [(f, patterned(0, int(bipartite.GROWTH * f))) for f in moduli]
    numbers = [[[value >> 32 * n & ones for n in range(3)] for value in case] for case in cases]
    program["square_once"](array := device.array(np.array(numbers, np.uint32)), global_size=len(cases))
    for number, ((f, x), (_, words)) in enumerate(zip(cases, array.get().tolist(), strict=True)):
        result = sum(word << 32 * n for n, word in enumerate(words))
        assert ((result << 64) - (x << number % 2) ** 2) % f == 0
        assert result < bipartite.GROWTH * f


@pytest.mark.parametrize("kernel", ["fp64w", "int78", "int87"])
def test_the_cuda_translation_gives_the_same_reports(kernel):
    limits = replace(H100_CUDA, compute_units=1, cache=1 << 19, group_size=64)
    chosen, level = Sweeper(HostDevice(), TfPlan(KERNELS[kernel], 19, 20, limits)), Level(332192831, 78)
    chosen.configure(of_kernel(kernel, level), 20)
    assert_reports_agree(chosen, windows(level, 3000), 3)
