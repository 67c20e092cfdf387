"""The Fermat test of 2^p - 1 to base 3: p squarings, under Gerbicz's check."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import gmpy2
from gmpy2 import mpz

from scops.mersenne.engine.gerbicz import BLOCK, PRODUCT, RESIDUE, identity_holds
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.numbers import cofactor, residues
from scops.mersenne.primality.checkpoints import PrimalityState
from scops.mersenne.primality.monitor import BadStart, PrimalityMonitor

CHECK_ITERATIONS = 1_000_000
_LEAST_CHECK_ITERATIONS = 20 * BLOCK


class Squarings:
    """A chain of squarings from any x_0."""

    def __init__(self, first: mpz) -> None:
        self._first = first

    def start(self, exponent: int) -> PrimalityState:
        return PrimalityState(0, self._first, checked=True, product=mpz(1))

    def run(self, monitor: PrimalityMonitor) -> None:
        if not monitor.base_is_proven:
            with monitor.pace.paused():
                _prove_base(monitor, self._first)
        block = monitor.base.block
        last_boundary = monitor.goal - monitor.goal % block
        while monitor.base.iteration < last_boundary:
            # A card that has made errors is checked more often, as each one costs the whole stretch.
            stretch = max(_LEAST_CHECK_ITERATIONS, CHECK_ITERATIONS >> monitor.errors.total())
            end = min(last_boundary, (monitor.base.iteration + stretch) // block * block)
            monitor.confirm(_checked_blocks(monitor, self._first, end))
        if monitor.base.iteration < monitor.goal:
            monitor.confirm(_checked_tail(monitor))


class Prp(Squarings):
    """The PRP test of the number or, with known factors, of its cofactor."""

    name = "prp"

    def __init__(self, factors: tuple[int, ...] = ()) -> None:
        super().__init__(mpz(3))
        self.factors = factors

    def length(self, exponent: int) -> int:
        return exponent

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """3^(N - 1), from x_p = 3^(N + 1)."""
        return residues.divide_by_three(residues.divide_by_three(residue, exponent), exponent)

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> bool:
        if self.factors:
            return cofactor.is_probable_prime(residue, exponent, self.factors, check_stop)
        return bool(residue == 1 and gmpy2.is_prime(exponent))


def _prove_base(monitor: PrimalityMonitor, first: mpz) -> None:
    """Checks a state that came from a file, at the end of its block. That may lie past the goal."""
    engine, base = monitor.engine, monitor.base
    square = partial(_square_in_place, monitor, base)
    _load(engine, base)
    square(RESIDUE, -base.iteration % base.block)
    holds = identity_holds(engine, first, base.block, square)
    _require(monitor, holds, BadStart if monitor.faults_in_a_row else ArithmeticFault)  # once may be the card's doing
    monitor.confirm(base)


def _checked_blocks(monitor: PrimalityMonitor, first: mpz, end: int) -> PrimalityState:
    engine, block = monitor.engine, monitor.base.block
    _load(engine, monitor.base)
    while monitor.iteration < end:
        if monitor.iteration % block == 0:
            engine.multiply(PRODUCT, RESIDUE)
        for iteration in _advance(monitor, block - monitor.iteration % block, monitor.careful):
            monitor.reached(iteration, partial(_snapshot, engine, iteration, block), -iteration % block)
    state = _snapshot(engine, end, block)
    _load(engine, state)  # so that the check covers the copy that is kept
    if end == block:
        engine.load(PRODUCT, residues.rotate(state.product, 1, engine.exponent))
        first = _for_doubled_product(first, block, engine.exponent)
    _require(monitor, identity_holds(engine, first, block, partial(_square_in_place, monitor, state)))
    return state


def _advance(monitor: PrimalityMonitor, times: int, careful: bool) -> Iterator[int]:
    """Squares RESIDUE in brief pieces, and keeps what the proof needs. Gives the iteration after each piece."""
    iteration, end = monitor.iteration, monitor.iteration + times
    points = monitor.proof_points(end)
    for halt in (*points, end):
        for count in monitor.pace.pieces(halt - iteration):
            monitor.engine.square(RESIDUE, count, careful)
            iteration += count
            if iteration in points:
                monitor.keep_for_proof(iteration, RESIDUE)
            yield iteration


def _checked_tail(monitor: PrimalityMonitor) -> PrimalityState:
    """The last squarings, fewer than a block, get a check of their own with blocks about the root of their number."""
    engine, base, goal = monitor.engine, monitor.base, monitor.goal
    block = math.isqrt(goal - base.iteration)
    engine.load(RESIDUE, base.residue)
    engine.load(PRODUCT, mpz(2))
    for iteration in range(base.iteration, goal, block):
        engine.multiply(PRODUCT, RESIDUE)
        for reached in _advance(monitor, min(block, goal - iteration), careful=True):
            monitor.reached(reached, lambda: base)
    residue = engine.read(RESIDUE)
    with monitor.pace.paused():
        square = partial(_square_in_place, monitor, base)
        engine.load(RESIDUE, residue)
        square(RESIDUE, (base.iteration - goal) % block)
        first = _for_doubled_product(base.residue, block, engine.exponent)
        _require(monitor, identity_holds(engine, first, block, square))
        product = base.product
        if base.iteration % base.block == 0:  # the identity does not cover this product, so it is made twice
            product = _product_through(engine, base)
            _require(monitor, product == _product_through(engine, base))
    return replace(base, iteration=goal, residue=residue, product=product)


def _for_doubled_product(first: mpz, block: int, exponent: int) -> mpz:
    """What takes the place of x_0 in the identity when 2 D takes that of D.

    With one block D is x_0, so the plain check would repeat that block's squarings, and with them an error that recurs.
    """
    return residues.rotate(first, 1 - pow(2, block, exponent), exponent)


def _square_in_place(monitor: PrimalityMonitor, latest: PrimalityState, register: int, times: int) -> None:
    """Squarings for a check, which bring the test no further."""
    for count in monitor.pace.pieces(times):
        monitor.engine.square(register, count, monitor.careful)
        monitor.reached(monitor.iteration, lambda: latest)


def _load(engine: Engine, state: PrimalityState) -> None:
    assert state.product is not None
    engine.load(RESIDUE, state.residue)
    engine.load(PRODUCT, state.product)


def _snapshot(engine: Engine, iteration: int, block: int) -> PrimalityState:
    return PrimalityState(iteration, engine.read(RESIDUE), checked=False, product=engine.read(PRODUCT), block=block)


def _product_through(engine: Engine, state: PrimalityState) -> mpz:
    _load(engine, state)
    engine.multiply(PRODUCT, RESIDUE)
    return engine.read(PRODUCT)


def _require(monitor: PrimalityMonitor, holds: bool, fault: type[ArithmeticFault] = ArithmeticFault) -> None:
    monitor.require(holds, "gerbicz", "the Gerbicz check failed", fault)
