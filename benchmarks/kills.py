"""Kills `scops work` at random moments over a mixed queue, and exits with status 1 if a result is lost or repeated.

    python benchmarks/kills.py [--kills 200] [--seed 1] [--device cpu,cpu]

Each round fills a folder, and starts scops there until it is done. A kill hits the main process, which takes its
workers with it: at a random time after a checkpoint or a finished test appears, or right as a result does. The
exponents are small, so that most of the time goes into the steps that a kill could spoil. What is expected comes from
gmpy2 alone.
"""

import argparse
import hashlib
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gmpy2

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import gimps_files as files

EXPONENTS = [p for p in range(2000, 5000) if gmpy2.is_prime(p)]
COFACTORS = {p: 2 * p + 1 for p in EXPONENTS if p % 4 == 3 and gmpy2.is_prime(2 * p + 1)}
FOREIGN = "ECM2=N/A,1,2,1277,-1,50000"
KINDS = ("prp", "ll", "cofactor", "cert", "tf", "pm1", "pm1 first", "pm1 first")
POWER, LOW, HIGH, B1, B2 = 4, 20, 30, 30, 300
LONGEST_WAIT_SECONDS = 300

# What must be reported under an assignment's ID and a work type: the answer, and the proof's MD5.
Result = tuple[str, str, str, str | None]


def fill(folder: Path, tasks: int, chance: random.Random) -> list[Result]:
    expected, queues = [], {"worktodo.txt": [FOREIGN], "worktodo-0.txt": [], "worktodo-1.add": []}
    files.put(folder, "mfaktc.ini", ["StopAfterFactor=1"])
    for number, p in enumerate(chance.sample(EXPONENTS, tasks)):
        aid, kind = f"{chance.getrandbits(128):032X}", KINDS[number % len(KINDS)]
        # The checkpoints of a cofactor's test would pass for those of a test that is too far on for P-1.
        while kind.startswith("pm1") and (p in COFACTORS or pm1(p) != pm1(p, lucky=True)):
            p = chance.choice(EXPONENTS)
        if kind == "ll":
            line, answers = f"DoubleCheck={aid},{p},70,1", [("LL", low_bits(files.chain(p, p - 2, 4, 2)[-1]), None)]
        elif kind == "cert":
            first = chance.getrandbits(p - 1)
            files.put(folder, f"M{p}.cert", files.packed(first, p))
            line, answers = f"Cert={aid},1,2,{p},-1,2500", [("Cert", files.cert_hash(p, first, 2500), None)]
        elif kind == "tf":
            line, answers = f"Factor={aid},{p},{LOW},{HIGH}", levels(p)
        elif kind == "pm1":
            line, answers = f"Pminus1={aid},1,2,{p},-1,{B1},{B2}", [("P-1", str(pm1(p)[1]), None)]
        elif kind == "pm1 first":
            line, (first, both) = f"B1={B1},B2={B2};PRP={aid},1,2,{p},-1,10,1", pm1(p)
            divisor = first if first > 1 else both
            answers = [("P-1", str(divisor), None), *([prp(p, [])] if divisor == 1 else [])]
        else:
            p = chance.choice(list(COFACTORS)) if kind == "cofactor" else p
            factors = [COFACTORS[p]] if kind == "cofactor" else []
            line = f"PRP={aid},1,2,{p},-1,70,0" + "".join(f',"{factor}"' for factor in factors)
            answers = [prp(p, factors)]
        expected += [(aid, *answer) for answer in answers]
        chance.choice(list(queues.values())).append(line)
    for name, lines in queues.items():
        files.put(folder, name, lines)
    return expected


def prp(p: int, factors: list[int]) -> tuple[str, str, str]:
    md5 = hashlib.md5(files.proof(p, POWER, factors)).hexdigest()
    return "PRP-3", low_bits(pow(3, 2**p - 2, gmpy2.bit_mask(p))), md5


def levels(p: int) -> list[tuple[str, str, None]]:
    """The product of each level's factors, as far as the first that has any."""
    factors = files.small_factors(p, LOW, HIGH)
    reached = range(LOW + 1, (factors[0].bit_length() if factors else HIGH) + 1)
    return [(f"TF{bits}", str(math.prod(f for f in factors if f.bit_length() == bits)), None) for bits in reached]


