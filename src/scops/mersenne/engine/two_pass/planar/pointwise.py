"""The codelets of the row pass: its twiddles, and its products. kernels/planar_rows.cl has the formulas."""

import functools
from collections.abc import Sequence

from scops.fft.planar.codelets import Complex, Operand, codelet, cross, dot, multiply, square, sub
from scops.fft.planar.primes import FftPrime
from scops.fft.planar.rings import Ring, Size, Term


@functools.lru_cache(maxsize=16)
def row_codelets(points: int, primes: tuple[FftPrime, ...]) -> list[str]:
    u, v, a, b = Operand("u", Size.ANY, 1), Operand("v", Size.ANY, 1), Operand("a", Size.ANY), Operand("b", Size.ANY)
    root, twiddle = Operand("root", Size.TWIDDLE), Size.TWIDDLE
    return [
        codelet("multiply_twiddles", [Operand("w", twiddle, 1), root], _multiply_twiddles, twiddle, primes),
        codelet(
            "twiddle_powers", [Operand("w", None, points), root], functools.partial(_powers, points), twiddle, primes
        ),
        codelet(
            "find_couplings",
            [Operand("w", None, points // 4), root],
            functools.partial(_couplings, points),
            twiddle,
            primes,
        ),
        codelet("square_pair", [u, v, root], _square_pair, Size.REDUCED, primes),
        codelet("multiply_pair", [u, v, a, b, root], _multiply_pair, Size.REDUCED, primes),
        codelet("subtract", [u, a], lambda ring, x, y: [sub(ring, x, y)], Size.ANY, primes),
    ]


def _multiply_twiddles(ring: Ring, a: Complex, b: Complex) -> list[Complex]:
    return [multiply(ring, a, b)]


def _powers(count: int, ring: Ring, root: Complex) -> list[Complex]:
    """Power 0 is never used, so the root stands in for it."""
    powers = [root, root]
    for n in range(2, count):
        powers.append(multiply(ring, powers[n // 2], powers[n // 2 + 1]) if n % 2 else square(ring, powers[n // 2]))
    return powers


def _couplings(points: int, ring: Ring, root: Complex) -> list[Complex]:
    """W^K / 4 for a work-item's first quarter of frequencies. The others follow by quarter turns."""
    quarter = ring.inverse(4)
    first = Complex(*(dot(ring, [part], [ring.constant(quarter)]) for part in root))
    factors = (
        Complex(*(ring.constant(quarter * part) for part in ring.root(j, points))) for j in range(1, points // 4)
    )
    return [first, *(multiply(ring, root, factor) for factor in factors)]


def _correction(ring: Ring, gap: Complex, coupling: Complex) -> Sequence[Term]:
    """The two parts of -d, unreduced."""
    minus_x = ring.sub(ring.constant(-ring.inverse(4)), coupling.x)
    real = ring.product(gap.x, minus_x, ring.product(gap.y, coupling.y))
    return real, ring.product(gap.y, minus_x, ring.negate(ring.product(gap.x, coupling.y)))


def _narrow(ring: Ring, z: Complex) -> Complex:
    return Complex(*map(ring.narrow, z))


def _square_pair(ring: Ring, u: Complex, v: Complex, coupling: Complex) -> list[Complex]:
    u, v = _narrow(ring, u), _narrow(ring, v)
    x, y = _correction(ring, square(ring, sub(ring, u, v)), coupling)
    return [Complex(ring.reduce(ring.squares(*z, x)), dot(ring, [ring.add(z.x, z.x)], [z.y], y)) for z in (u, v)]


def _multiply_pair(ring: Ring, u: Complex, v: Complex, a: Complex, b: Complex, coupling: Complex) -> list[Complex]:
    u, v, a, b = (_narrow(ring, z) for z in (u, v, a, b))
    x, y = _correction(ring, multiply(ring, sub(ring, u, v), sub(ring, a, b)), coupling)
    return [Complex(cross(ring, z, w, x), dot(ring, z, (w.y, w.x), y)) for z, w in ((u, a), (v, b))]
