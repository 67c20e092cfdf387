"""Runs `scops work` under seeded faults, and exits with status 1 if a result, a line or a proof is lost or repeated.

    python benchmarks/kills.py [--faults 2000] [--kills 40] [--seed 1] [--device cpu,cpu]

Each round fills a folder with a mixed queue, and starts scops there until it is done. There are three kinds of fault:

- A kill hits the main process, which takes its workers with it: at a random time after a checkpoint or a finished test
  appears, or right as a result does.
- A passing error fails an open, read, write, flush, rename, deletion or listing in any of the processes. A few last for
  up to a second.
- An append adds a line to a work file or a drop box without a lock. Some keep the file open in the middle of the line.

The exponents are small, so that most of the time goes into the steps that a fault could spoil. What is expected comes
from gmpy2 alone. The seed fixes the queues and the draws, but not how the processes interleave.
"""

import argparse
import hashlib
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gmpy2

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))
import gimps_files as files

EXPONENTS = [p for p in range(2000, 5000) if gmpy2.is_prime(p)]
COFACTORS = {p: 2 * p + 1 for p in EXPONENTS if p % 4 == 3 and gmpy2.is_prime(2 * p + 1)}
FOREIGN = "ECM2=N/A,1,2,1277,-1,50000"
UNRUNNABLE = f"PRP={files.AID},1,2,1277,-1,70,0,5,1"  # an assignment, which must be moved aside
KINDS = ("prp", "ll", "cofactor", "cert", "tf", "pm1", "pm1 first", "pm1 first")
POWER, LOW, HIGH, B1, B2 = 4, 20, 30, 30, 300
LONGEST_WAIT_SECONDS = 300
APPENDED_EXPONENTS = [p for p in range(100, 1000) if gmpy2.is_prime(p)]
TASKS, APPENDS, ERROR_RATE = 16, 16, 0.01  # in a round; and the share of accesses that fail

# What must be reported under an assignment's ID, or else an exponent, and a work type: the answer, and the proof's MD5.
Result = tuple[str, str, str, str | None]


def fill(folder: Path, tasks: int, chance: random.Random) -> list[Result]:
    expected, queues = [], {"worktodo.txt": [FOREIGN], "worktodo-0.txt": [UNRUNNABLE], "worktodo-1.add": []}
    files.put(folder, "mfaktc.ini", ["StopAfterFactor=1"])
    unused = chance.sample(EXPONENTS, len(EXPONENTS))  # a factor would cancel another line's test of its number
    for number in range(tasks):
        p = unused.pop()
        aid, kind = f"{chance.getrandbits(128):032X}", KINDS[number % len(KINDS)]
        # The checkpoints of a cofactor's test would pass for those of a test that is too far on for P-1.
        while kind.startswith("pm1") and (p in COFACTORS or pm1(p) != pm1(p, lucky=True)):
            p = unused.pop()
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
            keyword = chance.choice(["PRP", "PRPDC"])
            line = f"{keyword}={aid},1,2,{p},-1,70,0" + "".join(f',"{factor}"' for factor in factors)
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


def append_lines(folder: Path, chance: random.Random) -> list[Result]:
    """They have no ID, so nothing but the removal of their lines keeps them from running twice."""
    expected = []
    for p in chance.sample(APPENDED_EXPONENTS, APPENDS):
        name, line = chance.choice(["worktodo.txt", "worktodo-0.txt", "worktodo.add"]), f"Test={p}\n".encode()
        cut, pause = chance.choice([(len(line), 0), (len(line), 0), (len(line) - 2, chance.uniform(0, 0.5))])
        deadline = time.monotonic() + chance.uniform(0, 1.5)
        while time.monotonic() < deadline and not any(folder.glob("worktodo*.lck")):  # scops is about to change one
            time.sleep(0.002)
        with (folder / name).open("ab", buffering=0) as file:
            file.write(line[:cut])
            time.sleep(pause)
            file.write(line[cut:])
        expected.append((f"M{p}", "LL", low_bits(files.chain(p, p - 2, 4, 2)[-1]), None))
        time.sleep(chance.uniform(0, 0.2))
    return expected


