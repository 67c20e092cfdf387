"""Calls in another process, for work that may crash a driver or must be abandoned midway.

The process is a plain interpreter: `multiprocessing` would import the caller's main module again.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from scops.base.errors import DeviceError, Error, describe_foreign
from scops.base.progress import duration
from scops.base.stop import Stop

# A terminal or a service manager signals every process. It is for the caller to decide what becomes of the work.
_PROGRAM = """
import signal, sys
for name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}.intersection(dir(signal)):
    signal.signal(getattr(signal, name), signal.SIG_IGN)
sys.path = sys.argv[1:]
from scops.base.worker import serve
serve()
"""
_OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # closing a Windows console ends all that share it
_POLL_SECONDS = 0.1  # between looks at the stop and the deadline. An answer ends the wait at once
_LONGEST_STEP_SECONDS = 5.0
_EXIT_SECONDS = 10.0  # a process that is stuck in a driver outlasts even a kill


class Hung(DeviceError):
    """A call passed its deadline, and its process was ended."""


class Deadline:
    """A time limit from now. Ask it often: a long gap is taken for a sleeping computer, and hardly counts."""

    def __init__(self, seconds: float) -> None:
        self.seconds = self._left = seconds
        self._asked_at = time.monotonic()

    def has_passed(self) -> bool:
        now = time.monotonic()
        self._left -= min(now - self._asked_at, _LONGEST_STEP_SECONDS)
        self._asked_at = now
        return self._left <= 0


@dataclass
class Caller:
    """What a function that runs in a worker has of the process that called it."""

    stop: Stop = field(default_factory=Stop)
    send: Callable[[object], None] = lambda message: None


CALLER = Caller()


@dataclass(frozen=True)
class _Message:
    content: object


class Worker:
    """One process, which takes one call at a time. Close it. Another thread gives `listener` what the calls send.

    `environment` has variables to set there, beside the caller's own.
    """

    def __init__(
        self, listener: Callable[[Any], None] = lambda message: None, environment: Mapping[str, str] | None = None
    ) -> None:
        self._listener, self._environment = listener, environment or {}
        self._answers: queue.SimpleQueue[tuple[Any, Error | None]] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None

    def submit(self, function: Callable[..., object], *arguments: object) -> None:
        """Returns at once. The function, its arguments and its result must survive pickling."""
        call = pickle.dumps((function, arguments))
        try:
            self._process = self._process or self._start()
        except OSError as error:
            self._answers.put((None, Error(f"cannot start {sys.executable}: {error.strerror}")))
            return
        self._outbox.put(call)

    def ask_to_stop(self, status: int) -> None:
        """Sets the status of `CALLER.stop` there, for this call and all later ones."""
        if self._process:
            self._outbox.put(pickle.dumps(status))

    def wait(self, stop: Stop, deadline: Deadline) -> Any:
        """Returns the call's result, or raises its Error.

        Raises Stopped on a request to stop, which leaves the call running, and Hung once the deadline has passed.
        """
        while True:
            try:
                return self.result(_POLL_SECONDS)
            except queue.Empty:
                stop.check()
                self.done(deadline)
            except Error:
                stop.check()  # the signal may have ended a process that was just starting
                raise

    def done(self, deadline: Deadline | None = None) -> bool:
        """Whether the call has ended, without waiting. Past the deadline the process is ended, and the call is Hung."""
        if self._answers.empty() and deadline and deadline.has_passed():
            self._answers.put((None, Hung(f"it hung: its process gave no answer for {duration(deadline.seconds)}")))
            self.kill()
        return not self._answers.empty()

    def result(self, seconds: float = 0) -> Any:
        """The call's result. Raises Error if it failed, and queue.Empty if it is not done within `seconds`."""
        value, error = self._answers.get(timeout=seconds)
        if error:
            raise error
        return value

    def kill(self) -> None:
        """Returns at once, so that several processes can end side by side."""
        if self._process:
            self._process.kill()

    def close(self) -> None:
        """Returns once the process, and all that it held on a device, is gone, or has proved impossible to end."""
        self.kill()
        if self._process:
            self._outbox.put(None)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)

    def _start(self) -> subprocess.Popen[bytes]:
        interpreter, environment = sys.executable, {**os.environ, **self._environment}
        if sys.platform == "win32" and Path(interpreter).parent.name == "Scripts":
            # That of a virtual environment only launches the real one, which would outlive a kill for a while.
            interpreter, environment["__PYVENV_LAUNCHER__"] = vars(sys)["_base_executable"], sys.executable
        process = subprocess.Popen(
            [interpreter, "-P", "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,  # as the user set it: drivers edit the C library's copy
            creationflags=_OWN_CONSOLE,
        )
        threading.Thread(target=self._send, args=(process.stdin,), daemon=True).start()
        threading.Thread(target=self._listen, args=(process, process.stdout), daemon=True).start()
        return process

    def _send(self, calls: IO[bytes]) -> None:
        """Runs in a thread, as writing blocks while the process does not read. `_listen` reports if that has ended."""
        with contextlib.suppress(OSError), calls:
            while (data := self._outbox.get()) is not None:
                calls.write(data)
                calls.flush()

    def _listen(self, process: subprocess.Popen[bytes], answers: IO[bytes]) -> None:
        with answers, contextlib.suppress(Exception):  # what a crash leaves of an answer can raise anything
            while True:
                if isinstance(item := pickle.load(answers), _Message):
                    self._listener(item.content)
                else:
                    self._answers.put(item)
        process.kill()
        self._answers.put((None, DeviceError(f"its process ended with status {process.wait()}")))


def call_isolated(
    function: Callable[..., object], *arguments: object, seconds: float, environment: Mapping[str, str] | None = None
) -> Any:
    """Makes one call in a process of its own. Raises the call's Error, or Hung after `seconds`."""
    with contextlib.closing(Worker(environment=environment)) as worker:
        worker.submit(function, *arguments)
        return worker.wait(Stop(), Deadline(seconds))


def serve() -> None:
    """The worker process's main loop. It ends with its caller, even one that was killed."""
    calls: queue.SimpleQueue[tuple[Callable[..., object], tuple[object, ...]]] = queue.SimpleQueue()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print
    writing = threading.Lock()

    def write(data: bytes) -> None:
        with writing:
            answers.write(data)
            answers.flush()

    CALLER.send = lambda message: write(pickle.dumps(_Message(message)))

    def answer() -> None:
        while True:
            function, arguments = calls.get()
            try:
                outcome = pickle.dumps((function(*arguments), None))
            except Error as error:
                outcome = pickle.dumps((None, error))
            except Exception as error:
                outcome = pickle.dumps((None, Error(describe_foreign(error))))
            write(outcome)

    try:
        # Windows can stall the loading of a library while another thread reads standard input, so that is moved too.
        with os.fdopen(os.dup(0), "rb") as source:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            threading.Thread(target=answer, daemon=True).start()
            while True:
                if isinstance(item := pickle.load(source), int):
                    CALLER.stop.status = item
                else:
                    calls.put(item)
    finally:
        os._exit(1)  # without waiting for a compiler or a device


def usable_cores() -> int:
    """The cores that this process may use. A container may be allowed fewer than it sees."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores
