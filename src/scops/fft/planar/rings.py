"""Real arithmetic that writes OpenCL C as it goes. A codelet is written once, and runs in each of these rings.

Mod a prime, a residue is any signed 32-bit number. `ModularRing` keeps an interval for every value, inserts a reduction
wherever a sum could overflow, and raises OverflowError if that is not enough. So no input can overflow its code.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from scops.fft.planar.primes import FftPrime, Integers

Interval = tuple[int, int]
Constant = Any  # a float, or an array with a residue for each prime. Sums and one product of them are constants too

_LARGEST = 2**31 - 1
_MULTIPLES = (0, -1, 1, -2, 2, -3, 3, -4, 4)  # of q. A sum can take one along, as a GPU adds three numbers at once
_NARROW = 7 << 26  # products of such terms, and of their sums, leave room for a reduction
_WIDEST_TRIM = 2.3  # times q. A trim that leaves more is followed by so many others that a dearer one pays


class Size(Enum):
    """What is known of a residue where it enters or leaves a codelet."""

    ANY = auto()
    REDUCED = auto()  # at most about q, as a product or the result of `centre` is
    TWIDDLE = auto()  # at most about q / 2, as a table's entry or a product of two twiddles is


@dataclass(frozen=True)
class Term:
    code: str
    bounds: tuple[Interval, ...] = ()  # one for each prime
    negation_of: str = ""  # the code of the term that this one negates


class Ring(ABC):
    """`product` and `squares` give an unreduced sum, which only they, `negate` and `reduce` take."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    @abstractmethod
    def root(self, exponent: int, order: int) -> tuple[Constant, Constant]:
        """The real and the imaginary part of a root of unity."""

    @abstractmethod
    def inverse(self, number: int) -> Constant: ...

    @abstractmethod
    def constant(self, value: Constant) -> Term:
        """The value in the form of a twiddle, which `product` takes."""

    @abstractmethod
    def read(self, code: str, size: Size) -> Term: ...

    @abstractmethod
    def write(self, term: Term, size: Size) -> str: ...

    @abstractmethod
    def add(self, a: Term, b: Term, sign: int = 1) -> Term: ...

    @abstractmethod
    def negate(self, a: Term) -> Term: ...

    @abstractmethod
    def scale(self, a: Term, factor: Constant) -> Term: ...

    @abstractmethod
    def product(self, a: Term, b: Term, addend: Term | None = None) -> Term: ...

    @abstractmethod
    def squares(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        """a^2 - b^2, plus the addend."""

    def sub(self, a: Term, b: Term) -> Term:
        return self.add(a, b, -1)

    def halve(self, a: Term) -> Term:
        return self.scale(a, self.inverse(2))

    def reduce(self, products: Term) -> Term:
        return products

    def centre(self, a: Term) -> Term:
        return a

    def narrow(self, a: Term) -> Term:
        """The cheapest reduction after which sums of two terms can be multiplied together."""
        return a

    def can_add(self, a: Term, b: Term) -> bool:
        """Whether their sum and their difference need no reduction first."""
        return True

    def make_room(self, terms: Sequence[Term]) -> None:  # noqa: B027
        """Announces sums of all these terms, with any signs. It costs fewer reductions than finding out on the way."""

    def _emit(self, kind: str, code: str, bounds: Sequence[Interval] = ()) -> Term:
        self.lines.append(f"const {kind} t{len(self.lines)} = {code};")
        return Term(f"t{len(self.lines) - 1}", tuple(bounds))


class FloatRing(Ring):
    """Products are left to the compiler to fuse, because `fma` is slow on cards that cannot round it once."""

    def root(self, exponent: int, order: int) -> tuple[Constant, Constant]:
        return math.cos(2 * math.pi * exponent / order), -math.sin(2 * math.pi * exponent / order)

    def inverse(self, number: int) -> Constant:
        return 1 / number

    def constant(self, value: Constant) -> Term:
        return Term(f"({float(np.float32(value)).hex()}f)")

    def read(self, code: str, size: Size) -> Term:
        return self._emit("float", f"as_float({code})")

    def write(self, term: Term, size: Size) -> str:
        return f"as_int({term.code})"

    def add(self, a: Term, b: Term, sign: int = 1) -> Term:
        return self._emit("float", f"{a.code} {'+' if sign > 0 else '-'} {b.code}")

    def negate(self, a: Term) -> Term:
        return Term(f"(-{a.code})")

    def scale(self, a: Term, factor: Constant) -> Term:
        return Term(f"({a.code} * {self.constant(factor).code})")  # not a line of its own, so that it can fuse

    def product(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        return self._emit("float", f"{a.code} * {b.code}" + (f" + {addend.code}" if addend else ""))

    def squares(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        return self.product(a, a, self.product(self.negate(b), b, addend))


class ModularRing(Ring):
    """The code serves both primes, which differ only in constants. planes.cl has the functions that it calls."""

    def __init__(self, primes: Sequence[FftPrime]) -> None:
        super().__init__()
        self._primes, self._moduli = primes, [prime.q for prime in primes]
        self._trimmed: dict[Term, Term] = {}
        self._bounds = {size: tuple((-_largest(size, q), _largest(size, q)) for q in self._moduli) for size in Size}

    def root(self, exponent: int, order: int) -> tuple[Constant, Constant]:
        real, imaginary = np.transpose([_roots(prime, order)[exponent % order] for prime in self._primes])
        return real, imaginary

    def inverse(self, number: int) -> Constant:
        return np.array([pow(number, -1, q) for q in self._moduli])

    def constant(self, value: Constant) -> Term:
        values = [int(prime.montgomery(each)) for prime, each in zip(self._primes, value, strict=True)]
        return Term(either(values), tuple((each, each) for each in values))

    def bounds(self, size: Size) -> tuple[Interval, ...]:
        return self._bounds[size]

    def read(self, code: str, size: Size) -> Term:
        return self._emit("int", code, self.bounds(size))

    def write(self, term: Term, size: Size) -> str:
        if not _within(term.bounds, self.bounds(size)):
            term = self.centre(term)
        if not _within(term.bounds, self.bounds(size)):
            raise OverflowError(f"mod {self._moduli}, a result within {term.bounds} is not {size.name}")
        return term.code

    def add(self, a: Term, b: Term, sign: int = 1) -> Term:
        a, b = self._latest(a), self._latest(b)
        operator = "+" if sign > 0 else "-"
        for multiple in _MULTIPLES:
            if _within(bounds := self._sum_bounds(a, b, sign, multiple), self.bounds(Size.ANY)):
                extra = either([multiple * q for q in self._moduli])
                code = f"(int)((uint){a.code} {operator} {b.code} + {extra})"
                return self._emit("int", code if multiple else f"{a.code} {operator} {b.code}", bounds)
        self._trim_widest((a, b))
        return self.add(a, b, sign)

    def make_room(self, terms: Sequence[Term]) -> None:
        terms = [self._latest(term) for term in terms]
        if sum(map(_width, terms)) > 2 * _LARGEST:
            self._trim_widest(terms)
            self.make_room(terms)

    def can_add(self, a: Term, b: Term) -> bool:
        def fits(sign: int) -> bool:
            return any(_within(self._sum_bounds(a, b, sign, k), self.bounds(Size.ANY)) for k in _MULTIPLES)

        return fits(1) and fits(-1)

    def negate(self, a: Term) -> Term:
        return Term(f"(-{a.code})", tuple((-high, -low) for low, high in a.bounds), a.code)

    def scale(self, a: Term, factor: Constant) -> Term:
        """Shoup's product. The result lies in [0, q), give or take the rounding of the factor's quotient."""
        pairs = [tuple(map(int, prime.shoup(each))) for prime, each in zip(self._primes, factor, strict=True)]
        bounds = [_shoup_bounds(*each) for each in zip(a.bounds, pairs, self._moduli, strict=True)]
        values, quotients = zip(*pairs, strict=True)
        return self._emit("int", f"shoup(plane, {a.code}, (int2)({either(values)}, {either(quotients)}))", bounds)

    def halve(self, a: Term) -> Term:
        return self._emit("int", f"halve(plane, {a.code})", self._map(a, lambda x, q: (x[0] - q >> 1, x[1] >> 1)))

    def product(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        ends = [[x * y for x in one for y in other] for one, other in zip(a.bounds, b.bounds, strict=True)]
        return self._accumulate(a, b, [(min(each), max(each)) for each in ends], addend)

    def squares(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        if not self.can_add(a, b):
            raise OverflowError(f"mod {self._moduli}, the terms of a difference of squares are too large")
        total, difference = self.add(a, b), self.sub(a, b)
        if "(uint)" in "".join(self.lines[-2:]):  # a multiple of q was added, so the bounds below would not hold
            return self.product(total, difference, addend)
        sizes = zip(*([max(low**2, high**2) for low, high in term.bounds] for term in (a, b)), strict=True)
        return self._accumulate(total, difference, [(-of_b, of_a) for of_a, of_b in sizes], addend)

    def reduce(self, products: Term) -> Term:
        """Montgomery's reduction, which also divides by 2^32."""
        bounds = self._map(products, lambda x, q: ((x[0] >> 32) - q // 2 - 1, (x[1] >> 32) + q // 2 + 1))
        if not _within(bounds, self.bounds(Size.ANY)):
            raise OverflowError(f"mod {self._moduli}, a sum of products within {products.bounds} does not fit")
        return self._emit("int", f"montgomery(plane, {products.code})", bounds)

    def centre(self, a: Term) -> Term:
        """Two reductions by shifts still cost less than one by a wide product, which also takes three registers."""
        once = self._less_shifted(a, rounds=True)
        trimmed = self._less_shifted(a, rounds=False)
        options = once, self._less_shifted(trimmed, rounds=True)
        fitting = (each for each in options if _within(each.bounds, self.bounds(Size.REDUCED)))
        centred = next(fitting, None) or self._less_high(a, rounds=True)
        return self._emit("int", centred.code, centred.bounds)

    def narrow(self, a: Term) -> Term:
        for rounds in (False, True):
            cheap = self._less_shifted(a, rounds)
            if _within(cheap.bounds, [(-_NARROW, _NARROW)] * 2):
                return self._emit("int", cheap.code, cheap.bounds)
        return self.centre(a)

    def _trim_widest(self, terms: Sequence[Term]) -> None:
        """Reduces it to about [0, q), for all later sums."""
        widest = max(terms, key=_width)
        trimmed = self._less_shifted(widest, rounds=False)
        if _width(trimmed) > min(_WIDEST_TRIM * max(self._moduli), 0.8 * _width(widest)):
            trimmed = self._less_high(widest, rounds=False)
        if _width(trimmed) >= _width(widest):
            raise OverflowError(f"mod {self._moduli}, a sum of {[term.bounds for term in terms]} does not fit")
        self._trimmed[widest] = self._emit("int", trimmed.code, trimmed.bounds)

    def _latest(self, a: Term) -> Term:
        return self._latest(self._trimmed[a]) if a in self._trimmed else a

    def _less_shifted(self, a: Term, rounds: bool) -> Term:
        """`a` less q times a quotient that a shift gives. It is near enough if q is near a power of two."""
        shift = nearest_shift(self._primes)
        bias = rounds << shift - 1

        def rest(x: Interval, q: int) -> Interval:
            first, last = x[0] + bias >> shift, x[1] + bias >> shift
            multiples = first, min(first + 1, last), max(first, last - 1), last  # between them, the bounds are linear
            lows = (max(x[0], (k << shift) - bias) - k * q for k in multiples)
            return min(lows), max(min(x[1], (k + 1 << shift) - bias - 1) - k * q for k in multiples)

        quotient = f"(({a.code} >> {shift - 1}) + 1) >> 1" if rounds else f"{a.code} >> {shift}"
        return Term(f"less_multiple(plane, {a.code}, {quotient})", tuple(self._map(a, rest)))

    def _less_high(self, a: Term, rounds: bool) -> Term:
        """The same with the quotient from a wide product, which serves any q."""

        def rest(x: Interval, q: int) -> Interval:
            low, high = _shoup_bounds(x, (1, round(2**32 / q)), q)
            return (low - q // 2 - 1, high - q // 2) if rounds else (low, high)

        # Opaque, or NVRTC compiles long stretches once for each prime.
        reciprocal = f"as_int(opaque_value({either([round(2**32 / q) for q in self._moduli])}))"
        quotient = f"{'rounded_mul_hi' if rounds else 'mul_hi'}({a.code}, {reciprocal})"
        return Term(f"less_multiple(plane, {a.code}, {quotient})", tuple(self._map(a, rest)))

    def _sum_bounds(self, a: Term, b: Term, sign: int, multiple: int) -> list[Interval]:
        terms = zip(a.bounds, (b if sign > 0 else self.negate(b)).bounds, self._moduli, strict=True)
        return [(x[0] + y[0] + multiple * q, x[1] + y[1] + multiple * q) for x, y, q in terms]

    def _accumulate(self, a: Term, b: Term, bounds: Sequence[Interval], addend: Term | None) -> Term:
        if not addend:
            return self._emit("long", f"signed_multiply({a.code}, {b.code})", bounds)
        sums = [(x[0] + y[0], x[1] + y[1]) for x, y in zip(bounds, addend.bounds, strict=True)]
        if addend.negation_of:
            return self._emit("long", f"signed_multiply_subtract({a.code}, {b.code}, {addend.negation_of})", sums)
        return self._emit("long", f"signed_multiply_add({a.code}, {b.code}, {addend.code})", sums)

    def _map(self, a: Term, function: Callable[[Interval, int], Interval]) -> list[Interval]:
        return [function(interval, q) for interval, q in zip(a.bounds, self._moduli, strict=True)]


def either(values: Sequence[int]) -> str:
    """A constant that depends on the plane's prime."""
    first, second = ((value + 2**31) % 2**32 - 2**31 for value in values)
    return f"(plane.number ? {second} : {first})"


def nearest_shift(primes: Sequence[FftPrime]) -> int:
    """The power of two that is nearest to the largest prime."""
    return round(math.log2(primes[0].q))


def _largest(size: Size, q: int) -> int:
    twiddle = math.ceil(2**30 - math.sqrt(2**60 - 2**30 * q)) + 16  # the least t >= q / 2 + 2 t^2 / 2^32
    return {Size.ANY: _LARGEST, Size.REDUCED: q // 2 + twiddle + 4, Size.TWIDDLE: twiddle}[size]


@functools.lru_cache(maxsize=64)
def _roots(prime: FftPrime, order: int) -> Integers:
    return prime.roots(range(order), order)


def _shoup_bounds(x: Interval, factor: tuple[int, ...], q: int) -> Interval:
    value, quotient = factor
    errors = [end * ((value << 32) - quotient * q) >> 32 for end in x]
    return min(errors), max(errors) + q + 1


def _within(inner: Sequence[Interval], outer: Sequence[Interval]) -> bool:
    return all(low <= x[0] and x[1] <= high for x, (low, high) in zip(inner, outer, strict=True))


def _width(term: Term) -> int:
    return max(high - low for low, high in term.bounds)
