"""The primes, the pairs that cover them, and the bounds."""

import math

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scops.mersenne.numbers import primes
from scops.mersenne.pm1 import pairing, stage1
from scops.mersenne.pm1.bounds import best_bounds, estimate


def primes_by_gmp(low, high):
    found, prime = [], gmpy2.next_prime(low)
    while prime <= high:
        found.append(int(prime))
        prime = gmpy2.next_prime(prime)
    return found


def assert_covered(layout, low, high):
    """Also by the time that a checkpoint would claim it. Returns the number of terms."""
    steps, reached = list(pairing.giant_steps(layout, low, high)), {}
    assert [m for m, _ in steps] == list(range(layout.first_step(low), layout.first_step(low) + len(steps)))
    for m, babies in reversed(steps):
        for baby in babies:
            centre, j = m * layout.stride, layout.babies[baby]
            reached[abs(centre - j)] = reached[centre + j] = centre
    assert [q for q in primes_by_gmp(low, high) if reached.get(q, math.inf) - layout.reach > q] == []
    return sum(len(babies) for _, babies in steps)


@given(st.integers(0, 100) | st.integers(0, 10**10), st.integers(0, 3000))
@settings(max_examples=50)
def test_the_sieve_gives_the_primes_that_gmp_does(low, length):
    assert primes.between(low, low + length).tolist() == primes_by_gmp(low, low + length)


@given(st.integers(3, 3000))
@settings(max_examples=30)
def test_stage_1_has_every_prime_power_up_to_b1(b1):
    assert stage1.smooth_exponent(101, b1) == 202 * math.lcm(*range(1, b1 + 1))


@given(
    b1=st.integers(3, 14) | st.integers(3, 10**6),
    skipped=st.just(0) | st.integers(0, 10**9),
    length=st.integers(1, 300) | st.integers(1, 30_000),
    babies=st.integers(1, 30) | st.integers(1, 3000),
    aim=st.sampled_from([1, 10**4]),  # to get the layouts of long ranges too
    segment=st.integers(500, 40_000),
)
@settings(max_examples=150)
def test_every_prime_is_covered_for_any_memory(b1, skipped, length, babies, aim, segment):
    low = b1 + skipped
    layout = pairing.best_layout(low, low + aim * length, b1, babies)
    assert len(set(layout.babies)) == layout.size <= babies
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairing, "_SEGMENT", segment)
        patch.setattr(pairing, "_LEAST_SEGMENT_STRIDES", 0)
        assert_covered(layout, low, low + length)


@pytest.mark.parametrize(("babies", "most_terms"), [(105, 0.68), (1100, 0.64)], ids=["8GB", "80GB"])
def test_most_primes_are_paired_at_record_size(babies, most_terms):
    layout, low, high = pairing.best_layout(500_000, 15_000_000, 500_000, babies), 7_000_000, 8_100_000
    assert assert_covered(layout, low, high) < most_terms * len(primes.between(low, high))


@pytest.mark.parametrize(
    ("b1", "b2", "percent"), [(500_000, 500_000, 1.2), (500_000, 15_000_000, 3.2), (700_000, 105_000_000, 4.7)]
)
def test_the_chance_of_a_factor_is_that_of_an_independent_integration(b1, b2, percent):
    assert 100 * estimate(136279841, 77, b1, b2).chance == pytest.approx(percent, abs=0.05)


def test_no_bounds_nearby_save_more_than_the_chosen_ones():
    exponent = 136279841
    best = best_bounds(exponent, 77, 1)
    for b1, b2 in [(1.5, 1), (1 / 1.5, 1), (1, 1.5), (1, 1 / 1.5), (2, 2), (0.5, 0.5)]:
        other = estimate(exponent, 77, int(b1 * best.b1), int(b2 * best.b2))
        assert other.chance * exponent - other.squarings < best.chance * exponent - best.squarings
    assert best_bounds(exponent, 77, 2).b1 > best.b1 > best_bounds(exponent, 82, 1).b1


def test_a_given_bound_is_kept_and_the_least_are_taken_where_nothing_is_saved():
    assert best_bounds(136279841, 77, 0).b2 == 1000
    assert best_bounds(1000003, 70, 1, b1=5000).b1 == 5000
    with_b2 = best_bounds(136279841, 77, 1, b2=777)
    assert with_b2.b1 <= with_b2.b2 == 777
