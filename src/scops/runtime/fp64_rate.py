"""Measures a card's FP64 throughput over its FP32's, where the table of chips cannot tell."""

import functools
import math
from pathlib import Path

import numpy as np

from scops.base.errors import CheckFailed, Error
from scops.compiler.cache import cached
from scops.compiler.source import Source
from scops.runtime.backends.probe import run_isolated
from scops.runtime.cards import Card, inventory
from scops.runtime.memory.array import Array
from scops.runtime.program import Program
from scops.runtime.queue import Queue

_SOURCE = Path(__file__).with_suffix(".cl")
_CHAINS, _UNROLL = 8, 16
_ITEMS_PER_UNIT = 2048
_MOST_ROUNDS = 1 << 16  # the sums stay exact in a float
_LAUNCH_SECONDS = 0.005  # at least, and at most four times as long
_SAMPLES = 5


@functools.cache
def of_card(card: Card) -> float | None:
    """It is measured once and stored, in another process so that this one opens no context. None if that fails."""
    try:
        record = cached(["fp64 rate", card.id, card.name], lambda: run_isolated(_measure_card, card.id))
    except Error:
        return None
    return float(record.fields["rate"])


def measure(queue: Queue) -> float:
    """Every chip's rate is about a power of two, and rounding to one keeps noise from changing a plan."""
    chains = _Chains(queue, "float", np.float32), _Chains(queue, "double", np.float64)
    samples = [[each.seconds_per_round() for each in chains] for _ in range(_SAMPLES)]  # in turn, as clocks drift
    single, double = np.min(samples, axis=0)
    return min(1.0, 2.0 ** round(math.log2(single / double)))


def _measure_card(identifier: str) -> dict[str, float]:
    card = next(card for card in inventory().cards if card.id == identifier)
    route = next(route for route in card.routes if not route.obstacle())
    return {"rate": measure(Queue(route.usable_offer().open(), card.name))}


class _Chains:
    def __init__(self, queue: Queue, number: str, dtype: type[np.floating]) -> None:
        defines: dict[str, int | str] = {"SCOPS_PTX": 0, "Number": number, "CHAINS": _CHAINS, "UNROLL": _UNROLL}
        source = Source(_SOURCE.read_text("utf-8"), _SOURCE.name, defines)
        self._queue, self._kernel = queue, Program(queue, source, None, False)["count"]
        self._sums = Array(queue, _ITEMS_PER_UNIT * queue.backend.limits.compute_units, dtype)
        self._rounds = 1
        self.seconds_per_round()  # a first launch can be slow
        while self._rounds * self.seconds_per_round() < _LAUNCH_SECONDS and self._rounds < _MOST_ROUNDS:
            self._rounds *= 4

    def seconds_per_round(self) -> float:
        start = self._queue.mark(timed=True)
        self._kernel(self._sums, 1, self._rounds, global_size=self._sums.size)
        seconds = self._queue.mark(timed=True).seconds_since(start)
        if np.any(self._sums.get() != sum(range(_CHAINS)) + _CHAINS * _UNROLL * self._rounds):
            raise CheckFailed("the chains of multiply-adds gave a wrong answer")
        return max(seconds, 1e-9) / self._rounds
