"""The twiddles and weights of a planar plan. Each table has the layout that its kernel file gives."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scops.fft.digits import evaluate, place_values
from scops.fft.planar.codelets import dft_gain
from scops.fft.planar.primes import Integers
from scops.fft.roots import unit_roots
from scops.mersenne.engine.two_pass.planar.plan import PlanarPlan

Table = NDArray[np.int32]


def dropped_bits(plan: PlanarPlan, exponent: int) -> int:
    """The low bits of a doubled digit that FP32 does without, so that the rest fits 32 bits."""
    return 4 if exponent // plan.words > 28 else 0


def pair_table(plan: PlanarPlan) -> Table:
    """The `pairs` of planar_rows.cl, as [plane][pair][stage][j]."""
    near, rank, far = plan.pair_digits
    butterflies = evaluate(plan.pair_digits, place_values((near, far)))
    lowest = plan.column_stages.frequencies(len(plan.column_radices) - 1)
    rows = np.append(lowest[butterflies] + evaluate(plan.pair_digits, {rank: lowest.size}), plan.rows // 2)
    first, *middle, last = (np.outer(rows, s * np.arange(plan.row_points)) for s in plan.row_stages.strides)
    return np.concatenate([_roots(plan, first), *(_roots(plan, e, less=1) for e in (last, *middle))], axis=2)


def row_twiddles(plan: PlanarPlan) -> Table:
    stages, steps = plan.row_stages, np.arange(plan.row_points)
    later = range(1, len(stages.radices))
    *middle, last = (np.outer(plan.rows * stages.strides[s] * stages.frequencies(s), steps) for s in later)
    return _roots(plan, np.concatenate([*(part.ravel() for part in middle), _in_twos(last)]))


def column_twiddles(plan: PlanarPlan, exponent: int) -> Table:
    first, *middle = _column_exponents(plan)
    phases = np.broadcast_to(_phases(plan, exponent, 2 * plan.columns * np.arange(len(first)))[:, None], first.shape)
    forth, back = (_roots(plan, _in_twos(first), sign * _in_twos(phases)) for sign in (1, -1))
    return np.concatenate([forth, *(_roots(plan, _in_twos(part)) for part in middle), back], axis=1)


def weight_table(plan: PlanarPlan, exponent: int) -> Table:
    """The `weights` of mixed_words.cl, as [column][register][entry]."""
    words, order, primes = plan.words, plan.stored_points, plan.primes
    points = np.arange(plan.columns)[:, None] + order // plan.carry_radix * np.arange(plan.carry_radix)
    phases = _phases(plan, exponent, 2 * points[..., None] + [0, 1])
    # On the way back a residue is also divided by the other prime, and by the scale of the FFTs and the product.
    scales = [2**32 * pow(order * other.q, -1, prime.q) % prime.q for prime, other in (primes, primes[::-1])]
    back = [np.stack(p.shoup(p.roots_of_two(-phases) * scale), -1) for p, scale in zip(primes, scales, strict=True)]
    forth = [np.stack(p.shoup(p.roots_of_two(phases - words)), -1).reshape(*points.shape, 1, 4) for p in primes]
    weights, fixed_point = np.exp2(phases / words), (phases << 31) // words
    real_back = 1 / (weights * order * math.prod(prime.q for prime in primes) * _gain(plan) ** 3)
    real_forth = weights * 2.0 ** (dropped_bits(plan, exponent) - 1)
    reals = [np.concatenate([fixed_point, _float_bits(each)], -1)[..., None, :] for each in (real_back, real_forth)]
    return np.concatenate([np.concatenate(back, -1), reals[0], *forth, reals[1]], axis=2).astype(np.int32)


def _gain(plan: PlanarPlan) -> float:
    """The mean factor by which rounded constants scale an FP32 transform. A product goes through three.

    Left in, this error of about 2e-7 grows with each coefficient, and halves the distance to a wrong rounding.
    """
    gain = math.prod(map(dft_gain, (*plan.column_radices, *plan.row_stages.radices)))
    for exponents in _column_exponents(plan)[1:]:  # the other tables are long or differ by pair, so theirs averages out
        exact = unit_roots(exponents, plan.stored_points)
        gain *= float(np.mean((exact.astype(np.complex64) * exact.conj()).real))
    return gain


def _column_exponents(plan: PlanarPlan) -> list[Integers]:
    """The exponents of the twiddles of each stage but the last, as [butterfly][j]."""
    stages = zip(plan.column_radices[:-1], plan.column_stages.strides, strict=False)
    return [np.outer(np.arange(s), np.arange(radix)) * (plan.stored_points // (s * radix)) for radix, s in stages]


def _phases(plan: PlanarPlan, exponent: int, words: Integers) -> Integers:
    return -exponent * words % plan.words


def _in_twos(values: Integers) -> Integers:
    """Reorders a table from [butterfly][j] to [j / 2][butterfly][j % 2], and flattens it."""
    padded = np.pad(values, ((0, 0), (0, values.shape[1] % 2)))
    return padded.reshape(len(values), -1, 2).transpose(1, 0, 2).ravel()


def _roots(plan: PlanarPlan, exponents: Integers, phases: ArrayLike = 0, less: int = 0) -> Table:
    """W^e 2^(phase / words) for each plane, as (real, imaginary). In FP32, `less` is subtracted before rounding."""
    order, phases = plan.stored_points, np.asarray(phases)
    planes = [p.montgomery(p.roots(exponents, order) * p.roots_of_two(phases)[..., None]) for p in plan.primes]
    real = unit_roots(exponents, order) * np.exp2(phases / plan.words) - less
    return np.array([*planes, _float_bits(np.stack([real.real, real.imag], -1))], np.int32)


def _float_bits(values: NDArray[np.float64]) -> Table:
    return values.astype(np.float32).view(np.int32)
