"""Searches the classes of a bit level for factors."""

from collections.abc import Callable, Iterator, Sequence

import gmpy2

from scops.base.errors import CheckFailed
from scops.mersenne.choice import Wishes
from scops.mersenne.supervisor import Surroundings
from scops.mersenne.tf.classes import CLASSES, Level


class Unreliable(CheckFailed):
    """The classes that this search has yielded may hold factors that it missed, and must be searched again."""


class Finder:
    def __init__(self, exponent: int, wishes: Wishes, surroundings: Surroundings) -> None:
        self.api, self.plan, self.kernel, self.device_name = "gmp", "gmp on the host", "gmp", "the host"
        self.near_misses, self.expected_near_misses = 0, 0.0
        self.errors = 0  # faults that were noticed, and whose work was done again
        self.ready_seconds = 0.0  # spent on compiling, choosing and self-tests
        self._exponent, self._stop = exponent, surroundings.stop

    def search(
        self, level: Level, classes: Sequence[int], on_advance: Callable[[float], None] = lambda share: None
    ) -> Iterator[tuple[int, list[int]]]:
        """Each class once it is complete, with its prime factors. Raises Stopped, CheckFailed or Unreliable."""
        for number in classes:
            self._stop.check()
            on_advance(0.0)
            first, count = level.span(number)
            candidates = (2 * (first + CLASSES * i) * self._exponent + 1 for i in range(count))
            yield number, [f for f in candidates if gmpy2.powmod(2, self._exponent, f) == 1 and gmpy2.is_prime(f)]
