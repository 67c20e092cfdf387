"""The primes and the codelets of the planar FFTs, at the ends of their ranges, which random residues never reach."""

import itertools
import random

import gmpy2
import numpy as np
import pytest

from scops.compiler.source import Source
from scops.fft.planar.codelets import dft_gain, standard_codelets
from scops.fft.planar.primes import PRIME_BOUNDS, FftPrime, largest_primes
from scops.fft.planar.rings import ModularRing, Size
from scops.fft.planar.stages import PlanarStages
from scops.mersenne.engine.two_pass.mixed import MIXED
from scops.mersenne.engine.two_pass.planar.pointwise import row_codelets

CASES = 512
KERNEL = """
#include "planes.cl"
#include "row_codelets.h"
SCALAR_KERNEL void run(global Point *points, uint number, int job) {
  global Point *own = points + 16 * get_global_id(0);
  const Plane plane = prime_plane(number);
  Point v[16];
  FOR(j, 16) v[j] = own[j];
  if (job > 0) dft_of_size(plane, v, job);
  else multiply(plane, v, v[8]), multiply_conjugate(plane, v + 1, v[8]), centre(plane, v + 2),
       square_pair(plane, v + 3, v + 4, v[8]);
  FOR(j, 16) own[j] = v[j];
}
"""
# The first order has every radix, and primes near 2^29. The second has so few primes that they need other reductions.
ORDERS = {
    "near": (720720, PRIME_BOUNDS[-1], (3, 7, 9, 10, 11, 12, 13, 14, 15, 16)),
    "far": (15 << 20, PRIME_BOUNDS[-1], (5, 6, 8, 16)),
    "around 2^28": (9 << 18, PRIME_BOUNDS[2], (8, 12, 16)),
    "around 2^27": (9 << 18, PRIME_BOUNDS[0], (12, 16)),
}


def extremes(draw, largest, count):
    def one():
        return draw.choice([-1, 1]) * draw.choice([largest, largest, largest - 1, draw.randrange(largest), 0])

    cases = [[(one(), one()) for _ in range(count)] for _ in range(CASES - 4)]
    alike = ([(x * largest, y * largest)] * count for x, y in itertools.product((-1, 1), repeat=2))
    return np.array([*cases, *alike], object)


def times(a, b):
    return np.stack([a[..., 0] * b[..., 0] - a[..., 1] * b[..., 1], a[..., 0] * b[..., 1] + a[..., 1] * b[..., 0]], -1)


@pytest.mark.parametrize(("order", "bound", "radices"), ORDERS.values(), ids=ORDERS)
def test_codelets_are_exact_for_the_largest_inputs_that_they_take(device, order, bound, radices):
    primes, draw = largest_primes(order, bound), random.Random(1)
    ring = ModularRing(primes)
    headers = PlanarStages((4, 4), 1, 4, 1).headers(primes, 0, 1)
    headers["codelets.h"] = standard_codelets(frozenset(radices), primes)
    headers["row_codelets.h"] = "\n".join(row_codelets(4, primes))
    kernel = device.build(Source(KERNEL, headers=headers))["run"]

    def run(points, number, job):
        array = device.array(points.astype(np.int32))
        kernel(array, number, job, global_size=CASES, local_size=64)
        return array.get().astype(object)

    for number, prime in enumerate(primes):
        largest, q = {size: ring.bounds(size)[number][1] for size in Size}, prime.q
        for n in radices:
            points = extremes(draw, largest[Size.REDUCED], 16)
            roots = prime.roots(np.outer(range(n), range(n)), n).astype(object)
            assert not ((run(points, number, n)[:, :n] - times(points[:, None, :n], roots).sum(2)) % q).any()

        points = np.hstack([extremes(draw, largest[Size.ANY], 8), extremes(draw, largest[Size.TWIDDLE], 8)])
        found, scale = run(points, number, 0)[:, :5], pow(2, -32, q)
        a, b, c, u, v, w = (points[:, j] for j in (0, 1, 2, 3, 4, 8))
        d = times(times(u - v, u - v), scale * w + np.array([pow(4, -1, q), 0]))
        products = [times(a, w), times(b, w * [1, -1]), c << 32, times(u, u) - d, times(v, v) - d]
        assert not ((found - scale * np.stack(products, 1)) % q).any()
        assert abs(found).max() <= largest[Size.REDUCED]


def test_every_length_has_primes_with_the_right_roots_and_codelets_that_cannot_overflow():
    """The generator follows an interval for every value, and raises OverflowError where one outgrows 32 bits."""
    for words, bound in itertools.product(MIXED.lengths, PRIME_BOUNDS):
        order, primes = words // 2, largest_primes(words // 2, bound)
        if len(primes) < 2:
            assert bound < PRIME_BOUNDS[-1]
            continue
        for prime in primes:
            assert gmpy2.is_prime(prime.q)
            assert pow(int(prime.roots_of_two(1)), words, prime.q) == 2
            assert prime.roots([order // 4, order // 2], order).tolist() == [[0, prime.q - 1], [prime.q - 1, 0]]
        if bound < PRIME_BOUNDS[-1] and words < 2**20 and words % 15:  # all short lengths have nearly the same primes
            continue
        assert standard_codelets(frozenset(n for n in range(2, 17) if order % n == 0), primes)
        assert row_codelets(16, primes)


def test_primes_that_are_too_large_for_the_codelets_are_refused():
    candidates = (q for q in range(2**30 - 1, 0, -1024) if gmpy2.is_prime(q))
    with pytest.raises(OverflowError):
        row_codelets(16, tuple(FftPrime(q, 1024) for q in itertools.islice(candidates, 2)))


def test_the_gain_of_an_fp32_codelet_is_that_of_its_rounded_constants():
    """A quarter of the paths through a DFT of 8 points pass the one constant that it has."""
    assert dft_gain(4) == 1
    assert dft_gain(8) - 1 == pytest.approx((float(np.float32(0.5**0.5)) * 2**0.5 - 1) / 4, rel=1e-6)
