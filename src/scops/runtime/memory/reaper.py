"""One background thread, which gives memory back while the program is busy with other things."""

import atexit
import functools
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

_PERIOD_SECONDS = 0.25


class Sweeper:
    """Asleep unless it has a chore. A chore is called once, a moment after it is added."""

    def __init__(self) -> None:
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.working = threading.RLock()  # whoever holds it knows that no chore is half done
        self.add = self._chores.put  # safe in a finaliser, which starting a thread is not
        threading.Thread(target=self._run, name="scops-sweeper", daemon=True).start()
        atexit.register(self.working.acquire, timeout=5)  # no call may be inside a driver while that unloads

    def _run(self) -> None:
        while True:
            chores = [self._chores.get()]
            time.sleep(_PERIOD_SECONDS)
            chores += [self._chores.get() for _ in range(self._chores.qsize())]
            with self.working:
                for chore in chores:
                    chore()


sweeper = functools.cache(Sweeper)
