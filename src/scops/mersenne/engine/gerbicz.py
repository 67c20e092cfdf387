"""Gerbicz's check of a chain of squarings, and the engine's registers that it uses.

Let x_k = x_0^(2^k), and let D_k be the product of x_0, x_L, ... below x_k. Whenever k is a multiple of the block length
L, D_k x_k = x_0 D_k^(2^L). That costs one product a block and L squarings a check, and misses next to no error.

Li's variant covers any power of 3. A block of L bits c takes x to x^(2^L) 3^c. Let D be the product of the x before
each block of a stretch from x_0 to x_n, and S the sum of the blocks' c. Then D x_n = x_0 D^(2^L) 3^S.
"""

import math
from collections.abc import Callable, Iterable

from gmpy2 import mpz

from scops.mersenne.engine.protocol import Engine
from scops.mersenne.numbers import residues

BLOCK = 1000  # L in a primality test
RESIDUE, PRODUCT, SPARE = range(3)  # the registers of x_k, of D_k, and for scratch
_POWER_BLOCKS = (1024, 512, 256, 128, 64, 32, 16, 8)
_POWER_BLOCK_SECONDS = 0.5  # a stop waits for one block and one check


def identity_holds(engine: Engine, first: mpz, block: int, square: Callable[[int, int], None]) -> bool:
    """Tests the identity for a chain that began at `first` and now stands in RESIDUE and PRODUCT. Overwrites both."""
    engine.copy(SPARE, PRODUCT)
    square(SPARE, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, first)
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return bool(left != 0 and left == engine.read(SPARE))  # zeroed data satisfies the identity


def for_doubled_product(first: mpz, block: int, exponent: int) -> mpz:
    """What takes the place of x_0 in the identity when 2 D takes that of D.

    With one block D is x_0, so the plain check would repeat that block's squarings, and with them an error that recurs.
    """
    return residues.rotate(first, 1 - pow(2, block, exponent), exponent)


def power_block(squarings: int, seconds_each: float) -> int:
    """L for a power of so many bits."""
    longest = min(2 * math.sqrt(squarings), _POWER_BLOCK_SECONDS / max(seconds_each, 1e-9))
    return next((block for block in _POWER_BLOCKS if block <= longest), _POWER_BLOCKS[-1])


def checked_power(
    engine: Engine,
    first: mpz,
    chunks: Iterable[int],
    block: int,
    power: Callable[[int, int, int], None],
    may_be_zero: bool = False,
) -> tuple[mpz, bool]:
    """Takes x_0 through each chunk of `block` bits. Returns x_n, and whether Li's identity holds.

    `power` takes a register, the bits and their number.
    """
    exponent, bit_sum = engine.exponent, 0
    engine.load(RESIDUE, first)
    engine.load(PRODUCT, mpz(2))
    for chunk in chunks:
        engine.multiply(PRODUCT, RESIDUE)
        power(RESIDUE, chunk, block)
        bit_sum += chunk
    residue = engine.read(RESIDUE)
    engine.load(RESIDUE, residue)  # so that the check covers the copy that is kept
    high, low = divmod(bit_sum, 1 << block)  # the L squarings of D take in the low L bits of S
    engine.load(SPARE, residues.reduce(mpz(3) ** high, exponent))
    engine.multiply(SPARE, PRODUCT)
    power(SPARE, low, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, for_doubled_product(first, block, exponent))
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return residue, bool((left != 0 or may_be_zero) and left == engine.read(SPARE))
