"""Stage 1: 3^E for E = 2p lcm(1 .. B1), from the top bit down, under the Gerbicz-Li check.

A block of L bits c takes x to x^(2^L) 3^c. Let D be the product of the x before each block of a stretch from x_0 to
x_n, and S the sum of the blocks' c. Then D x_n = x_0 D^(2^L) 3^S. That costs a product a block and L squarings a check.
"""

import functools
import math
from dataclasses import replace

import gmpy2
from gmpy2 import mpz

from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.numbers import residues
from scops.mersenne.pm1.pilot import Pilot
from scops.mersenne.pm1.state import Pm1State, Pm1Task

_BLOCKS = (1024, 512, 256, 128, 64, 32, 16, 8)
_BLOCK_SECONDS = 0.5  # a stop waits for one block and one check


@functools.lru_cache(maxsize=1)
def smooth_exponent(exponent: int, b1: int) -> mpz:
    """2p lcm(1 .. b1). A prime's nth power is at most b1 if the prime is at most the nth root."""
    roots = (gmpy2.iroot(mpz(b1), n)[0] for n in range(b1.bit_length(), 0, -1))
    return math.prod(map(gmpy2.primorial, roots), start=mpz(2 * exponent))


def start(task: Pm1Task) -> Pm1State:
    return Pm1State(smooth_exponent(task.exponent, task.b1).bit_length(), mpz(1))


def run(pilot: Pilot) -> None:
    """Goes on until `pilot.base` has no bits left. Raises ArithmeticFault, or Stopped."""
    bits = smooth_exponent(pilot.task.exponent, pilot.task.b1)
    total = bits.bit_length()
    longest = min(2 * math.sqrt(total), _BLOCK_SECONDS / max(pilot.seconds_per_squaring, 1e-9))
    block = next((block for block in _BLOCKS if block <= longest), _BLOCKS[-1])
    pilot.begin("stage 1", total - pilot.base.bits_left, total)
    while pilot.base.bits_left:
        pilot.confirm(_checked_stretch(pilot, bits, block))


def _checked_stretch(pilot: Pilot, bits: mpz, block: int) -> Pm1State:
    engine, first, left, total = pilot.engine, pilot.base.residue, pilot.base.bits_left, bits.bit_length()
    if left == total:
        left += -left % block  # leading zeros leave 1 as it is
    is_single = left % block != 0  # the last run had shorter blocks
    block = left % block or block
    engine.load(RESIDUE, first)
    engine.load(PRODUCT, mpz(2))  # with D = x_0 the check would repeat a lone block, and with it an error that recurs
    bit_sum = 0
    while True:
        chunk = int(bits[left - block : left])
        engine.multiply(PRODUCT, RESIDUE)
        _power(pilot, RESIDUE, chunk, block)
        left, bit_sum = left - block, bit_sum + chunk
        pilot.report(total - left)
        if not left or is_single or pilot.is_check_due():
            break
    residue = engine.read(RESIDUE)
    engine.load(RESIDUE, residue)  # so that the check covers the copy that is kept
    holds = _identity_holds(pilot, first, block, bit_sum)
    pilot.check_round_off()
    if not holds:
        raise ArithmeticFault("gerbicz", "the Gerbicz-Li check failed")
    return replace(pilot.base, bits_left=left, residue=residue)


def _identity_holds(pilot: Pilot, first: mpz, block: int, bit_sum: int) -> bool:
    """With x_n in RESIDUE and 2 D in PRODUCT. The L squarings of D take in the low L bits of S on the way."""
    engine, exponent = pilot.engine, pilot.task.exponent
    high, low = divmod(bit_sum, 1 << block)
    engine.load(SPARE, residues.reduce(mpz(3) ** high, exponent))
    engine.multiply(SPARE, PRODUCT)
    _power(pilot, SPARE, low, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, residues.rotate(first, 1 - pow(2, block, exponent), exponent))  # makes up for the 2
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return bool(not pilot.is_zeroed(left) and left == engine.read(SPARE))  # zeroed data satisfies the identity


def _power(pilot: Pilot, register: int, bits: int, count: int) -> None:
    while count:
        length = pilot.burst(count)
        count -= length
        pilot.engine.power(register, (bits >> count) % (1 << length), length, pilot.careful)
        pilot.pulse()
