"""The Fermat test of 2^p - 1 to base 3: p squarings, under Gerbicz's check.

A double check has a shift: the device holds x_k 2^t, and each squaring doubles t. States are stored and checked without
it, so the check also covers its removal.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import gmpy2
from gmpy2 import mpz

from scops.mersenne.engine.gerbicz import BLOCK, PRODUCT, RESIDUE, for_doubled_product, identity_holds
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.numbers import cofactor, residues
from scops.mersenne.primality import residue_types
from scops.mersenne.primality.checkpoints import PrimalityState, random_shift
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
    """The PRP test of the number, for any residue type. With known factors it tests the cofactor, for type 5."""

    name = "prp"

    def __init__(self, factors: tuple[int, ...] = (), residue_type: int = 0, is_shifted: bool = False) -> None:
        super().__init__(mpz(3))
        self.factors, self._is_shifted = factors, is_shifted
        self._type = residue_type or residue_types.usual(bool(factors))

    def length(self, exponent: int) -> int:
        return exponent - residue_types.is_halved(self._type)

    def start(self, exponent: int) -> PrimalityState:
        return replace(super().start(exponent), shift=random_shift(exponent) if self._is_shifted else 0)

    def proven_residue(self, residue: mpz, exponent: int) -> mpz:
        """x_p, with which a proof ends, from the test's last residue."""
        return residues.reduce(residue * residue, exponent) if residue_types.is_halved(self._type) else residue

    def final_residue(self, residue: mpz, exponent: int) -> mpz:
        """Types 3 and 4 are x_p = 3^(N + 1) and x_(p-1). The others are those over 9 and over 3."""
        for _ in range({1: 2, 2: 1, 5: 2}.get(self._type, 0)):
            residue = residues.divide_by_three(residue, exponent)
        return residue

    def is_prime(self, residue: mpz, exponent: int, check_stop: Callable[[], None]) -> bool:
        if self.factors:
            return cofactor.is_probable_prime(residue, exponent, self.factors, check_stop)
        return residue_types.shows_prime(residue, self._type, residues.modulus(exponent)) and gmpy2.is_prime(exponent)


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
    _load(engine, monitor.base, monitor.base.shift)
    product_shift = 0
    while monitor.iteration < end:
        if monitor.iteration % block == 0:
            engine.multiply(PRODUCT, RESIDUE)
            product_shift += monitor.shift_at(monitor.iteration)
        for iteration in _advance(monitor, block - monitor.iteration % block, monitor.careful):
            monitor.reached(iteration, partial(_snapshot, monitor, iteration, product_shift), -iteration % block)
    state = _snapshot(monitor, end, product_shift)
    _load(engine, state)  # so that the check covers the copy that is kept
    if end == block:
        engine.load(PRODUCT, residues.rotate(state.product, 1, engine.exponent))
        first = for_doubled_product(first, block, engine.exponent)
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
    start, shift = residues.rotate(base.residue, base.shift, engine.exponent), monitor.shift_at(goal)
    engine.load(RESIDUE, start)
    engine.load(PRODUCT, mpz(2))
    for iteration in range(base.iteration, goal, block):
        engine.multiply(PRODUCT, RESIDUE)
        for reached in _advance(monitor, min(block, goal - iteration), careful=True):
            monitor.reached(reached, lambda: base)
    residue = residues.rotate(engine.read(RESIDUE), -shift, engine.exponent)
    with monitor.pace.paused():
        square = partial(_square_in_place, monitor, base)
        engine.load(RESIDUE, residues.rotate(residue, shift, engine.exponent))
        square(RESIDUE, (base.iteration - goal) % block)
        first = for_doubled_product(start, block, engine.exponent)
        _require(monitor, identity_holds(engine, first, block, square))
        product = base.product
        if base.iteration % base.block == 0:  # the identity does not cover this product, so it is made twice
            product = _product_through(engine, base)
            _require(monitor, product == _product_through(engine, base))
    return replace(base, iteration=goal, residue=residue, product=product, shift=shift)


def _square_in_place(monitor: PrimalityMonitor, latest: PrimalityState, register: int, times: int) -> None:
    """Squarings for a check, which bring the test no further."""
    for count in monitor.pace.pieces(times):
        monitor.engine.square(register, count, monitor.careful)
        monitor.reached(monitor.iteration, lambda: latest)


def _load(engine: Engine, state: PrimalityState, shift: int = 0) -> None:
    assert state.product is not None
    engine.load(RESIDUE, residues.rotate(state.residue, shift, engine.exponent))
    engine.load(PRODUCT, state.product)


def _snapshot(monitor: PrimalityMonitor, iteration: int, product_shift: int) -> PrimalityState:
    engine, shift = monitor.engine, monitor.shift_at(iteration)
    residue = residues.rotate(engine.read(RESIDUE), -shift, engine.exponent)
    product = residues.rotate(engine.read(PRODUCT), -product_shift, engine.exponent)
    return PrimalityState(iteration, residue, False, product, shift, block=monitor.base.block)


def _product_through(engine: Engine, state: PrimalityState) -> mpz:
    _load(engine, state)
    engine.multiply(PRODUCT, RESIDUE)
    return engine.read(PRODUCT)


def _require(monitor: PrimalityMonitor, holds: bool, fault: type[ArithmeticFault] = ArithmeticFault) -> None:
    monitor.require(holds, "gerbicz", "the Gerbicz check failed", fault)
