"""The user's commands for a result, a prime and a failure. Each gets one line of JSON on its standard input."""

import json
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from scops.base.progress import duration
from scops.base.text import decode
from scops.gimps.files import result_lines
from scops.gimps.settings import Settings
from scops.mersenne.primality import new_primes

_COMMAND_SECONDS = 60.0
_CLOSING_SECONDS, _HURRIED_SECONDS = 120.0, 10.0  # for those that have yet to run at the end, or after Ctrl-C
_TAIL_BYTES = 200  # of a failed command's output


class Hooks:
    """Each event's commands run one at a time in a thread, so that neither the work nor another event waits."""

    def __init__(self, folder: Path, settings: Settings, notice: Callable[[str], None]) -> None:
        self._folder, self._computer, self._notice = folder.absolute(), settings.computer, notice
        self._commands = {"result": settings.on_result, "prime": settings.on_prime, "failure": settings.on_failure}
        self._waiting = {event: queue.SimpleQueue[str | None]() for event, words in self._commands.items() if words}
        self._threads = [threading.Thread(target=self._serve, args=(event,), daemon=True) for event in self._waiting]
        for thread in self._threads:
            thread.start()

    def of_result(self, line: str) -> None:
        result = json.loads(line)
        message = result_lines.summary([result])
        if result.get("status") == "P":
            is_new = "known-factors" not in result and result["exponent"] not in new_primes.KNOWN
            self._send("prime", message, {"result": result, "is_new_mersenne_prime": is_new})
        self._send("result", message, {"result": result})

    def of_failure(self, message: str) -> None:
        self._send("failure", message, {})

    def close(self, is_hurried: bool) -> None:
        """Waits for the commands that have yet to run."""
        for waiting in self._waiting.values():
            waiting.put(None)
        deadline = time.monotonic() + (_HURRIED_SECONDS if is_hurried else _CLOSING_SECONDS)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in self._threads):
            self._notice("warning: scops ends without waiting any longer for the commands of its settings")

    def _send(self, event: str, message: str, details: Mapping[str, object]) -> None:
        if event in self._waiting:
            origin = {"folder": str(self._folder), "computer": self._computer}
            self._waiting[event].put(json.dumps({"event": event, "message": message, **origin, **details}))

    def _serve(self, event: str) -> None:
        while (data := self._waiting[event].get()) is not None:
            if problem := self._run(self._commands[event], data):
                self._notice(f"warning: the command of on_{event} {problem}")

    def _run(self, words: tuple[str, ...], data: str) -> str | None:
        """Returns what went wrong. The output goes to a file, as a pipe would wait for the command's own children."""
        program = words[0] if Path(words[0]).name == words[0] else self._folder / words[0]  # Windows would ignore cwd
        try:
            with tempfile.TemporaryFile() as output:
                status = subprocess.run(
                    [program, *words[1:]],
                    input=f"{data}\n".encode(),
                    stdout=output,
                    stderr=output,
                    cwd=self._folder,
                    timeout=_COMMAND_SECONDS,
                ).returncode
                output.seek(max(0, output.seek(0, 2) - _TAIL_BYTES))
                said = " ".join(decode(output.read(_TAIL_BYTES)).split())
                return f"ended with status {status}: {said}".removesuffix(": ") if status else None
        except subprocess.TimeoutExpired:
            return f"was ended after {duration(_COMMAND_SECONDS)}"
        except OSError as error:
            return f"cannot run {words[0]}: {error.strerror}"
