"""The Fermat test of 2^p - 1 to base 3: p squarings, under Gerbicz's check.

Let x_k = 3^(2^k), and let D_k be the product of x_0, x_L, ... below x_k. Whenever k is a multiple of the block length
L, D_k x_k = x_0 D_k^(2^L). That costs one product a block and L squarings a check, and misses next to no error.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gmpy2 import mpz

from scops.mersenne import residues
from scops.mersenne.checkpoints import Saved, State
from scops.mersenne.engine import Engine
from scops.mersenne.supervisor import Fault, Supervisor

BLOCK = 1000  # part of the checkpoint format
CHECK_ITERATIONS = 1_000_000
_LEAST_CHECK_ITERATIONS = 20 * BLOCK
RESIDUE, PRODUCT, SPARE = range(3)


class Prp:
    name = "prp"
    prime_residue = 1

    def length(self, exponent: int) -> int:
        return exponent

    def start(self, exponent: int) -> State:
        return State(0, mpz(3), checked=True, product=mpz(1))

    def can_check(self, saved: Saved, goal: int) -> bool:
        return saved.iteration <= goal - goal % BLOCK

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """3^(N - 1), from x_p = 3^(N + 1)."""
        return residues.divide_by_three(residues.divide_by_three(residue, exponent), exponent)

    def run(self, supervisor: Supervisor) -> None:
        last_boundary = supervisor.goal - supervisor.goal % BLOCK
        while supervisor.base.iteration < last_boundary or not supervisor.base.checked:
            # A card that has made errors is checked more often, as each one costs the whole stretch.
            stretch = max(_LEAST_CHECK_ITERATIONS, CHECK_ITERATIONS >> supervisor.errors.total())
            end = min(last_boundary, (supervisor.base.iteration + stretch) // BLOCK * BLOCK)
            supervisor.confirm(_checked_blocks(supervisor, end))
        if supervisor.base.iteration < supervisor.goal:
            supervisor.confirm(_checked_tail(supervisor))


def _load(engine: Engine, state: State) -> None:
    assert state.product is not None
    engine.load(RESIDUE, state.residue)
    engine.load(PRODUCT, state.product)


def _snapshot(engine: Engine, iteration: int) -> State:
    return State(iteration, engine.read(RESIDUE), checked=False, product=engine.read(PRODUCT))


def _checked_blocks(supervisor: Supervisor, end: int) -> State:
    engine, iteration = supervisor.engine, supervisor.base.iteration
    _load(engine, supervisor.base)
    while iteration < end:
        if iteration % BLOCK == 0:
            engine.multiply(PRODUCT, RESIDUE)
        for count in supervisor.pieces(BLOCK - iteration % BLOCK):
            engine.square(RESIDUE, count, supervisor.careful)
            iteration += count
            supervisor.reached(iteration, partial(_snapshot, engine, iteration))
    state = _snapshot(engine, end)
    _load(engine, state)  # so that the check covers the copy that is kept

    def square(register: int, times: int) -> None:
        for count in supervisor.pieces(times):
            engine.square(register, count, supervisor.careful)
            supervisor.reached(end, lambda: state)

    _require(supervisor, identity_holds(engine, mpz(3), BLOCK, square))
    return state


def _checked_tail(supervisor: Supervisor) -> State:
    """The last squarings, fewer than a block, get a check of their own with blocks about the root of their number."""
    engine, base, count = supervisor.engine, supervisor.base, supervisor.goal - supervisor.base.iteration
    _load(engine, base)
    if base.iteration % BLOCK == 0:
        engine.multiply(PRODUCT, RESIDUE)
    product = engine.read(PRODUCT)
    engine.load(PRODUCT, mpz(1))

    def square(register: int, times: int, iteration: int = supervisor.goal) -> None:
        for piece in supervisor.pieces(times):
            engine.square(register, piece, careful=True)
            supervisor.reached(iteration, lambda: base)

    block = math.isqrt(count)
    for done in range(0, count, block):
        engine.multiply(PRODUCT, RESIDUE)
        wanted = min(block, count - done)
        square(RESIDUE, wanted, base.iteration + done + wanted)
    residue = engine.read(RESIDUE)
    engine.load(RESIDUE, residue)
    square(RESIDUE, -count % block)
    _require(supervisor, identity_holds(engine, base.residue, block, square))
    return replace(base, iteration=supervisor.goal, residue=residue, product=product)


def identity_holds(engine: Engine, first: mpz, block: int, square: Callable[[int, int], None]) -> bool:
    """Gerbicz's identity for a chain that began at `first`, and now stands in RESIDUE and PRODUCT. Spoils both."""
    engine.copy(SPARE, PRODUCT)
    square(SPARE, block)
    engine.multiply(PRODUCT, RESIDUE)
    engine.load(RESIDUE, first)
    engine.multiply(SPARE, RESIDUE)
    left = engine.read(PRODUCT)
    return bool(left != 0 and left == engine.read(SPARE))  # zeroed data satisfies the identity


def _require(supervisor: Supervisor, holds: bool) -> None:
    supervisor.check_round_off()
    if not holds:
        raise Fault("gerbicz", "the Gerbicz check failed")
