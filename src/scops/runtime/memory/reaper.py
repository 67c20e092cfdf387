"""One background thread, which gives memory back while the program is busy with other things."""

import atexit
import functools
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

_PERIOD_SECONDS = 0.25


class Reaper:
    """A thread that calls each callback once, a moment after it is added, and otherwise sleeps."""

    def __init__(self) -> None:
        self._callbacks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.working = threading.RLock()  # whoever holds it knows that no callback is half done
        self.add = self._callbacks.put  # safe in a finaliser, which starting a thread is not
        threading.Thread(target=self._run, name="scops-reaper", daemon=True).start()
        atexit.register(self.working.acquire, timeout=5)  # no call may be inside a driver while that unloads

    def _run(self) -> None:
        while True:
            callbacks = [self._callbacks.get()]
            time.sleep(_PERIOD_SECONDS)
            callbacks += [self._callbacks.get() for _ in range(self._callbacks.qsize())]
            with self.working:
                for callback in callbacks:
                    callback()


reaper = functools.cache(Reaper)
