"""Runs the user's program under the layer. It keeps its streams, and decides for itself what a signal means."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scops.base.errors import InputError
from scops.base.stop import Stop, stop_on_signals

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0  # in which a signal that was sent to the whole group ends the program by itself


class Ending(NamedTuple):
    status: int  # as a shell gives it: 128 plus the number of a fatal signal
    seconds: float
    signal: str | None


def check_command(command: Sequence[str]) -> None:
    """Raises InputError, before the layer is built for nothing."""
    if not command:
        raise InputError("name the program after two hyphens, as in: scops profile -- clpeak --compute-sp")
    if not shutil.which(command[0]):
        is_there = os.path.exists(command[0])  # noqa: PTH110, since Path's may raise
        problem = "it is not a program on the path, or may not be run" if is_there else "there is no such program"
        raise InputError(f"cannot start {command[0]}: {problem}")


def inherited_environment() -> dict[str, str]:
    """In the C locale, Python sets LC_CTYPE as it starts, which would change what other programs print."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        given = re.search(rb"(?:^|\0)LC_CTYPE=([^\0]*)", Path("/proc/self/environ").read_bytes())
        environment.pop("LC_CTYPE", None)
        environment |= {"LC_CTYPE": os.fsdecode(given[1])} if given else {}
    return environment


def listable(library: Path, folder: Path) -> Path:
    """The library, or a copy in the folder if a list of paths cannot hold its name."""
    separators = "[ :]" if sys.platform == "linux" else ";"
    return Path(shutil.copy(library, folder)) if re.search(separators, str(library)) else library


def run_program(command: Sequence[str], environment: Mapping[str, str], frees_stdout: bool) -> Ending:
    """With `frees_stdout`, the program's standard output goes to standard error. Raises InputError."""
    with stop_on_signals() as stop, contextlib.ExitStack() as cleanup:
        # Ctrl-\ is for the program too. If it ended scops, there would be no profile, and the captures would stay.
        if sys.platform != "win32" and signal.getsignal(signal.SIGQUIT) == signal.SIG_DFL:
            cleanup.callback(signal.signal, signal.SIGQUIT, signal.signal(signal.SIGQUIT, lambda *_: None))
        start, ended = time.perf_counter(), threading.Event()
        try:
            process = subprocess.Popen(command, env=environment, stdout=2 if frees_stdout else None, close_fds=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot start {command[0]}: {getattr(error, 'strerror', error)}") from None
        threading.Thread(target=_pass_on, args=(stop, process, ended), daemon=True).start()
        status = process.wait()
        ended.set()
    seconds = time.perf_counter() - start
    return Ending(128 - status, seconds, signal.strsignal(-status)) if status < 0 else Ending(status, seconds, None)


def _pass_on(stop: Stop, process: "subprocess.Popen[bytes]", ended: threading.Event) -> None:
    """Passes on a signal that was meant for scops alone. A second Ctrl-C might keep the program from saving."""
    while not ended.wait(_POLL_SECONDS):
        if (status := stop.status) is not None:
            stop.status, is_ctrl_c = None, status == 128 + signal.SIGINT
            if not _has_had_it(is_ctrl_c) and not ended.wait(_GRACE_SECONDS):
                process.send_signal(signal.SIGINT if is_ctrl_c else signal.SIGTERM)


def _has_had_it(is_ctrl_c: bool) -> bool:
    """A terminal sends Ctrl-C to all in its foreground, and Windows sends every event to all on the console."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError), Path("/dev/tty").open("rb") as terminal:
            return is_ctrl_c and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return sys.platform == "win32"
