"""A stand-in for a card, exact and fast until a test makes it misbehave."""

import random
from unittest import mock

import gmpy2

from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.primality import ll, prp
from scops.mersenne.primality import run as primality

METHODS = {"prp": prp.Prp(), "ll": ll.LucasLehmer()}


class Log(Reporter):
    def __init__(self):
        self.lines, self.reports = [], []

    def notice(self, line):
        self.lines.append(line)

    def progress(self, progress):
        self.reports.append(progress)

    def __contains__(self, text):
        return any(text in line for line in self.lines)


class Card:
    """Takes the Chooser's place. An event is a function of the engine, and happens once.

    `steps` are the events after the nth squaring of the run, and `calls` those after its nth load, read, copy or
    multiplication. `always` happens after every squaring.
    """

    def __init__(self, steps=(), calls=(), always=None, lengths=1):
        self.steps, self.calls, self.always, self.lengths = dict(steps), dict(calls), always, lengths
        self.step_count = self.call_count = self.words = 0
        self.log, self.stop = Log(), Stop()

    def run(self, test, exponent, iters=None, folder=None, save_seconds=0.0, **keywords):
        """PRP is checked every 2,000 iterations, and LL every 1,000."""
        self.exponent = exponent
        with (
            mock.patch.object(primality, "Chooser", return_value=self),
            mock.patch.multiple(prp, CHECK_ITERATIONS=2000, _LEAST_CHECK_ITERATIONS=1000),
            mock.patch.multiple(ll, CHECK_SECONDS=0, _IDLE_FACTOR=0),
            mock.patch(
                "scops.mersenne.engine.monitor._PIECE_SECONDS", 1e9
            ),  # pieces of 1,000, however busy the machine is
        ):
            context = JobContext(self.log, self.stop, save_seconds)
            return primality.run_test(METHODS[test], exponent, None, None, iters, folder, context, **keywords)

    def has_longer(self, words):
        return words < self.lengths

    def choose(self, longer_than=0):
        self.words = longer_than + 1
        return Chosen(Engine(self), self.words, 0.0)


class Engine(GmpEngine):
    """Events act on `value`: the result of the operation, before it is stored or returned."""

    def __init__(self, card):
        super().__init__(card.exponent)
        self.card, self.plan = card, f"length {card.words}"
        self.modulus = gmpy2.mpz(2) ** card.exponent - 1
        self.shift, self.distance, self.careful = 0, 0.0, False

    def load(self, register, value):
        self._values[register] = self._call(value)

    def read(self, register):
        return self._call(self._values[register])

    def copy(self, target, source):
        self._values[target] = self._call(self._values[source])

    def multiply(self, target, factor):
        self._values[target] = self._call(self._values[target] * self._values[factor])

    def square(self, register, times, careful=False):
        self.careful = careful
        for _ in range(times):
            self._values[register] = self._step(self._values[register] ** 2)

    def lucas_steps(self, register, times, shift):
        self.shift, self.careful = shift, True
        for _ in range(times):
            self.shift = 2 * self.shift % self.exponent
            self._values[register] = self._step(self._values[register] ** 2 - (2 << self.shift))

    def round_off(self):
        distance, self.distance = self.distance, 0.0
        return distance

    def _call(self, value):
        self.card.call_count += 1
        return self._after(value, self.card.calls.pop(self.card.call_count, None))

    def _step(self, value):
        self.card.step_count += 1
        return self._after(value, self.card.steps.pop(self.card.step_count, self.card.always))

    def _after(self, value, event):
        self.value = value % self.modulus
        if event:
            event(self)
        return self.value % self.modulus


def flip(engine):
    engine.value ^= 1 << random.Random(engine.card.step_count).randrange(engine.exponent)


def zero(engine):
    engine.value = gmpy2.mpz(0)


def spoil(engine):
    """An error that either test's check is sure to see: 6^2 - 4 is twice a square, so its Jacobi symbol is +1."""
    engine.value = gmpy2.mpz(6) << engine.shift


def round_badly(engine):
    flip(engine)
    engine.distance = 0.5


def ask_to_stop(engine):
    engine.card.stop.request()
