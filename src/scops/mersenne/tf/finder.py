"""Searches the classes of a bit level for factors."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from scops.base.errors import CheckFailed
from scops.base.job import JobContext
from scops.mersenne.engine import polite
from scops.mersenne.numbers import factors
from scops.mersenne.tf.audit import Audit, Unreliable
from scops.mersenne.tf.choice import TfChooser, configure
from scops.mersenne.tf.classes import CLASSES, Level, class_of
from scops.mersenne.tf.plan import DEEPEST
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime.discovery import DeviceRequest

HOST = "host"  # in place of a device's id
_MOST_ON_THE_HOST = 100_000  # candidates in a level, which take it less time than 960 launches
_ROUND_SECONDS, _LAUNCH_SECONDS = 0.8, 0.02  # the device idles for about 2 ms between rounds
_FIRST_ROUND, _MOST_GROWTH = 1 << 19, 16  # candidates for each compute unit; from one round to the next
_MOST_SPANS = 240  # in a round: drivers spin while they wait for room in their queue
_MOST_ERRORS = 2


class Finder:
    def __init__(
        self, exponent: int, device_request: DeviceRequest, context: JobContext, banned: Mapping[str, str] | None = None
    ) -> None:
        """`banned` says why each of some devices may search nothing, by its id."""
        self.device_id, self.banned = HOST, banned or {}
        self.api, self.plan, self.kernel, self.device_name = "gmp", "gmp on the host", "gmp", "the host"
        self.near_misses, self.expected_near_misses = 0, 0.0
        self.errors = 0  # faults that were noticed, and whose work was done again
        self.ready_seconds = 0.0  # spent on compiling, choosing and self-tests
        self._exponent, self._context = exponent, context
        self._chooser = TfChooser(device_request, context)

    def search(
        self, level: Level, classes: Sequence[int], on_advance: Callable[[float], None] = lambda share: None
    ) -> Iterator[tuple[int, list[int]]]:
        """Yields each class once it is complete, with its prime factors. Raises Stopped, CheckFailed or Unreliable.

        `on_advance` gets the share that is done of the class in hand.
        """
        began = time.perf_counter()
        if level.candidates <= _MOST_ON_THE_HOST:
            self._chooser.check_request(level)
            found = self._on_the_host(level, classes)
        else:
            sweeper = self._chooser.ready(level, len(classes) / len(level.classes))
            self.api, self.device_id, self.device_name = sweeper.device.api, sweeper.device.id, sweeper.device.name
            self.plan, self.kernel = str(sweeper.plan), sweeper.arithmetic.kernel
            found = self._on_the_device(sweeper, classes, on_advance)
        if self.device_id in self.banned:
            raise Unreliable(self.banned[self.device_id])
        self.ready_seconds += time.perf_counter() - began
        on_advance(0.0)
        for number, candidates in found:
            yield number, self._primes(candidates)

    def _on_the_host(self, level: Level, classes: Sequence[int]) -> Iterator[tuple[int, Iterable[int]]]:
        for number in classes:
            first, length = level.span(number)
            yield number, (2 * (first + CLASSES * i) * self._exponent + 1 for i in range(length))

    def _on_the_device(
        self, sweeper: Sweeper, classes: Sequence[int], on_advance: Callable[[float], None]
    ) -> Iterator[tuple[int, Iterable[int]]]:
        """Searches in rounds, each as long as the last one's speed allows. A round may end many classes, or none."""
        level, is_polite = sweeper.arithmetic.level, self._context.polite
        audit = Audit(sweeper.arithmetic, sweeper.depth)
        round_seconds = polite.BURST_SECONDS if is_polite else _ROUND_SECONDS
        left = deque(CandidateSpan(*level.span(number)) for number in classes)
        open_classes, reported = deque(classes), defaultdict[int, list[int]](list)
        length = _FIRST_ROUND * sweeper.plan.limits.compute_units // (_MOST_GROWTH if is_polite else 1)
        longest = length
        while left:
            self._context.stop.check()
            spans, began = _take(left, length), time.perf_counter()
            for candidate in self._sweep(sweeper, audit, spans, longest):
                reported[class_of(self._exponent, candidate)].append(candidate)
            seconds = time.perf_counter() - began
            speed = sum(span.length for span in spans) / seconds
            length = min(int(speed * round_seconds) + sweeper.plan.segment, _MOST_GROWTH * length, 1 << 40)
            longest = int(speed * _LAUNCH_SECONDS) + 1
            if is_polite:
                time.sleep(polite.REST * seconds)
            while len(open_classes) > len(left):
                number = open_classes.popleft()
                yield number, reported.pop(number, [])
            if left:
                on_advance(1 - left[0].length / max(1, level.span(open_classes[0])[1]))

    def _sweep(self, sweeper: Sweeper, audit: Audit, spans: Sequence[CandidateSpan], longest: int) -> list[int]:
        """Sweeps and audits a round. Only one wrong result in millions shows, so a few errors condemn the device."""
        where = f"{self.plan} on {sweeper.device}"
        try:
            while True:
                try:
                    swept = sweeper.sweep(spans, audit.bits, longest)
                    count = audit.examine(spans, swept)
                    break
                except CheckFailed as error:
                    self.errors += 1
                    if self.errors > _MOST_ERRORS:
                        raise CheckFailed(f"{error}, which is error {self.errors}") from None
                    self._context.reporter.notice(f"warning: {error} ({where}). That part is searched again")
                sweeper.reset()
                configure(sweeper, sweeper.arithmetic.level)
            audit.accept(count)
        except CheckFailed as error:
            raise Unreliable(
                f"{where} may be missing factors: {error}. The classes that it searched do not count. "
                "Check the card's cooling and overclock"
            ) from None
        self.near_misses += count.seen
        self.expected_near_misses += count.expected
        return swept.reported

    def _primes(self, candidates: Iterable[int]) -> list[int]:
        """A product of factors is left out if some sieve would strike it, so that every plan gives the same answer."""
        hits = [(hit, factors.split(self._exponent, hit)) for hit in candidates if factors.divides(self._exponent, hit)]
        return sorted({prime for hit, primes in hits for prime in primes if prime == hit or primes[0] >> DEEPEST})


def _take(left: deque[CandidateSpan], length: int) -> list[CandidateSpan]:
    """Removes up to `length` candidates from the front of `left`, and returns them."""
    spans: list[CandidateSpan] = []
    while left and length and len(spans) < _MOST_SPANS:
        k, whole = left.popleft()
        spans.append(CandidateSpan(k, taken := min(whole, length)))
        length -= taken
        if taken < whole:
            left.appendleft(CandidateSpan(k + CLASSES * taken, whole - taken))
    return spans
