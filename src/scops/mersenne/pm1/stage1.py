"""Stage 1: 3^E for E = 2p lcm(1 .. B1), from the top bit down, under the Gerbicz-Li check."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import gmpy2
from gmpy2 import mpz

from scops.mersenne.engine import gerbicz, polite
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.state import Pm1State, Pm1Task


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
    block = gerbicz.power_block(total, monitor.pace.first_guess)
    monitor.begin("stage 1", total - monitor.base.bits_left, total)
    while monitor.base.bits_left:
        monitor.confirm(_checked_stretch(monitor, bits, block))


def _checked_stretch(monitor: Pm1Monitor, bits: mpz, block: int) -> Pm1State:
    left, total = monitor.base.bits_left, bits.bit_length()
    if left == total:
        left += -left % block  # leading zeros leave 1 as it is
    is_single = left % block != 0  # the last run had shorter blocks
    block = left % block or block

    def chunks() -> Iterator[int]:
        for low in range(left - block, -1, -block):
            yield int(bits[low : low + block])
            monitor.report(total - low)
            if is_single or monitor.is_check_due():
                return

    first, power, may_be_zero = monitor.base.residue, functools.partial(_power, monitor), not monitor.is_zeroed(mpz(0))
    residue, holds = gerbicz.checked_power(monitor.engine, first, chunks(), block, power, may_be_zero)
    monitor.require(holds, "gerbicz", "the Gerbicz-Li check failed")
    return replace(monitor.base, bits_left=total - monitor.iteration, residue=residue)


def _power(monitor: Pm1Monitor, register: int, bits: int, count: int) -> None:
    burst, careful = count, monitor.careful
    if monitor.is_polite:  # a burst may then be too short to hold a sample of the round-off
        burst, careful = polite.burst_squarings(monitor.pace.first_guess), True
    while count:
        length = min(count, burst)
        count -= length
        monitor.engine.power(register, (bits >> count) % (1 << length), length, careful)
        monitor.poll()
