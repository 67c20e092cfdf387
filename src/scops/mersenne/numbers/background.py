"""A long GMP computation on a residue, such as a GCD or a Jacobi symbol, which runs beside the caller.

At record size it takes minutes and cannot be interrupted, so it is done in another process.
"""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from scops.base.errors import DeviceError, Error
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Worker

_INLINE_BITS = 1_000_000  # takes no longer than starting a process
_MOST_PROCESSES = 2  # one after another, if they are killed or hang

T = TypeVar("T")


def longest_seconds(exponent: int, b2: int = 0) -> float:
    """The deadline: some twenty times what a call takes. Separating P-1's factors may step through primes to B2."""
    return 600 + 2e-5 * exponent + 1e-6 * b2


class BackgroundCall(Generic[T]):
    """One call of a function, which must survive pickling. Close it to abandon the computation."""

    def __init__(self, function: Callable[[], T], exponent: int, b2: int = 0) -> None:
        self.seconds = 0.0  # that it took
        self._function, self._longest = function, longest_seconds(exponent, b2)
        self._answers: list[T] = []
        self._worker: Worker | None = None
        self._starts = 0
        if exponent > _INLINE_BITS:
            self._start()

    def done(self) -> bool:
        """Whether `result` need wait for no process."""
        if self._worker and self._worker.done(self._deadline):
            self._collect(self._worker, Stop())
        return self._worker is None

    def result(self, stop: Stop) -> T:
        """Raises Stopped. Where no process gives the answer, the function is called here."""
        while self._worker:
            self._collect(self._worker, stop)
        if not self._answers:
            began = time.perf_counter()
            self._answers.append(self._function())
            self.seconds = time.perf_counter() - began
        return self._answers[0]

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _start(self) -> None:
        self._worker, self._deadline, self._began = Worker(), Deadline(self._longest), time.perf_counter()
        self._starts += 1
        self._worker.submit(self._function)

    def _collect(self, worker: Worker, stop: Stop) -> None:
        try:
            self._answers.append(worker.wait(stop, self._deadline))
        except Stopped:
            raise
        except Error as error:
            self.close()
            if isinstance(error, DeviceError) and self._starts < _MOST_PROCESSES:
                self._start()
        else:
            self.seconds = time.perf_counter() - self._began
            self.close()
