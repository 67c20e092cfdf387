"""Against published factorisations."""

import math
from itertools import combinations

import pytest

from scops.base.errors import CheckFailed
from scops.mersenne.numbers.factors import divides, split

PUBLISHED = {
    11: [23, 89],
    23: [47, 178481],
    29: [233, 1103, 2089],
    67: [193707721, 761838257287],
    71: [228479, 48544121, 212885833],
    113: [3391, 23279, 65993, 1868569, 1066818132868207],
}


@pytest.mark.parametrize(("exponent", "primes"), PUBLISHED.items())
def test_every_divisor_is_split_into_its_primes(exponent, primes):
    assert math.prod(primes) == 2**exponent - 1
    for count in range(1, len(primes) + 1):
        for some in combinations(primes, count):
            assert split(exponent, math.prod(some)) == list(some)


@pytest.mark.parametrize("exponent", [2, 3, 13, 127, 521])
def test_a_mersenne_prime_is_no_factor_of_itself(exponent):
    assert split(exponent, 2**exponent - 1) == []


def test_a_mersenne_number_that_resists_splitting_is_no_factor_of_itself():
    assert split(1277, 2**1277 - 1) == []


def test_a_large_part_that_resists_splitting_is_returned_whole():
    assert split(1061 * 11, (2**1061 - 1) * 23) == [23, 2**1061 - 1]


@pytest.mark.parametrize("number", [-23, 0, 1, 2, 47, 23 * 23, 3**9000], ids=lambda number: number % 1000)
def test_what_does_not_divide_is_refused(number):
    assert not divides(11, number)
    with pytest.raises(CheckFailed, match="M11, but is none"):
        split(11, number)


def test_an_exponent_near_2_to_the_32_needs_no_memory():
    exponent = 4294967291  # 3 mod 4, so 2p + 1 divides if it is prime: and it is
    assert split(exponent, 2 * exponent + 1) == [8589934583]
