"""Runs search.cl over spans of candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import CheckFailed
from scops.mersenne.numbers import primes
from scops.mersenne.tf.arithmetic import TfArithmetic
from scops.mersenne.tf.classes import CLASSES, LARGEST_CLASS_PRIME
from scops.mersenne.tf.plan import AHEAD, SHALLOWEST, TfPlan
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory
from scops.runtime.program import Program

CAPACITY = 1 << 14  # reports of one sweep
_COUNTER_WORDS = 6
_TABLE_GROUP = 256


class CandidateSpan(NamedTuple):
    """`length` consecutive candidates of one class, from k on."""

    k: int
    length: int


@dataclass(frozen=True)
class SweepResult:
    survivors: int
    reported: list[int]  # candidates, in no order


class _Chunk(NamedTuple):
    first: int  # candidate
    length: int
    segment: int  # of its span


_NOTHING = _Chunk(0, 0, 0)


class Sweeper:
    """A plan's memory on a device. Configure it before a sweep."""

    def __init__(self, device: Device, plan: TfPlan) -> None:
        self.device, self.plan = device, plan
        self._programs: dict[str, Program] = {}
        self._bitmaps = [device.empty(plan.chunk // 32, np.uint32) for _ in range(2)]
        self._counters, self._reports = device.zeros(_COUNTER_WORDS, np.uint32), device.zeros((CAPACITY, 2), np.uint32)
        self.reset()

    def configure(self, arithmetic: TfArithmetic, depth: int, unrolled: bool = False) -> None:
        """Prepares for the arithmetic's level, to sieve to 2^depth or as near to that as the plan allows."""
        plan, level = self.plan, arithmetic.level
        source = plan.source(arithmetic, unrolled)
        if (name := f"{arithmetic.kernel} {source.defines}") not in self._programs:
            self._programs[name] = self.device.build(source, plan.registers)
        self.arithmetic, self._program = arithmetic, self._programs[name]
        self.depth = min(max(depth, SHALLOWEST), plan.depth, level.bits - 1)  # a factor must not strike itself
        if self._table_exponent != level.exponent or self._table_depth < self.depth:
            self._make_table(level.exponent, self.depth)
        limits = [1 << min(each, self.depth) for each in plan.tier_depths]
        self._ends = np.searchsorted(self._values, np.array(limits, np.uint32)).tolist()

    def reset(self) -> None:
        """Forgets all that the device holds, after an error. Call `configure` again."""
        self._table_exponent = self._table_depth = 0
        for bitmap in self._bitmaps:
            bitmap.fill(0)

    def sweep(self, spans: Sequence[CandidateSpan], bits: int, longest: int | None = None) -> SweepResult:
        """Reports the survivors whose result agrees with a factor's in so many bits. Raises CheckFailed.

        No launch tests many more than `longest` candidates.
        """
        return self.start(spans, bits, longest)()

    def start(self, spans: Sequence[CandidateSpan], bits: int, longest: int | None = None) -> Callable[[], SweepResult]:
        """Queues a sweep without waiting. Returns the function that collects it, valid until the next start."""
        chunks = [_NOTHING, *self._chunks(spans, longest or self.plan.chunk)]
        self._queue(chunks, (1 << bits) - 1)
        return partial(self._collect, spans, bits, longest, chunks)

    def _collect(
        self, spans: Sequence[CandidateSpan], bits: int, longest: int | None, chunks: list[_Chunk]
    ) -> SweepResult:
        low, high, count, overflowed = self._counters.get().tolist()[:4]
        if overflowed or count > sum(span.length for span in spans):
            raise CheckFailed("far too many candidates came through the sieve")
        if count > self._reports.shape[0]:
            one, other = (self.sweep(half, bits, longest) for half in _halves(spans))
            return SweepResult(one.survivors + other.survivors, one.reported + other.reported)
        reports = self._reports.get()[:count].tolist() if count else []
        if any(tag >= len(chunks) or offset >= chunks[tag].length for tag, offset in reports):
            raise CheckFailed("a candidate was reported that is not among those searched")
        stride = 2 * CLASSES * self.arithmetic.level.exponent
        return SweepResult(high << 32 | low, [chunks[tag].first + stride * offset for tag, offset in reports])

    def _make_table(self, exponent: int, depth: int) -> None:
        self._table_exponent = 0  # until the new one is whole
        values = self._values = sieving_primes(1 << depth)
        if (place := int(np.searchsorted(values, np.uint32(exponent)))) < len(values) and values[place] == exponent:
            values = values.copy()
            values[place] = values[place - 1]  # p divides no candidate
        self._primes = self.device.zeros((len(values) + AHEAD * self.plan.group, 4), np.uint32)
        self._roots = self.device.empty(len(values), np.uint32)
        arguments = self.device.array(values), len(values), exponent, self._primes, self._roots
        self._program["prepare_primes"](*arguments, global_size=_rounded_up(len(values)))
        self._table_exponent, self._table_depth = exponent, depth

    def _chunks(self, spans: Sequence[CandidateSpan], longest: int) -> Iterator[_Chunk]:
        exponent, segment = self.arithmetic.level.exponent, self.plan.segment
        most = min(self.plan.chunk, max(1, longest // segment) * segment)
        for k, length in spans:
            for done in range(0, length, most):
                yield _Chunk(2 * (k + CLASSES * done) * exponent + 1, min(most, length - done), done // segment)

    def _queue(self, chunks: list[_Chunk], mask: int) -> None:
        plan, count = self.plan, self._ends[-1]
        begin, search, memory = self._program["begin_span"], self._program["search"], LocalMemory(plan.local_memory)
        self._counters.fill(0)
        for tag, (tested, sieved) in enumerate(pairwise([*chunks, _NOTHING])):
            if sieved.length and not sieved.segment:
                begin(self._primes, self._roots, count, *divmod(sieved.first, 2**32), global_size=_rounded_up(count))
            steps = max(-(-tested.length // plan.step), -(-sieved.length // plan.segment) * plan.spacing)
            search(
                *(self._bitmaps[tag % 2], tested.length, tag, mask),
                *(self._bitmaps[1 - tag % 2], sieved.length, sieved.segment),
                *(self._primes, *self._ends, steps),
                *(self._counters, self._reports, self._reports.shape[0], memory),
                *self.arithmetic.arguments(tested.first),
                global_size=min(plan.groups, steps) * plan.group,
                local_size=plan.group,
            )


@lru_cache(maxsize=2)
def sieving_primes(limit: int) -> NDArray[np.uint32]:
    """The primes that the device sieves with, up to `limit`. The array is shared, so do not change it."""
    return primes.between(LARGEST_CLASS_PRIME, limit).astype(np.uint32)


def _halves(spans: Sequence[CandidateSpan]) -> tuple[Sequence[CandidateSpan], Sequence[CandidateSpan]]:
    if len(spans) > 1:
        return spans[: len(spans) // 2], spans[len(spans) // 2 :]
    k, length = spans[0]
    return [CandidateSpan(k, length // 2)], [CandidateSpan(k + CLASSES * (length // 2), length - length // 2)]


def _rounded_up(count: int) -> int:
    return -(-count // _TABLE_GROUP) * _TABLE_GROUP
