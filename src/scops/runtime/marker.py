"""Points in a device's queue, and waiting for them without spinning."""

import time
from collections.abc import Callable

from scops.base.errors import InputError
from scops.runtime.backends.protocol import Event

_EAGER_SECONDS = 50e-6  # about what the shortest sleep costs
LONGEST_SLEEP_SECONDS = 2e-3


def sleep_until(done: Callable[[], bool]) -> None:
    """Polls, because a driver's own wait may spin and cannot be interrupted.

    A sleep is a third of the time waited so far, so a short wait ends promptly and a long one costs almost nothing.
    """
    start = time.perf_counter()
    while not done():
        waited = time.perf_counter() - start
        if waited > _EAGER_SECONDS:
            time.sleep(min(waited / 3, LONGEST_SLEEP_SECONDS))


class Marker:
    """The moment at which all work queued before `device.mark()` has ended."""

    def __init__(self, event: Event, queue: object, is_timed: bool, on_reached: Callable[[], None]) -> None:
        self._event, self._queue, self._is_timed, self._on_reached = event, queue, is_timed, on_reached

    def __repr__(self) -> str:
        return f"<marker, {'done' if self.done() else 'not yet done'}>"

    def done(self) -> bool:
        return self._event.done()

    def wait(self) -> None:
        sleep_until(self._event.done)
        self._on_reached()

    def seconds_since(self, earlier: "Marker") -> float:
        """Waits for both markers, and gives the time between them on the device's clock."""
        if not (self._is_timed and earlier._is_timed and self._queue is earlier._queue):
            raise InputError("only two timed markers of one device and API can be compared")
        earlier.wait()
        self.wait()
        return self._event.seconds_since(earlier._event)
