"""The arithmetic of ntt.cl at the ends of its ranges, which random residues next to never reach."""

import random

import numpy as np
import pytest

from scops.compiler.source import Source
from scops.fft.generator import generate
from scops.fft.roots import mersenne_roots
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan
from scops.mersenne.engine.two_pass.ntt import NTT

M61, M31, UNIT, EXCESS = 2**61 - 1, 2**31 - 1, 2**60, 2**20
POINT = np.dtype([("big", np.int64, 2), ("small", np.uint32, 2), ("padding", np.uint32, 2)])
CASES = 2048
KERNELS = """
#include "field.cl"
kernel void multiply(global cx *a, global const cx *b) {
  a[get_global_id(0)] = mul(a[get_global_id(0)], twiddle_of(b[get_global_id(0)]));
}
kernel void squares(global cx *a) { a[get_global_id(0)] = square(a[get_global_id(0)]); }
kernel void transform(global cx *a) {
  cx v[FIRST_RADIX];
  FOR(i, FIRST_RADIX) v[i] = copy_of(a[FIRST_RADIX * get_global_id(0) + i]);
  first_dft(v, PLAIN, 0);
  FOR(i, FIRST_RADIX) a[FIRST_RADIX * get_global_id(0) + i] = v[i];
}
"""


def run(device, name, *inputs, radix=8):
    headers = generate(InterleavedPlan(NTT, 8 * radix, 64, radix, 8, 8, 2, 1).column_layout, 1, 1).headers
    program = device.build(Source(KERNELS.replace("kernel void", "SCALAR_KERNEL void"), headers=headers))
    arrays = [device.array(points.view(np.uint64)) for points in inputs]
    program[name](*arrays, global_size=CASES, local_size=64)
    return arrays[0].get().view(POINT)


def extremes(count, units, seed):
    """Values of up to so many units, most with all bits of a limb set or clear."""
    draw, points = random.Random(seed), np.zeros(count, POINT)
    limits = [-units * UNIT, units * UNIT, *(k * UNIT for k in range(-units, units + 1))]

    def big():
        limit = draw.choice(limits)
        inward = draw.choice([0, 0, 1, 2**29, 2**30, 2**30 + 1, 2**31, draw.getrandbits(60)])
        return limit - (inward if limit > 0 else -inward) + draw.choice([0, 0, -1, 1, -EXCESS, EXCESS])

    points["big"] = [(big(), big()) for _ in range(count)]
    points["small"] = [draw.choices([0, 1, M31 - 1, M31, draw.randrange(M31)], k=2) for _ in range(count)]
    return points


def product(a, b):
    (x, y), (u, v) = (np.moveaxis(each.astype(object), -1, 0) for each in (a, b))
    return np.stack([x * u - y * v, x * v + y * u], axis=-1)


def assert_equal_within(units, found, expected):
    for part, modulus in (("big", M61), ("small", M31)):
        assert not ((found[part].astype(object) - expected(part)) % modulus).any()
    assert np.abs(found["big"]).max() <= units * UNIT + 2**34
    assert found["small"].max() <= M31


def test_a_product_of_any_point_and_a_folded_one_is_right_and_folded(device):
    a, b = extremes(CASES, 6, seed=1), extremes(CASES, 1, seed=2)
    assert_equal_within(1, run(device, "multiply", a, b), lambda part: product(a[part], b[part]))


def test_a_square_is_right_and_folded(device):
    a = extremes(CASES, 1, seed=3)
    assert_equal_within(1, run(device, "squares", a), lambda part: product(a[part], a[part]))


@pytest.mark.parametrize("radix", [6, 7, 8, 9, 16])
def test_a_butterfly_is_right_and_stays_in_range(device, radix):
    a = extremes(radix * CASES, 1, seed=4)
    a["big"] += np.random.default_rng(5).integers(-2, 3, a["big"].shape) * M61

    def expected(part):
        roots = mersenne_roots(np.outer(range(radix), range(radix)), radix, 61 if part == "big" else 31)
        return product(a[part].reshape(-1, 1, radix, 2), roots).sum(axis=2).reshape(-1, 2)

    assert_equal_within(6, run(device, "transform", a, radix=radix), expected)
