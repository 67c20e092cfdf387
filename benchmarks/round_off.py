"""Measures the round-off of transform lengths at the exponents where it peaks.

    python benchmarks/round_off.py [LENGTH ...] [--engine fp64] [--squarings 3000] [--device D] [--api NAME]

A length is given as in a plan's name, such as 7.5M or 40K. The largest errors of single squarings follow a Gumbel law.
Z is the distance from its mode to 0.5 in units of its scale, so a squaring fails with probability about exp(-Z). Exits
with status 1 if a Z is below 28, which stands for one failure in ten thousand record-size tests.
"""

import argparse
import math
import multiprocessing
import random
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gmpy2

import scops
from scops.base.worker import usable_cores
from scops.mersenne.engine import validate
from scops.mersenne.engine.catalogue import ARITHMETICS
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.engine.two_pass.plan import length_name

LEAST_Z = 28
EULER_GAMMA = 0.5772156649
EXPONENTS = (60e6, 200e6)  # between which every length is measured by default


def errors_of(engine: Engine, squarings: int) -> list[float]:
    engine.load(0, gmpy2.mpz(random.Random(0).getrandbits(engine.exponent)))
    errors = []
    for _ in range(squarings):
        engine.square(0, 1, careful=True)
        errors.append(engine.round_off())
    return errors


def gumbel_z(errors: list[float]) -> float:
    scale = statistics.stdev(errors) * math.sqrt(6) / math.pi
    return (0.5 - statistics.fmean(errors)) / scale + EULER_GAMMA


def default_lengths(name: str) -> list[str]:
    arithmetic = ARITHMETICS[name]
    first, last = (arithmetic.lengths_for(int(exponent))[0] for exponent in EXPONENTS)
    return [length_name(words) for words in arithmetic.lengths if first <= words <= last]


def measure(case: tuple[int, int], options: argparse.Namespace) -> tuple[float, str]:
    arithmetic, device = ARITHMETICS[options.engine], scops.device(options.device, options.api)
    words, exponent = case[0], int(gmpy2.prev_prime(case[1] + 1))
    plan = next(arithmetic.plans(words, device.limits))
    errors = errors_of(validate.checked(exponent, plan, device).engine, options.squarings)
    z = gumbel_z(errors)
    figures = f"{exponent / words:9.2f}  {statistics.fmean(errors):5.3f}  {max(errors):7.3f}  {z:5.1f}"
    return z, f"{length_name(words):>7}  {exponent:10}  {figures}  {plan}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lengths", nargs="*", metavar="LENGTH", type=str.upper)
    parser.add_argument("--engine", choices=ARITHMETICS, default="fp64")
    parser.add_argument("--squarings", type=int, default=3000)
    parser.add_argument("--device")
    parser.add_argument("--api")
    options = parser.parse_args()
    print(f"{'length':>7}  {'exponent':>10}  bits/word   mean  largest      Z  plan")
    least, lengths = math.inf, options.lengths or default_lengths(options.engine)
    arithmetic = ARITHMETICS[options.engine]
    named = {length_name(words): words for words in arithmetic.lengths}
    cases = [(named[length], limit) for length in lengths for limit in arithmetic.round_off_limits(named[length])]
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        for z, line in pool.map(partial(measure, options=options), cases):
            least = min(least, z)
            print(line, flush=True)
    return 0 if least >= LEAST_Z else 1


if __name__ == "__main__":
    sys.exit(main())
