"""Levels, classes and rounds tile a range of factors with no gap."""

from collections import deque

import gmpy2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.mersenne.tf import finder
from scops.mersenne.tf.classes import Level, class_of
from scops.mersenne.tf.sweeper import CandidateSpan, sieving_primes

exponents = st.one_of(st.integers(96, 10**4), st.integers(96, 2**32 - 6)).map(lambda n: int(gmpy2.next_prime(n)))


def is_candidate(f):
    return f % 8 in (1, 7) and gmpy2.gcd(f, 3 * 5 * 7 * 11) == 1


def members(level):
    spans = (level.span(number) for number in level.classes)
    return [2 * (k + 4620 * i) * level.exponent + 1 for k, length in spans for i in range(length)]


@given(exponents, st.integers(0, 14))
def test_the_classes_of_all_levels_hold_each_candidate_once(p, more_bits):
    top = (2 * p).bit_length() + more_bits
    found = [(f, bits) for bits in range(top + 1) for f in members(Level(p, bits))]
    assert sorted(found) == [(f, f.bit_length()) for f in range(2 * p + 1, 2**top, 2 * p) if is_candidate(f)]


@given(exponents, st.integers(50, 95), st.integers(0, 959))
def test_a_class_reaches_both_ends_of_a_high_level(p, bits, index):
    level = Level(p, bits)
    assert len(level.classes) == 960
    k, length = level.span(level.classes[index])
    before, first, last, after = (2 * (k + 4620 * i) * p + 1 for i in (-1, 0, length - 1, length))
    assert before < 2 ** (bits - 1) < first <= last < 2**bits < after
    assert is_candidate(first)
    assert class_of(p, last) == level.classes[index]


def test_the_published_example_has_its_class_and_credit():
    assert class_of(50804297, 180620316395899877719) == 3387
    assert Level(50804297, 68).ghz_days == pytest.approx(0.58835, abs=1e-5)


@given(st.lists(st.integers(0, 30), max_size=300), st.lists(st.integers(1, 5000), min_size=1))
def test_rounds_of_any_lengths_take_each_candidate_once_and_in_order(lengths, rounds):
    def ks(spans):
        return [k + 4620 * i for k, length in spans for i in range(length)]

    whole = [CandidateSpan(number, length) for number, length in enumerate(lengths)]
    left, taken = deque(whole), []
    while left:
        taken += (spans := finder._take(left, most := rounds[len(taken) % len(rounds)]))
        assert len(ks(spans)) <= most
    assert ks(taken) == ks(whole)


def test_the_sieving_primes_start_where_the_classes_end():
    assert sieving_primes(2**14).tolist() == [n for n in range(13, 2**14) if gmpy2.is_prime(n)]
