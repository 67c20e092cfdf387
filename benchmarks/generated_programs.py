"""Compares random OpenCL C programs between the CPU's OpenCL driver, unoptimised, and other ways to run them.

    python benchmarks/generated_programs.py cuda opencl  # 2,000 programs, through both APIs of the best card
    python benchmarks/generated_programs.py ptx cpu      # without a card: NVRTC's PTX on the host, and the CPU's driver
    python benchmarks/generated_programs.py --save FILE  # the CPU's answers, for --answers FILE on another machine
    python benchmarks/generated_programs.py --show SEED  # one program's source

It exits with 1 if any program differs or fails.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import scops
from generated import answer
from random_programs import generate


def fingerprint(seed):
    text, arrays, _ = generate(seed)
    return hashlib.sha256(b"".join([text.encode(), *(array.tobytes() for array in arrays)])).hexdigest()[:16]


def reference(seed):
    return fingerprint(seed), answer(seed, "reference")


def differences(seed, ways, expected):
    """A line for each way that does not give the reference's answer."""
    expected, lines = expected or answer(seed, "reference"), []
    for way in ways:
        try:
            if answer(seed, way) != expected:
                lines.append(f"seed {seed}: {way} differs")
        except (scops.Error, AssertionError, NotImplementedError) as error:
            lines.append(f"seed {seed}: {way} fails: {type(error).__name__}: {str(error)[:500]}")
    return lines


def compare(pool, seeds, ways, stored):
    began, failures = time.monotonic(), 0
    expected = [stored.get(fingerprint(seed)) if stored else None for seed in seeds]
    if stored and None in expected:
        sys.exit("the stored answers are for other seeds or programs: save them again")
    for count, lines in enumerate(pool.map(differences, seeds, [ways] * len(seeds), expected), 1):
        failures += bool(lines)
        for line in lines:
            print(line, flush=True)
        if count % 250 == 0 or count == len(seeds):
            print(f"{count} programs, {failures} with differences, {time.monotonic() - began:.0f} s", flush=True)
    return bool(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ways", nargs="*", help="ptx, host, cpu, or an API such as cuda, hip or opencl")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first seed; negative ones give OpenCL C 2.0")
    parser.add_argument("--processes", type=int, default=min(multiprocessing.cpu_count(), 16))
    parser.add_argument("--save", type=Path)
    parser.add_argument("--answers", type=Path)
    parser.add_argument("--show", type=int, metavar="SEED")
    options = parser.parse_args()
    if options.show is not None:
        return print(generate(options.show).text)
    if not options.ways and not options.save:
        parser.error("name a way, or give --save or --show")
    seeds, spawn = range(options.first, options.first + options.count), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(options.processes, spawn) as pool:
        os.environ["SCOPS_CACHE_DIR"] = cache  # these programs would crowd the user's own out
        if options.save:
            options.save.write_text(json.dumps(dict(pool.map(reference, seeds))))
            return 0
        return compare(pool, seeds, options.ways, json.loads(options.answers.read_text()) if options.answers else None)


if __name__ == "__main__":
    sys.exit(main())