def faulty_environment(scratch: Path, folder: Path, chance: random.Random) -> dict[str, str]:
    """Every Python process that has it meets passing errors in the folder, and counts them in `scratch`."""
    (scratch / "sitecustomize.py").write_text("import passing_errors\npassing_errors.install()\n")
    paths = [str(scratch), str(Path(files.__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    faults = json.dumps([str(folder), ERROR_RATE, chance.getrandbits(32), str(scratch / "errors")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PASSING_ERRORS": faults}


def run(folder: Path, device: str, environment: dict[str, str] | None, chance: random.Random | None) -> str:
    """Returns "killed", "done", or "ended" if an error ended it. Without `chance` it runs to the end."""
    command = [sys.executable, "-m", "scops", "work", folder, "--device", device, "--proof", str(POWER)]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*command, "--save-every", "0"], stdout=subprocess.DEVNULL, stderr=log, env=environment
        )
        try:
            if chance:
                wait_for_the_moment(process, folder, chance)
            else:
                process.wait(LONGEST_WAIT_SECONDS)
            if not process.poll():
                return "killed" if process.returncode is None else "done"
            log.seek(0)
            told = log.read().decode(errors="replace")
            if not environment:
                raise SystemExit(f"scops failed with status {process.returncode}:\n{told}")
            print(f"an error ended a run with status {process.returncode}: {told.splitlines()[-1]}", flush=True)
            return "ended"
        finally:
            process.kill()
            process.wait()


def play_round(scratch: Path, device: str, kills: int, chance: random.Random, counts: Counter[str]) -> list[str]:
    """With up to that many kills. Returns the problems. The last run has no faults, and must leave a tidy folder."""
    (folder := scratch / "work").mkdir()
    expected = fill(folder, TASKS, chance)
    with ThreadPoolExecutor(1) as pool:
        appended, outcome = pool.submit(append_lines, folder, random.Random(chance.getrandbits(32))), ""
        while outcome != "done" or not appended.done():
            outcome = run(folder, device, faulty_environment(scratch, folder, chance), chance if kills else None)
            kills -= outcome == "killed"
            counts[outcome] += 1
    expected += appended.result()
    run(folder, device, None, None)
    counts.update(errors=(scratch / "errors").stat().st_size, appends=APPENDS, results=len(expected))
    for line in files.lines(folder / "scops.log"):
        if "the worker failed" in line:
            print(line, flush=True)
            counts["restarts"] += 1
    found = problems(folder, expected)
    return found and [*found, *files.lines(folder / "scops.log")[-40:]]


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
    name = fields.get("aid", f"M{fields['exponent']}")
    return name, f"{fields['worktype']}{fields.get('bithi', '')}", answer, fields.get("proof", {}).get("md5")


def problems(folder: Path, expected: list[Result]) -> list[str]:
    got = [reported(json.loads(line)) for path in folder.glob("results*.txt") for line in files.lines(path)]
    found = [f"{result} is there {n} times" for result in expected if (n := got.count(result)) != 1]
    found += [f"{result} is not expected" for result in got if result not in expected]
    proofs = {hashlib.md5(path.read_bytes()).hexdigest() for path in folder.glob("proof-held/*")}
    if proofs != {md5 for *_, md5 in expected if md5}:
        found.append("the proofs are not those expected")
    queued = [line for path in folder.glob("worktodo*") for line in files.lines(path)]
    if queued != [FOREIGN]:
        found.append(f"the queue is left as {queued}")
    aside = [line.partition("  #")[0] for line in files.lines(folder / "set-aside.txt")]
    if aside != [UNRUNNABLE]:
        found.append(f"the lines set aside are {aside}")
    kept = ("results", "worktodo", "set-aside.txt", "scops.log", "scops.status", "proof-held", "mfaktc.ini")
    return found + [f"{name} is left behind" for name in files.snapshot(folder) if not name.startswith(kept)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=2000, help="the fewest of all kinds together")
    parser.add_argument("--kills", type=int, default=40, help="how many of them are kills")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu,cpu", help="a worker for each")
    options = parser.parse_args()
    chance, counts = random.Random(options.seed), Counter[str]()
    bytecode = tempfile.TemporaryDirectory()  # without it, compiling the modules would take most of the time
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode.name
    while (kills := counts["killed"]) < options.kills or kills + counts["errors"] + counts["appends"] < options.faults:
        with tempfile.TemporaryDirectory() as name:
            if found := play_round(Path(name), options.device, options.kills - kills, chance, counts):
                print(f"after {dict(counts)}:", *found, sep="\n")
                return 1
    print(f"{kills} kills, {counts['errors']} passing errors and {counts['appends']} appends", end=" ")
    print(f"over {counts['results']} results: every one, and every proof, is right and is there exactly once")
    print(f"an error ended {counts['ended']} runs and {counts['restarts']} workers")
    return 0


if __name__ == "__main__":
    sys.exit(main())
