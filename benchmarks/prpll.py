"""Times a PRPLL (gpuOwl) that the user has built, for prp_speed.py."""

import re
import shlex
import subprocess
import tempfile

# What its tuner chose on an H100 for 136,279,841. Some of it does not compile for other shapes.
TUNED = "INPLACE=1,LOADS=0,STORES=2,TABMUL_CHAIN=1,ZEROHACK_H=0,WMUL=4,MULTI_Q=1,L1CUDA=3"
PARTLY_TUNED = "INPLACE=1,TABMUL_CHAIN=1,ZEROHACK_H=0"
LOG_STEP = 20000  # its default. Each line's time includes reading a residue back, so a shorter step would slow it


def run(command: str, exponent: int, iterations: int, flags: str) -> tuple[str, float] | None:
    """The residue at a multiple of LOG_STEP, and the microseconds of an iteration at the end. None if it failed."""
    last = max(iterations, 2 * LOG_STEP)
    words = [*shlex.split(command), "-prp", str(exponent), "-iters", str(last), "-log", str(LOG_STEP)]
    try:
        with tempfile.TemporaryDirectory() as folder:
            ran = subprocess.run([*words, "-dir", folder, *flags.split()], capture_output=True, text=True, timeout=600)
        output = ran.stdout + ran.stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        output = str(error)
    known, timed = (re.search(rf" {each} ([0-9a-f]{{16}}) +([\d.]+)", output) for each in (iterations, last))
    if known and timed:
        return known[1], float(timed[2])
    print(*(f"    {line}" for line in output.splitlines()[-3:]), sep="\n")
    return None
