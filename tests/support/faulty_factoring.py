"""A stand-in for a card that does P-1, exact and fast until a test makes it misbehave."""

import math
from collections import Counter
from unittest import mock

from faulty_card import Log
from scops.base.job import JobContext
from scops.base.stop import Stop
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.pm1 import search
from scops.mersenne.pm1.engine import GmpFactoringEngine
from scops.mersenne.pm1.polynomial_layout import PolynomialChoice
from scops.mersenne.pm1.stage2 import FIRST_BABY
from scops.runtime.discovery import DeviceRequest


def stage_1_residue(exponent, b1):
    return pow(3, 2 * exponent * math.lcm(*range(1, b1 + 1)), 2**exponent - 1)


class Card:
    """Takes the chooser's place. An event is a function of the engine and a register.

    `events` maps (operation, n) to one that happens after the operation's nth call, or with n None after every call.
    The card claims `most_slots`, and has `room`. With a `polynomial` layout it offers that, to the bound `raised_b2` if
    the task allows it.
    """

    def __init__(self, events=(), most_slots=50, room=10**6, lengths=1, seconds_each=0.0, polynomial=None, raised_b2=0):
        self.events, self.most_slots, self.room, self.lengths = dict(events), most_slots, room, lengths
        self.seconds_each, self.calls, self.words = seconds_each, Counter(), 0
        self.log, self.stop = Log(), Stop()
        self.differences = []  # the two numbers of each
        self.polynomial, self.raised_b2, self.layout = polynomial, raised_b2, None

    def run(self, task, folder=None, half=search.search, save_seconds=600.0, polite=False, **keywords):
        self.exponent = task.exponent
        with mock.patch.object(search, "FactoringChooser", return_value=self):
            return half(
                task, folder, DeviceRequest(), JobContext(self.log, self.stop, save_seconds, polite), **keywords
            )

    def has_longer(self, words):
        return words < self.lengths

    def choose(self, longer_than=0):
        self.words, self.layout = longer_than + 1, None
        return Chosen(Engine(self), self.words, self.seconds_each)

    def polynomial_choice(self, task, low):
        return self.polynomial and PolynomialChoice(self.words, max(task.b2, self.raised_b2 if task.stakes else 0))

    def choose_polynomial(self, task, low, choice):
        engine, self.layout = Engine(self), self.polynomial
        engine.reserve(self.layout.slots)
        return Chosen(engine, self.words, self.seconds_each)


class Engine(GmpFactoringEngine):
    def __init__(self, card):
        super().__init__(card.exponent)
        self.card, self.plan, self.distance = card, f"length {card.words}", 0.0
        self._values.append(self._values[0])

    def load(self, register, value):
        self._values[register] = residues.reduce(value, self.exponent)  # far faster than a division

    def power(self, register, bits, count, careful=False):
        for place in reversed(range(count)):
            self.load(register, self._values[register] ** 2 * 3 ** (bits >> place & 1))
        self._happen("power", register)

    def reserve(self, slots):
        return super().reserve(min(slots, self.card.room))

    def multiply_stored(self, register, slot):
        super().multiply_stored(register, slot)
        self._happen("stored", register)

    def store_and_multiply(self, slot, register, factor_slot):
        super().store_and_multiply(slot, register, factor_slot)
        self._happen("step", register)

    def multiply_difference(self, register, slot, subtracted_slot):
        self.card.differences.append((self._slots[slot], self._slots[subtracted_slot]))
        self.load(register, self._values[register] * (self._slots[slot] + self._modulus - self._slots[subtracted_slot]))
        self._happen("difference", register)

    def store_term_and_multiply(self, slot, register, factor_slot):
        super().store_and_multiply(slot, register, factor_slot)
        self._happen("term", register)

    def correlate(self, sums, taps, terms):
        assert len(terms) == len(sums) + 2 * (len(taps) - 1)
        self.taps, terms = taps, [self._slots[slot] for slot in terms]
        taps = [self._slots[slot] for slot in (*taps, *taps[-2::-1])]
        for number, slot in enumerate(sums):
            self._slots[slot] = sum(tap * term for tap, term in zip(taps, terms[number:], strict=False))

    def store_and_load_sum(self, slot, register, sum_slot):
        self.store(slot, register)
        self.load(register, self._slots[sum_slot])
        self._happen("sum", register)

    def round_off(self):
        distance, self.distance = self.distance, 0.0
        return distance

    def _happen(self, operation, register):
        self.card.calls[operation] += 1
        events = self.card.events
        if event := events.get((operation, self.card.calls[operation])) or events.get((operation, None)):
            event(self, register)


def flip(engine, register):
    engine._values[register] ^= 1 << 77


def zero(engine, register):
    engine._values[:] = [0 * value for value in engine._values]


def zero_product(engine, register):
    engine._values[register] *= 0


def spoil_a_baby(engine, register):
    engine._slots[-1] += 1


def spoil_a_tap(engine, register):
    engine._slots[engine.taps[1]] += 1


def lose_the_first_baby(engine, register):
    engine._slots[FIRST_BABY] *= 0


def round_badly(engine, register):
    flip(engine, register)
    engine.distance = 0.5


def ask_to_stop(engine, register):
    engine.card.stop.request()
