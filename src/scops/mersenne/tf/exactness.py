"""The argument that `square` in doubles.cl loses nothing to rounding, with its bounds checked in exact fractions.

The claim: if f = kR + 1, and a and b are whole with |a| <= alpha k and |b| <= B, then the new a and b are whole, within
the same bounds, and stand for `times` x^2 mod f. Three facts about binary floating point of P bits are used, where
u = 2^-P and an FMA rounds once:

  whole     An operation on whole numbers gives a whole number, and is exact if its true result is at most 2^P.
  rounding  Any other result is off by at most u times its size, and a product's error is itself representable.
  Sterbenz  A difference is exact if neither operand is more than twice the other.

Halving and doubling are exact, so the text ignores them. The quotients q1, q0 and `carry` may be any whole numbers
without harm to the congruence: their accuracy only keeps the remainders small. Besides their estimates, only aa, start
and w are rounded, and `low` in the wide kernel. An exact operation takes each of those errors up again. So it is enough
that each condition below holds.

`scale` may leave b = 2^-1022 in place of 0. In the next squaring that vanishes from every sum with a number that is not
zero. The new a takes in `carry` and the new b takes in q0, and a condition keeps both from zero.

`start_from` reduces a power of two in the same way. Its b may pass B, so the first squaring is checked on its own.
"""

from fractions import Fraction

BIAS = 4
_PRECISION = 53
_GUESS_ERROR = Fraction(1, 2**18)  # of rough_reciprocal() in scops.h
_GROWTHS = [1 + Fraction(1, 2**n) for n in (10, 6, 4, 3, 2)] + [Fraction(11, 8)]
_HALF = Fraction(1, 2)


def largest_digit(radix: int, precision: int = _PRECISION) -> int:
    """The bound B on the low digit."""
    return radix // 2 + 2 + (2 * radix**2 >> precision)


def growth(
    least: int, most: int, radix: int, wide: bool, precision: int = _PRECISION, guess_error: Fraction = _GUESS_ERROR
) -> Fraction | None:
    """An alpha for which the claim holds for every k from `least` to `most`, if there is one."""
    rest = least, most, radix, wide, precision, _estimate_error(precision, guess_error)
    return next((alpha for alpha in _GROWTHS if all(_conditions(alpha, largest_digit(radix, precision), *rest))), None)


def can_start_from(
    x: int,
    alpha: Fraction,
    least: int,
    most: int,
    radix: int,
    wide: bool,
    precision: int = _PRECISION,
    guess_error: Fraction = _GUESS_ERROR,
) -> bool:
    """Whether `start_from` is exact for x, and so is the next squaring, which ends within the bounds of the claim."""
    u, estimate_error = Fraction(1, 2**precision), _estimate_error(precision, guess_error)
    top = Fraction(x, radix**2) + 1

    # q1 is top g - low / R, rounded, with top itself rounded by `rest`. So a0 / k is close to low / R.
    q1_error = _HALF + (top / least + 1) * ((1 + u) * (1 + estimate_error) - 1)
    passed = top / least + _HALF + q1_error + radix * _HALF
    a0_k = _HALF + q1_error

    # w = a0 R + passed, rounded. q0 is even, and close to a0 R / k.
    w_k = (a0_k * radix + passed / least) * (1 + u)
    a_k = 1 + w_k * (estimate_error + u)
    digit = q1_error * radix + passed / least + a_k
    sizes = [a0_k * most + u * top, passed + u * w_k * most, w_k + a_k]
    return (
        max(sizes) <= 2**precision
        and a_k <= alpha
        and all(_conditions(alpha, int(digit), least, most, radix, wide, precision, estimate_error))
    )


def _estimate_error(precision: int, guess_error: Fraction) -> Fraction:
    """The relative error of a rounded product with g."""
    u = Fraction(1, 2**precision)
    # One cubic step from the guess, whose first two roundings are of a term as small as the guess's error.
    g_error = u + (1 + u) * (guess_error**3 + 3 * u * guess_error)
    return (1 + u) * (1 + g_error) - 1


def _conditions(
    alpha: Fraction, digit: int, least: int, most: int, radix: int, wide: bool, precision: int, estimate_error: Fraction
) -> list[bool]:
    """For a squaring that begins with |b| <= `digit`.

    Names that end in `_k` are bounds in units of k. Each takes the end of k's range that is worse for it.
    """
    u, exact = Fraction(1, 2**precision), 2**precision

    # q1 is aa g - BIAS, rounded to an even number. So a0 = a^2 - q1 k is positive, and close to BIAS k.
    q1_error = 1 + (alpha**2 * most + BIAS) * estimate_error
    q1_k = alpha**2 + (q1_error + BIAS) / least
    a0_k, least_a0_k = BIAS + q1_error, BIAS - q1_error
    first_reduction = [(a0_k + u * alpha**2 * most) * most <= exact]

    # start = a0 R - q1 and w = start + 2ab, both rounded. The bias makes start so large that start - w is exact.
    start_k, least_start_k = (a0_k * radix + q1_k) * (1 + u), (least_a0_k * radix - q1_k) * (1 - u)
    cross_k = 2 * alpha * digit
    w_k = (start_k + cross_k) * (1 + u)
    lost_k = u * (start_k + w_k)
    middle_sum = [2 * cross_k <= least_start_k, (q1_k + lost_k) * most <= exact]

    # q0 is w g, rounded twice. w - q0 k + lost is the new a before it is doubled, and is checked below.
    q0_error = _HALF + w_k * estimate_error
    q0, remainder_k = w_k + q0_error, q0_error + lost_k

    # low = b^2 - q0, where both terms are positive. The carry is `times` low / R, with 1 / R and the product rounded.
    unrounded = max(Fraction(digit**2), q0)
    low = unrounded * (1 + u)
    low_error = u * low if wide else 0
    carry_error = _HALF + 2 * low / radix * ((1 + u) ** 2 - 1)
    carry = 2 * low / radix + carry_error
    low_digit = [(q0 + low_error if wide else unrounded) <= exact, radix + q0_error <= least_start_k]

    # The bounds close. The last squaring does not double, so its a is at most (alpha - 1/2) k. Then x is well within f
    # of zero, and a factor can only give x = 2 and b = 2.
    closing = [
        2 * remainder_k + carry / least <= alpha,
        carry_error * radix + 2 * low_error <= largest_digit(radix, precision),
        (alpha - _HALF) * least + 2 <= least,
        digit + 2 < radix,
    ]
    return first_reduction + middle_sum + low_digit + closing
