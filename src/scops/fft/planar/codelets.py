"""Codelets: short DFTs and products of complex numbers as straight-line OpenCL C, for every plane."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scops.fft.planar.primes import FftPrime
from scops.fft.planar.rings import Constant, FloatRing, ModularRing, Ring, Size, Term


class Complex(NamedTuple):
    x: Term
    y: Term


@dataclass(frozen=True)
class Operand:
    """A parameter. With a `count`, it points to so many points, which the results replace."""

    name: str
    size: Size | None  # None if it is only written
    count: int = 0

    @property
    def points(self) -> list[str]:
        return [f"{self.name}[{i}]" for i in range(self.count)] or [self.name]


def codelet(
    name: str,
    operands: Sequence[Operand],
    body: Callable[..., Sequence[Complex]],
    size: Size,
    primes: Sequence[FftPrime],
) -> str:
    """A function of a plane and the operands. `body` takes a ring and all their points, and gives results of `size`."""
    targets = [point for operand in operands if operand.count for point in operand.points]
    branches = []
    for ring in (FloatRing(), ModularRing(primes)):
        points = [
            Complex(ring.read(f"{point}.x", operand.size), ring.read(f"{point}.y", operand.size))
            for operand in operands
            if operand.size
            for point in operand.points
        ]
        results = [f"(Point)({ring.write(z.x, size)}, {ring.write(z.y, size)})" for z in body(ring, *points)]
        stores = [f"{target} = {result};" for target, result in zip(targets, results, strict=True)]
        branches.append("\n".join(["{", *ring.lines, *stores, "}"]))
    parameters = ", ".join(f"Point {'*' if operand.count else ''}{operand.name}" for operand in operands)
    return f"FUNCTION void {name}(Plane plane, {parameters}) {{\nif (plane.is_real) {' else '.join(branches)}\n}}"


@functools.lru_cache(maxsize=64)
def standard_codelets(radices: frozenset[int], primes: tuple[FftPrime, ...]) -> str:
    """The codelets that planes.cl lists."""
    point, twiddle, product = Operand("v", Size.ANY, 1), Operand("w", Size.TWIDDLE), Size.REDUCED
    products: dict[str, Callable[[Ring, Complex, Complex], list[Complex]]] = {
        "multiply": lambda ring, v, w: [multiply(ring, v, w)],
        "multiply_conjugate": lambda ring, v, w: [multiply_conjugate(ring, v, w)],
        "multiply_real": lambda ring, v, w: [Complex(*(dot(ring, [part], [w.x]) for part in v))],
    }
    functions = [codelet(name, [point, twiddle], body, product, primes) for name, body in products.items()]
    functions.append(codelet("centre", [point], lambda ring, v: [centre(ring, v)], product, primes))
    for n in sorted(radices):
        inputs = [Operand("v", Size.REDUCED, n)]
        functions.append(codelet(f"dft_{n}", inputs, lambda ring, *v: dft(ring, v), Size.ANY, primes))
    choices = " else ".join(f"if (n == {n}) dft_{n}(plane, v);" for n in sorted(radices))
    return "\n".join([*functions, f"FUNCTION void dft_of_size(Plane plane, Point *v, int n) {{ {choices} }}"])


def add(ring: Ring, a: Complex, b: Complex) -> Complex:
    return Complex(ring.add(a.x, b.x), ring.add(a.y, b.y))


def sub(ring: Ring, a: Complex, b: Complex) -> Complex:
    return Complex(ring.sub(a.x, b.x), ring.sub(a.y, b.y))


def centre(ring: Ring, a: Complex) -> Complex:
    return Complex(ring.centre(a.x), ring.centre(a.y))


def dot(ring: Ring, terms: Sequence[Term], factors: Sequence[Term], addend: Term | None = None) -> Term:
    for term, factor in zip(terms, factors, strict=True):
        addend = ring.product(term, factor, addend)
    assert addend
    return ring.reduce(addend)


def cross(ring: Ring, terms: Sequence[Term], factors: Sequence[Term], addend: Term | None = None) -> Term:
    """The first product less the second, plus the addend. An instruction can negate its addend for free."""
    second = ring.product(terms[1], factors[1], addend and ring.negate(addend))
    return ring.reduce(ring.product(terms[0], factors[0], ring.negate(second)))


def multiply(ring: Ring, a: Complex, b: Complex) -> Complex:
    return Complex(cross(ring, a, b), dot(ring, a, (b.y, b.x)))


def multiply_conjugate(ring: Ring, a: Complex, b: Complex) -> Complex:
    return Complex(dot(ring, a, b), cross(ring, (a.y, a.x), b))


def square(ring: Ring, a: Complex) -> Complex:
    return Complex(ring.reduce(ring.squares(a.x, a.y)), dot(ring, [ring.add(a.x, a.x)], [a.y]))


def rotate(ring: Ring, a: Complex, exponent: int, order: int) -> Complex:
    """a times a root of unity. The roots of order 8 take two real products, and those of order 4 none."""
    if 8 * exponent % order:
        return multiply(ring, a, Complex(*map(ring.constant, ring.root(exponent, order))))
    eighths = 8 * exponent // order % 8
    if eighths % 2:
        factor, _ = ring.root(1, 8)
        if ring.can_add(a.x, a.y):
            a = Complex(ring.scale(ring.add(a.x, a.y), factor), ring.scale(ring.sub(a.y, a.x), factor))
        else:
            x, y = ring.scale(a.x, factor), ring.scale(a.y, factor)
            a = Complex(ring.add(x, y), ring.sub(y, x))
    for _ in range(eighths // 2):
        a = Complex(a.y, ring.negate(a.x))
    return a


def dft(ring: Ring, v: Sequence[Complex]) -> list[Complex]:
    """A DFT in natural order, of up to 16 points."""
    n = len(v)
    if n == 2:
        return [add(ring, *v), sub(ring, *v)]
    if n in (3, 5, 7, 11, 13):
        return _odd_dft(ring, v)
    outer = 4 if n == 16 else next(factor for factor in (7, 5, 3, 2) if n % factor == 0)
    inner = n // outer
    later = _dft_4_of_sums if inner == 4 and outer > 2 else dft
    if math.gcd(outer, inner) == 1:  # the prime-factor method needs no twiddles
        first = [dft(ring, [v[(inner * i + outer * j) % n] for i in range(outer)]) for j in range(inner)]
        second = [later(ring, [each[k] for each in first]) for k in range(outer)]
        return [second[k % outer][k % inner] for k in range(n)]
    first = [dft(ring, v[j::inner]) for j in range(inner)]
    second = [later(ring, [rotate(ring, each[k], j * k, n) for j, each in enumerate(first)]) for k in range(outer)]
    return [second[k % outer][k // outer] for k in range(n)]


def _dft_4_of_sums(ring: Ring, v: Sequence[Complex]) -> list[Complex]:
    """Its inputs are so wide that it pays to reduce them first."""
    for even, odd in itertools.product((0, 1), repeat=2):  # a quarter turn swaps the parts of the odd points
        ring.make_room([v[0][even], v[2][even], v[1][odd], v[3][odd]])
    return dft(ring, v)


def _odd_dft(ring: Ring, v: Sequence[Complex]) -> list[Complex]:
    """A DFT of a prime number of points, by the symmetry about the middle."""
    n, steps = len(v), range(1, (len(v) + 1) // 2)
    sums, differences = ([combine(ring, v[i], v[-i]) for i in steps] for combine in (add, sub))
    total = functools.reduce(functools.partial(add, ring), sums)

    def parts(terms: Sequence[Complex], k: int, part: int) -> Complex:
        factors = [ring.root(i * k, n)[part] for i in steps]
        return Complex(*(_weighted_sum(ring, components, factors) for components in zip(*terms, strict=True)))

    if n == 3:
        evens = [sub(ring, v[0], Complex(*map(ring.halve, total)))]
    elif n == 5:  # Winograd's form: the two cosines add up to -1/2
        mean = sub(ring, v[0], Complex(*(ring.halve(ring.halve(part)) for part in total)))
        factor = (ring.root(1, 5)[0] - ring.root(2, 5)[0]) * ring.inverse(2)
        spread = Complex(*(ring.scale(part, factor) for part in sub(ring, *sums)))
        evens = [add(ring, mean, spread), sub(ring, mean, spread)]
    else:
        evens = [add(ring, v[0], parts(sums, k, 0)) for k in steps]
    odds = [Complex(ring.negate(z.y), z.x) for z in (parts(differences, k, 1) for k in steps)]
    pairs = list(zip(evens, odds, strict=True))
    return [add(ring, v[0], total), *(add(ring, *pair) for pair in pairs), *(sub(ring, *pair) for pair in pairs[::-1])]


def _weighted_sum(ring: Ring, terms: Sequence[Term], factors: Sequence[Constant]) -> Term:
    if len(terms) == 1:
        return ring.scale(terms[0], factors[0])
    return dot(ring, terms, [ring.constant(factor) for factor in factors])


class _RoundedRing(FloatRing):
    """A ring that computes in doubles with FP32's constants. A term's code is its index in `values`."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[Constant] = []

    def keep(self, value: Constant) -> Term:
        self.values.append(value)
        return Term(str(len(self.values) - 1))

    def value(self, term: Term | None) -> Constant:
        return self.values[int(term.code)] if term else 0

    def constant(self, value: Constant) -> Term:
        return self.keep(float(np.float32(value)))

    def add(self, a: Term, b: Term, sign: int = 1) -> Term:
        return self.keep(self.value(a) + sign * self.value(b))

    def negate(self, a: Term) -> Term:
        return self.keep(-self.value(a))

    def scale(self, a: Term, factor: Constant) -> Term:
        return self.product(a, self.constant(factor))

    def product(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        return self.keep(self.value(a) * self.value(b) + self.value(addend))


@functools.cache
def dft_gain(n: int) -> float:
    """The factor by which rounded constants scale the FP32 codelet's results, on average."""
    ring, identity = _RoundedRing(), np.eye(n)
    results = dft(ring, [Complex(ring.keep(row), ring.keep(0 * row)) for row in identity])
    matrix = np.array([ring.value(z.x) + 1j * ring.value(z.y) for z in results])
    return float(np.vdot(np.fft.fft(identity), matrix).real) / n**2
