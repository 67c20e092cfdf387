"""Builds a plan's engine, and proves that it squares correctly before it is used or timed."""

import random
import time
from dataclasses import dataclass

from gmpy2 import mpz

from scops.base.errors import CheckFailed
from scops.mersenne.engine.gerbicz import PRODUCT, RESIDUE, SPARE, identity_holds
from scops.mersenne.engine.protocol import ROUND_OFF_LIMIT, Engine
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.mersenne.numbers import residues
from scops.runtime.device import Device

_SHORTEST_BLOCK = 2
_BLOCK_SECONDS = 0.05  # the check takes five blocks


@dataclass(frozen=True)
class Chosen:
    """An engine that has passed its checks."""

    engine: Engine
    words: int  # of its transform, or 0 on the host
    seconds_per_squaring: float  # a first guess
    spilled_bytes: int = 0  # by a work-item


def checked(exponent: int, plan: TwoPassPlan, device: Device) -> Chosen:
    """Builds and checks an engine. Raises CheckFailed, CompileError or DeviceError."""
    engine = TwoPassEngine(exponent, plan, device, device.limits)
    return Chosen(engine, plan.words, prove(engine, device), engine.spilled_bytes())


def prove(engine: Engine, device: Device) -> float:
    """Runs every kernel on random data, and in the longest batches that take no time to speak of.

    Returns a first guess of the seconds that a squaring takes. Raises CheckFailed or DeviceError.
    """
    first = random_residue(engine.exponent, seed=0)
    engine.load(RESIDUE, first)
    seconds = min(_seconds_per_squaring(engine, device) for _ in range(2))  # the first run also records a batch
    block = max(_SHORTEST_BLOCK, squarings_within(_BLOCK_SECONDS, seconds, most=100))
    if not (chain_holds(engine, first, block, blocks=2) and _lucas_steps_agree(engine, first, block)):
        raise CheckFailed("it gave a wrong answer")
    require_round_off(engine)
    return seconds


def random_residue(exponent: int, seed: int) -> mpz:
    return residues.reduce(residues.from_bytes(random.Random(seed).randbytes(exponent // 8)), exponent)


def chain_holds(engine: Engine, first: mpz, block: int, blocks: int) -> bool:
    """Gerbicz's check of so many blocks of squarings, two or more, from `first`."""
    engine.load(RESIDUE, first)
    engine.copy(PRODUCT, RESIDUE)
    engine.square(RESIDUE, block)
    for _ in range(blocks - 1):
        engine.multiply(PRODUCT, RESIDUE)
        engine.square(RESIDUE, block)
    return identity_holds(engine, first, block, engine.square)


def require_round_off(engine: Engine) -> None:
    if not (distance := engine.round_off()) <= ROUND_OFF_LIMIT:
        raise CheckFailed(f"its round-off reached {distance:.2f}")


def squarings_within(seconds: float, seconds_each: float, most: int) -> int:
    """The most squarings that fit in `seconds`, as a power of ten, which engines run in whole batches."""
    return next((n for n in (1000, 100, 10) if n <= most and n * seconds_each <= seconds), 1)


def _seconds_per_squaring(engine: Engine, device: Device) -> float:
    device.wait()
    began = time.perf_counter()
    engine.square(RESIDUE, _SHORTEST_BLOCK)
    device.wait()
    return (time.perf_counter() - began) / _SHORTEST_BLOCK


def _lucas_steps_agree(engine: Engine, first: mpz, steps: int) -> bool:
    """Compares a batch of steps with single ones. The last of those squares, and subtracts on the host."""
    exponent = engine.exponent
    shift = exponent // 3
    engine.load(RESIDUE, first)
    engine.copy(SPARE, RESIDUE)
    engine.lucas_steps(RESIDUE, steps, shift)
    for _ in range(steps - 1):
        engine.lucas_steps(SPARE, 1, shift)
        shift = 2 * shift % exponent
    engine.square(SPARE, 1)
    subtracted = mpz(1) << (2 * shift + 1) % exponent
    return bool(residues.reduce(engine.read(RESIDUE) + subtracted, exponent) == engine.read(SPARE))