def pm1(p: int, lucky: bool = False) -> tuple[int, int]:
    """The product of the factors that stage 1 finds, and of those that both do. Pairing may cover more, by luck."""
    modulus = gmpy2.bit_mask(p)
    x = gmpy2.powmod(3, 2 * p * math.lcm(*range(1, B1 + 1)), modulus)
    power, product = x, 1
    for q in range(2, 10 * B2):
        power = power * x % modulus
        if lucky or (B1 < q <= B2 and gmpy2.is_prime(q)):
            product = product * (power - 1) % modulus
    return int(gmpy2.gcd(x - 1, modulus)), int(gmpy2.gcd(product, modulus))


def low_bits(value: int) -> str:
    return f"{int(value) % 2**64:016x}"


def run(folder: Path, device: str, chance: random.Random | None) -> bool:
    """Returns whether it was killed. Without `chance` it runs to the end."""
    command = [sys.executable, "-m", "scops", "work", folder, "--device", device, "--proof", str(POWER)]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([*command, "--save-every", "0"], stdout=subprocess.DEVNULL, stderr=log)
        try:
            if chance:
                wait_for_the_moment(process, folder, chance)
            else:
                process.wait(LONGEST_WAIT_SECONDS)
            if process.poll():
                log.seek(0)
                raise SystemExit(
                    f"scops failed with status {process.returncode}:\n{log.read().decode(errors='replace')}"
                )
            return process.returncode is None
        finally:
            process.kill()
            process.wait()


def wait_for_the_moment(process: subprocess.Popen[bytes], folder: Path, chance: random.Random) -> None:
    """Counted from the first sign of work, as starting up takes longer than a task."""
    pattern, longest = chance.choice([("M*.ckpt", 0.2), ("M*.ckpt", 0.02), ("M*.finishing", 0.06), ("results*.txt", 0)])

    def seen() -> set[tuple[str, int]]:
        return {(path.name, path.stat().st_size if longest == 0 else 0) for path in folder.glob(pattern)}

    before, deadline = seen(), time.monotonic() + LONGEST_WAIT_SECONDS
    while process.poll() is None and seen() <= before:
        if time.monotonic() > deadline:
            raise SystemExit(f"scops hangs in {folder}")
        time.sleep(0.002)
    time.sleep(chance.uniform(0, longest))


def reported(fields: dict) -> Result:
    answer = fields.get("res64") or fields.get("sha3-hash") or str(math.prod(map(int, fields.get("factors", []))))
    return fields["aid"], f"{fields['worktype']}{fields.get('bithi', '')}", answer, fields.get("proof", {}).get("md5")


def problems(folder: Path, expected: list[Result]) -> list[str]:
    got = [reported(json.loads(line)) for path in folder.glob("results*.txt") for line in files.lines(path)]
    found = [f"{result} is there {n} times" for result in expected if (n := got.count(result)) != 1]
    found += [f"{result} is not expected" for result in got if result not in expected]
    proofs = {hashlib.md5(path.read_bytes()).hexdigest() for path in folder.glob("proof-held/*")}
    found += ["the proofs are not those expected"] * (proofs != {md5 for *_, md5 in expected if md5})
    queued = [line for path in folder.glob("worktodo*") for line in files.lines(path)]
    found += [f"the queue is left as {queued}"] * (queued != [FOREIGN])
    kept = ("results", "worktodo", "scops.log", "proof-held", "mfaktc.ini")
    return found + [f"{name} is left behind" for name in files.snapshot(folder) if not name.startswith(kept)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu,cpu", help="a worker for each")
    options = parser.parse_args()
    chance, kills, results = random.Random(options.seed), 0, 0
    while kills < options.kills:
        with tempfile.TemporaryDirectory() as name:
            expected = fill(folder := Path(name), 16, chance)
            while run(folder, options.device, chance if kills < options.kills else None):
                kills += 1
            if found := problems(folder, expected):
                print(f"after {kills} kills:", *found, *files.lines(folder / "scops.log")[-40:], sep="\n")
                return 1
            results += len(expected)
    print(f"{kills} kills over {results} results: every one, and every proof, is right and is there exactly once")
    return 0


if __name__ == "__main__":
    sys.exit(main())
