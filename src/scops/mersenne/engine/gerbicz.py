"""Gerbicz's check of a chain of squarings, and the engine's registers that it uses.

Let x_k = x_0^(2^k), and let D_k be the product of x_0, x_L, ... below x_k. Whenever k is a multiple of the block length
L, D_k x_k = x_0 D_k^(2^L). That costs one product a block and L squarings a check, and misses next to no error.
"""

from collections.abc import Callable

from gmpy2 import mpz

from scops.mersenne.engine.protocol import Engine

BLOCK = 1000  # L in a primality test
RESIDUE, PRODUCT, SPARE = range(3)  # the registers of x_k, of D_k, and for scratch


def identity_holds(engine: Engine, first: mpz, block: int, square: Callable[[int, int], None]) -> bool:
    """Tests the identity for a chain that began at `first` and now stands in RESIDUE and PRODUCT. Overwrites both."""
    engine.copy(SPARE, PRODUCT)
    square(SPARE, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, first)
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return bool(left != 0 and left == engine.read(SPARE))  # zeroed data satisfies the identity
