"""Measures what checkpoints and proofs cost a PRP test, in a few tens of seconds. Exits with status 1 on a miss.

    python benchmarks/proof_cost.py [P] [--power 10] [--seconds 8] [--built 7] [--api NAME] [--device N] [--dir DIR]

The same squarings run three times: bare, with proof residues, and with checkpoints that are also copied for PRPLL. Both
come many times as often as in a real test, and the time that each adds is scaled to one. Then the first middles of a
proof are built from stored residues, of which each middle takes twice as many as the last, and that time is scaled too.
The scratch folder is made in DIR, whose disk is part of what is measured. It needs 2^built residues of P/8 bytes.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.stop import SAVE_SECONDS
from scops.base.store import write_atomically
from scops.gimps.compat.mirror import Mirror
from scops.mersenne.engine.select import Chooser
from scops.mersenne.numbers import residues, word_files
from scops.mersenne.primality import prp
from scops.mersenne.primality.checkpoints import BLOCK, Checkpoints
from scops.mersenne.primality.monitor import PrimalityMonitor
from scops.mersenne.primality.prover import Prover
from scops.mersenne.proof import file as proof_file
from scops.mersenne.proof import points as proof_points
from scops.runtime.discovery import DeviceRequest

MOST_SHARE, MOST_BUILD_SECONDS, MOST_BYTES = 0.01, 120, 2e9
RESIDUES, SAVES = 12, 4  # in a run


class Timer(Reporter):
    """Takes the time until the goal is first reached, which leaves out the closing check."""

    def __init__(self) -> None:
        self.began, self.seconds, self.at = time.perf_counter(), 0.0, {}

    def progress(self, progress) -> None:
        if action := self.at.pop(progress.done, None):
            action()
        if progress.done == progress.total and not self.seconds:
            self.seconds = time.perf_counter() - self.began


def timed_run(chosen, blocks: int, folder: Path, points: int = 0, saves: int = 0) -> tuple[float, int]:
    """Returns the seconds, and the residue's low bits."""
    exponent, goal, timer, method = chosen.engine.exponent, blocks * BLOCK, Timer(), prp.Prp()
    checkpoints = Checkpoints(folder, "prp", exponent, JobContext(timer))
    Mirror(folder, "prp", exponent, timer).attach(checkpoints)
    checkpoints.proof._points = [goal * n // (points + 1) + 37 for n in range(1, points + 1)]
    monitor = PrimalityMonitor(method.start(exponent), goal, checkpoints, JobContext(timer, save_seconds=1e9))
    monitor.use(chosen)

    def save(iteration: int) -> None:
        """As in a real test, where a checked state has come since the last save: two are written."""
        state = prp._snapshot(chosen.engine, iteration, BLOCK)
        for each in (state, state):
            checkpoints.save(each, chosen.seconds_per_squaring)

    timer.at = {(k := blocks * n // (saves + 1) * BLOCK): partial(save, k) for n in range(1, saves + 1)}
    timer.began = time.perf_counter()
    method.run(monitor)
    checkpoints.proof.flush(up_to=goal)
    assert len(checkpoints.proof.stored()) == points
    assert not timer.at
    checkpoints.discard()
    return timer.seconds, residues.res64(monitor.base.residue)


def timed_build(chosen, power: int, folder: Path) -> tuple[float, float]:
    """The seconds to build and to write a proof. The residues are random, which does not change the work."""
    exponent = chosen.engine.exponent
    stored = Checkpoints(folder, "prp", exponent, JobContext()).proof
    value = residues.reduce(residues.from_bytes(random.Random(0).randbytes(exponent // 8)), exponent)
    parts = word_files.encode(value, exponent)
    for point in proof_points.points(exponent, power):
        write_atomically(stored.path(point), parts)
        if hasattr(os, "posix_fadvise"):  # in a real test they have left the cache
            with stored.path(point).open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    stored.plan(power, exponent, sharers=1)
    began = time.perf_counter()
    proof = Prover(chosen, JobContext()).build(value, (), stored)
    built = time.perf_counter()
    assert proof.power == power
    proof_file.write(proof, folder)
    return built - began, time.perf_counter() - built


def peak_bytes() -> float:
    """Of this process. Not known on Windows."""
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("exponent", nargs="?", type=int, default=136279841, metavar="P")
    parser.add_argument("--power", type=int, default=10, help="of the proof that the figures are for")
    parser.add_argument("--built", type=int, default=7, help="the power that is really built")
    parser.add_argument("--seconds", type=float, default=8, help="of each of the three runs")
    for name in ("--api", "--device", "--plan"):
        parser.add_argument(name)
    parser.add_argument("--dir", default=".")
    options = parser.parse_args()
    exponent, power, built = options.exponent, options.power, min(options.built, options.power)
    # So few iterations time no plans: the plan is the remembered one, or the planner's best guess.
    chosen = Chooser(exponent, 1, DeviceRequest(options.device, options.api, options.plan), JobContext()).choose()
    print(f"M{exponent} on {chosen.engine.device_name} ({chosen.engine.api}), {chosen.engine.plan}", flush=True)
    with tempfile.TemporaryDirectory(dir=options.dir) as name:
        warm_seconds, _ = timed_run(chosen, 4, folder := Path(name), points=1)  # records every size of batch
        blocks = min(prp.CHECK_ITERATIONS // BLOCK, max(SAVES + 1, round(4 * options.seconds / warm_seconds)))
        runs = [timed_run(chosen, blocks, folder, *counts) for counts in ((RESIDUES, 0), (0, 0), (0, SAVES))]
        build_seconds, write_seconds = timed_build(chosen, built, folder)
    (with_residues, bare, with_saves), answers = zip(*runs, strict=True)
    assert len(set(answers)) == 1, answers
    each, per_residue, per_save = bare / blocks / BLOCK, (with_residues - bare) / RESIDUES, (with_saves - bare) / SAVES
    shares = per_residue * (2**power - 1) / (each * exponent), per_save / SAVE_SECONDS
    whole = build_seconds * (2**power - 1) / (2**built - 1) + write_seconds * (power + 1) / (built + 1)
    verifying = each * proof_points.spans(exponent, power)[-1]
    print(f"bare              {1e6 * each:.2f} us/iteration")
    print(f"a proof residue   {1e3 * per_residue:.1f} ms: {shares[0]:.3%} of a test at power {power}")
    print(f"a checkpoint      {1e3 * per_save:.1f} ms: {shares[1]:.3%} at one in {SAVE_SECONDS:g} s")
    print(f"building          {build_seconds:.1f} s at power {built}: {whole:.0f} s at power {power}")
    print(f"verifying         about {verifying:.0f} s more, from the bare speed")
    print(f"host memory       {peak_bytes() / 1e9:.2f} GB at the peak")
    misses = {
        "speed": sum(shares) > MOST_SHARE,
        "building": whole > MOST_BUILD_SECONDS,
        "memory": peak_bytes() > MOST_BYTES,
    }
    print("MISS:" if any(misses.values()) else "Within all targets.", *(name for name in misses if misses[name]))
    return any(misses.values())


if __name__ == "__main__":
    sys.exit(main())
