"""Which exponents can be tested, and how their files are named."""

import numbers

import gmpy2

from scops.base.errors import InputError

LARGEST_EXPONENT = 1_160_000_000


def whole_number(value: object, name: str) -> int:
    """A caller's integer as Python's, since one of NumPy's would overflow. Raises InputError for anything else."""
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def check_exponent(exponent: object, odd_composite: bool = False, hint: str = "", most: int = LARGEST_EXPONENT) -> None:
    """Raises InputError. `hint` ends the refusal of an odd composite, which `odd_composite` allows."""
    p = gmpy2.mpz(whole_number(exponent, "the exponent"))
    if p < 2:
        raise InputError(f"the exponent must be a prime, 2 or more, not {p}")
    if p > most:
        raise InputError(f"the exponent {p} is too large: the limit is {most:,}")
    if not gmpy2.is_prime(p) and (not odd_composite or p % 2 == 0):
        factor = next(f for f in range(2, p) if p % f == 0)
        ending = "" if factor == 2 else hint
        raise InputError(
            f"the exponent {p} is composite ({factor} divides it), so 2^{factor} - 1 divides 2^{p} - 1{ending}"
        )


def file_stem(work: str, exponent: int) -> str:
    """How the names of the files begin that one kind of work keeps for an exponent."""
    return f"M{exponent}-{work}"
