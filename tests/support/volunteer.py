"""Runs scops's commands in this process, with each worker as a thread, so that a test can step in anywhere."""

import errno
import json
import os
import pickle
import signal
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from scops.base import worker
from scops.base.errors import Error
from scops.base.stop import Stop
from scops.cli import main, work
from scops.gimps.files import in_place
from scops.gimps.scheduler import chosen_devices, device_worker, dispatcher, gcd_pool, jobs, session
from scops.mersenne.primality.monitor import PrimalityMonitor
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.runner import TfRunner


class Killed(BaseException):
    """Stands for `kill -9`."""


class ThreadWorker:
    def __init__(self, listener=None):
        self._caller, self._thread, self._value, self._error = worker.Caller(Stop(), listener), None, None, None

    def submit(self, function):
        self._thread = threading.Thread(target=self._call, args=(pickle.loads(pickle.dumps(function)),))
        self._thread.start()

    def _call(self, function):
        jobs.CALLER.stop, jobs.CALLER.send, self._error = self._caller.stop, self._caller.send, None
        try:
            self._value = pickle.loads(pickle.dumps(function()))
        except BaseException as error:
            self._error = pickle.loads(pickle.dumps(error)) if isinstance(error, Error) else error

    def done(self, deadline=None):
        """A thread cannot be ended, so the tests of deadlines use real workers."""
        return not self._thread.is_alive()

    def wait(self, stop, deadline):
        self._thread.join()
        return self.result()

    def result(self):
        if self._error:
            raise self._error
        return self._value

    def ask_to_stop(self, status):
        self._caller.stop.status = status

    def close(self):
        if self._thread:
            self._thread.join()


class Volunteer:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        monkeypatch.chdir(folder)
        monkeypatch.delenv("SCOPS_TRACEBACK", raising=False)
        monkeypatch.setattr(device_worker, "Worker", ThreadWorker)
        monkeypatch.setattr(chosen_devices, "Worker", ThreadWorker)
        monkeypatch.setattr(gcd_pool, "Worker", ThreadWorker)
        monkeypatch.setattr(jobs, "CALLER", threading.local())
        monkeypatch.setattr(device_worker, "RESTART_PAUSES", (0, 0, 0))
        monkeypatch.setattr(session, "_TICK_SECONDS", 0.001)
        monkeypatch.setattr(session, "_LOOK_SECONDS", 0.01)
        monkeypatch.setattr(session, "_REFUSAL_SECONDS", 0)
        monkeypatch.setattr(dispatcher, "_GONE_SECONDS", 1e9)  # a short test ends first, however busy the machine is
        for name in ("_LINE_SECONDS", "_QUIET_SECONDS", "_PATIENCE_SECONDS"):  # the tests' files are written at once
            monkeypatch.setattr(in_place, name, 0)
        monkeypatch.setattr(
            "scops.mersenne.engine.monitor._PIECE_SECONDS", 1e9
        )  # pieces of 1,000, however busy the machine is
        monkeypatch.setattr("scops.gimps.scheduler.jobs._ENOUGH_SECONDS", 1e9)  # likewise, all levels in one job

    def run(self, *words, status=0):
        self._capsys.readouterr()
        got = main.run([str(word) for word in words])
        out, err = self._capsys.readouterr()
        assert got == status, err
        assert "unexpected" not in err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in words else None)

    def work(self, *words, status=0):
        return self.run("work", *words, status=status)

    def at(self, iteration, action, times=1):
        """Calls `action` with the monitor, when a test reaches or passes that iteration."""
        real, left = PrimalityMonitor.reached, [times]

        def reached(monitor, now, *rest):
            if now >= iteration and left[0] > 0:
                left[0] -= 1
                action(monitor)
            return real(monitor, now, *rest)

        self._monkeypatch.setattr(PrimalityMonitor, "reached", reached)

    def after_class(self, number, action, times=1):
        """Calls `action` with the runner, when trial factoring has finished that class or a later one."""
        real, left = TfRunner._note, [times]

        def note(runner, state, finished, primes):
            real(runner, state, finished, primes)
            if finished >= number and left[0] > 0:
                left[0] -= 1
                action(runner)

        self._monkeypatch.setattr(TfRunner, "_note", note)

    def watch_classes(self):
        """Returns a list that gets the bits and the number of each class that trial factoring asks the device for."""
        real, asked = Finder.search, []

        def search(finder, level, classes, *rest):
            asked.extend((level.bits, number) for number in classes)
            return real(finder, level, classes, *rest)

        self._monkeypatch.setattr(Finder, "search", search)
        return asked

    def when_told(self, text, action):
        """Calls `action` once `scops work` has printed that text."""
        real, left = work.tell, [action]

        def tell(line):
            real(line)
            if text in line and left:
                left.pop()()

        self._monkeypatch.setattr(work, "tell", tell)

    def fill_the_disk_for(self, pattern):
        """Writes to files whose names match are cut short. Returns the function that frees the disk."""
        real_open, real_sync, files, full = Path.open, os.fsync, {}, [True]

        def opened(path, *arguments, **keywords):
            file = real_open(path, *arguments, **keywords)
            files[file.fileno()] = path, file
            return file

        def sync(descriptor):
            path, file = files.get(descriptor, (None, None))
            if full and path and not file.closed and path.match(pattern):
                os.ftruncate(descriptor, max(0, os.fstat(descriptor).st_size - 1))
                raise OSError(errno.ENOSPC, "No space left on device")
            real_sync(descriptor)

        self._monkeypatch.setattr(Path, "open", opened)
        self._monkeypatch.setattr(os, "fsync", sync)
        return full.clear


def interrupt(monitor):
    """Ctrl-C, which has reached the test when this returns."""
    signal.raise_signal(signal.SIGINT)
    while monitor._context.stop.status is None:
        time.sleep(0.001)


def linger(monitor, until=None):
    """Keeps a test at its iteration, still reporting progress, until that function is true or the test is to stop."""
    deadline = time.monotonic() + 300
    while not (until() if until else monitor.is_asked_to_stop):
        assert time.monotonic() < deadline
        monitor.report(monitor.iteration)
        time.sleep(0.005)
