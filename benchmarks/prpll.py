"""Times a PRPLL (gpuOwl) that the user has built, for prp_speed.py."""

import re
import shlex
import subprocess
import tempfile

# What its tuner chose on an H100 for 136,279,841. Some of it does not compile for other shapes.
TUNED = "INPLACE=1,LOADS=0,STORES=2,TABMUL_CHAIN=1,ZEROHACK_H=0,WMUL=4,MULTI_Q=1,L1CUDA=3"
PARTLY_TUNED = "INPLACE=1,TABMUL_CHAIN=1,ZEROHACK_H=0"


def run(command: str, exponent: int, iterations: int, flags: str) -> tuple[str, float] | None:
    """The last residue, and the microseconds of an iteration in the second half of the run. None if it failed."""
    words = [*shlex.split(command), "-prp", str(exponent), "-iters", str(iterations), "-log", str(iterations // 2)]
    try:
        with tempfile.TemporaryDirectory() as folder:
            ran = subprocess.run([*words, "-dir", folder, *flags.split()], capture_output=True, text=True, timeout=600)
        output = ran.stdout + ran.stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        output = str(error)
    found = re.search(rf" {iterations} ([0-9a-f]{{16}}) +([\d.]+)", output)
    if found is None:
        print(*(f"    {line}" for line in output.splitlines()[-3:]), sep="\n")
    return (found[1], float(found[2])) if found else None
