"""Requests to stop, which long computations honour at a point where they can save."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

from scops.base.errors import Error

SAVE_SECONDS = 300.0  # between checkpoints, for the stops that give no warning
LONGEST_SAVE_SECONDS = 86400
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Stopped(Error):
    """The work was saved and ended on request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["Stopped"], tuple[str, int]]:
        """Lets it be pickled, to come back from a worker."""
        return Stopped, (str(self), self.status)


class Stop:
    """`status` becomes the exit status to use once a stop is requested: 130 after Ctrl-C, otherwise 143."""

    def __init__(self) -> None:
        self.status: int | None = None

    def request(self, number: int = signal.SIGTERM) -> None:
        self.status = 130 if number == signal.SIGINT else 143

    def check(self) -> None:
        """Raises Stopped if a stop is requested. Use it in work that has nothing to save."""
        if self.status is not None:
            raise Stopped("stopped", self.status)


@contextlib.contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """Turns Ctrl-C, SIGTERM and a closed terminal into a request to stop. Call it from the main thread."""
    stop = Stop()

    def handle(number: int, _frame: FrameType | None) -> None:
        # A repeat changes nothing: launchers such as uv pass on a Ctrl-C that the terminal has delivered already.
        stop.request(number)

    # `nohup` ignores SIGHUP so that the work outlives the terminal.
    wanted = [n for n in _SIGNALS if signal.Signals(n).name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handle) for number in wanted}
    try:
        with _stop_on_windows_events(stop):
            yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _stop_on_windows_events(stop: Stop) -> Iterator[None]:
    """Holds back the end of the console or of the session until the work is saved."""
    finished = threading.Event()

    def save() -> None:
        stop.request()
        finished.wait()

    with contextlib.ExitStack() as cleanup:
        if sys.platform == "win32":
            from scops.base.windows_events import before_the_end

            cleanup.enter_context(before_the_end(save))
        cleanup.callback(finished.set)
        yield
