"""Finds Oclgrind, and starts it with every check on."""

import contextlib
import os
import queue
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import pyopencl as cl

from scops.base.errors import missing_extra
from scops.runtime.backends.debug.library import corrected_platform
from scops.runtime.backends.opencl.drivers import platforms

# Oclgrind reads these when it makes a context. It counts findings for the whole process, and is silent past the limit.
_SETTINGS = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNINITIALIZED": "1", "OCLGRIND_MAX_ERRORS": str(2**31 - 1)}
_FATAL_ERROR = re.compile(rb"\n?OCLGRIND FATAL ERROR.*\n(.*)\nWhen initializing.*\n")

_Result = TypeVar("_Result")


def find() -> cl.Device | None:
    loaded = next((platform for platform in platforms() if platform.name == "Oclgrind"), None)
    if loaded is None:
        return None
    return ((sys.platform == "linux" and corrected_platform()) or loaded).get_devices()[0]


def why_absent() -> str:
    if sys.platform != "linux":
        return "debug mode needs Oclgrind, which scops installs only on Linux: on Windows, run it under WSL"
    hidden = ", and unset OCL_ICD_VENDORS, which may hide Oclgrind" if "OCL_ICD_VENDORS" in os.environ else ""
    return missing_extra("debug", "debug mode") + hidden


@contextlib.contextmanager
def settings(variables: dict[str, str]) -> Iterator[None]:
    """Oclgrind takes settings only from the environment, where other programs must not find them."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def fatal_errors() -> Iterator[list[str]]:
    """Gathers those of a build, which Oclgrind only prints to standard error. Any other output there is passed on."""
    errors: list[str] = []
    with tempfile.TemporaryFile() as capture, os.fdopen(os.dup(2), "wb") as terminal:
        os.dup2(capture.fileno(), 2)
        try:
            yield errors
        finally:
            os.dup2(terminal.fileno(), 2)
            capture.seek(0)
            output = capture.read()
            errors += [error.decode(errors="replace") for error in _FATAL_ERROR.findall(output)]
            terminal.write(_FATAL_ERROR.sub(b"", output))


class SimulatorLog:
    """The file to which the contexts made inside `attached()` write."""

    @contextlib.contextmanager
    def attached(self) -> Iterator[None]:
        with tempfile.NamedTemporaryFile(prefix="scops-debug-") as named:  # it outlives its name, while it is open
            with settings(_SETTINGS | {"OCLGRIND_LOG": named.name}):
                yield
            self._descriptor = os.dup(named.fileno())

    def news(self) -> Iterator[str]:
        """The lines since the last call, which then take no more room on the disk."""
        with open(self._descriptor, encoding="utf-8", errors="replace", closefd=False) as stream:
            yield from stream
        os.ftruncate(self._descriptor, 0)


class Host:
    """The one thread that calls Oclgrind, which keeps its state with the thread that made the context.

    It also leaves the caller free to take a Ctrl-C while a kernel loops for ever.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="scops debug", daemon=True).start()

    def post(self, job: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()
        self._jobs.put((future, job))
        return future

    def __call__(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        future = self.post(lambda: function(*arguments))
        while not wait([future], timeout=0.1).done:  # the signal may reach another thread
            pass
        return future.result()

    def _serve(self) -> None:
        while True:
            self._do(*self._jobs.get())

    @staticmethod
    def _do(future: Future[Any], job: Callable[[], Any]) -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
