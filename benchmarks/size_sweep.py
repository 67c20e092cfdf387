"""Times checked PRP runs at exponents from 60 to 200 million, with no flags, and measures the round-off of each.

    python benchmarks/size_sweep.py [P ...] [--seconds 20] [--device D] [--api NAME]

The default twelve are the ends of the range, five at the very top of a length's range, where the round-off is largest,
and five just past a top, where a bit costs most. Exits with status 1 if a run meets an error or its Z is below 28.
"""

import argparse
import sys

import gmpy2
from round_off import LEAST_Z, errors_of, gumbel_z

import scops
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.engine.two_pass.fp64 import FP64

TOPS, PASSED_TOPS = (3.5, 4.5, 6, 7.5, 10), (4, 4.5, 5.5, 8, 9)  # lengths, in M words
LEAST_SECONDS_PER_BIT = 7e-13  # of an H100


def default_exponents() -> list[int]:
    def top(length: float) -> int:
        return FP64.largest_exponent(int(length * 2**20))

    below = [gmpy2.prev_prime(limit + 1) for limit in (*map(top, TOPS), 200_000_000)]
    above = [gmpy2.next_prime(limit) for limit in (*map(top, PASSED_TOPS), 60_000_000)]
    return sorted(map(int, below + above))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exponents", nargs="*", type=int, default=default_exponents(), metavar="P")
    parser.add_argument("--seconds", type=float, default=20, help="the least length of a run, on an H100")
    parser.add_argument("--squarings", type=int, default=3000, help="for Z")
    parser.add_argument("--device")
    parser.add_argument("--api")
    options = parser.parse_args()
    which = scops.device(options.device, options.api) if options.api else options.device
    print(f"{'exponent':>10}  seconds   us/it  ps/bit      Z  api and plan")
    status = 0
    for exponent in options.exponents:
        iterations = 1000 * (int(options.seconds / LEAST_SECONDS_PER_BIT / exponent / 1000) + 1)
        result = scops.prp(exponent, which, iters=iterations)
        device = scops.device(options.device, result.api)
        engine = TwoPassEngine(exponent, catalogue.named(result.plan, exponent, device.limits), device, device.limits)
        z, each = gumbel_z(errors_of(engine, options.squarings)), result.us_per_iteration
        figures = f"{each * iterations / 1e6:7.1f}  {each:6.2f}  {1e6 * each / exponent:6.3f}  {z:5.1f}"
        print(f"{exponent:10}  {result.errors or figures}  {result.api} {result.plan}", flush=True)
        status |= bool(result.errors) or z < LEAST_Z
    return status


if __name__ == "__main__":
    sys.exit(main())
