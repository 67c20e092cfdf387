"""Stage 1: 3^E for E = 2p lcm(1 .. B1), from the top bit down, under the Gerbicz-Li check.

A block of L bits c takes x to x^(2^L) 3^c. Let D be the product of the x before each block of a stretch from x_0 to
x_n, and S the sum of the blocks' c. Then D x_n = x_0 D^(2^L) 3^S. That costs a product a block and L squarings a check.
"""

import functools
import math
from dataclasses import replace

import gmpy2
from gmpy2 import mpz

from scops.mersenne.engine import polite
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE
from scops.mersenne.numbers import residues
from scops.mersenne.pm1.monitor import Pm1Monitor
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


def run(monitor: Pm1Monitor) -> None:
    """Goes on until `monitor.base` has no bits left. Raises ArithmeticFault, or Stopped."""
    bits = smooth_exponent(monitor.task.exponent, monitor.task.b1)
    total = bits.bit_length()
    longest = min(2 * math.sqrt(total), _BLOCK_SECONDS / max(monitor.pace.first_guess, 1e-9))
    block = next((block for block in _BLOCKS if block <= longest), _BLOCKS[-1])
    monitor.begin("stage 1", total - monitor.base.bits_left, total)
    while monitor.base.bits_left:
        monitor.confirm(_checked_stretch(monitor, bits, block))


def _checked_stretch(monitor: Pm1Monitor, bits: mpz, block: int) -> Pm1State:
    engine, first, left, total = monitor.engine, monitor.base.residue, monitor.base.bits_left, bits.bit_length()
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
        _power(monitor, RESIDUE, chunk, block)
        left, bit_sum = left - block, bit_sum + chunk
        monitor.report(total - left)
        if not left or is_single or monitor.is_check_due():
            break
    residue = engine.read(RESIDUE)
    engine.load(RESIDUE, residue)  # so that the check covers the copy that is kept
    monitor.require(_identity_holds(monitor, first, block, bit_sum), "gerbicz", "the Gerbicz-Li check failed")
    return replace(monitor.base, bits_left=left, residue=residue)


def _identity_holds(monitor: Pm1Monitor, first: mpz, block: int, bit_sum: int) -> bool:
    """Tests the identity, with x_n in RESIDUE and 2 D in PRODUCT. The L squarings of D take in the low L bits of S."""
    engine, exponent = monitor.engine, monitor.task.exponent
    high, low = divmod(bit_sum, 1 << block)
    engine.load(SPARE, residues.reduce(mpz(3) ** high, exponent))
    engine.multiply(SPARE, PRODUCT)
    _power(monitor, SPARE, low, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, residues.rotate(first, 1 - pow(2, block, exponent), exponent))  # makes up for the 2
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return bool(not monitor.is_zeroed(left) and left == engine.read(SPARE))  # zeroed data satisfies the identity


def _power(monitor: Pm1Monitor, register: int, bits: int, count: int) -> None:
    burst, careful = count, monitor.careful
    if monitor.is_polite:  # a burst may then be too short to hold a sample of the round-off
        burst, careful = polite.burst_squarings(monitor.pace.first_guess), True
    while count:
        length = min(count, burst)
        count -= length
        monitor.engine.power(register, (bits >> count) % (1 << length), length, careful)
        monitor.poll()
