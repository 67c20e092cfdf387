"""PrimeNet's types of PRP residue. A double check must give the type that the first test gave.

For the number C that is tested, types 1 to 4 are 3^(C - 1), 3^((C - 1) / 2), 3^(C + 1) and 3^((C + 1) / 2) mod C.
Type 5 is type 1 of the whole Mersenne number, from which `numbers/cofactor.py` judges its cofactor.
"""

from gmpy2 import mpz

TYPES = range(1, 6)
_IF_PRIME = {1: 1, 2: 1, 3: 9, 4: 3, 5: 1}


def usual(has_factors: bool) -> int:
    return 5 if has_factors else 1


def is_halved(residue_type: int) -> bool:
    """Whether it is the square root of another type, and so comes one squaring earlier."""
    return residue_type in (2, 4)


def of_prime(residue_type: int) -> int:
    """What a prime gives, but for the sign of a halved type."""
    return _IF_PRIME[residue_type]


def shows_prime(residue: mpz, residue_type: int, number: mpz) -> bool:
    expected = of_prime(residue_type) % number
    return bool(residue == expected or (is_halved(residue_type) and residue == number - expected))
