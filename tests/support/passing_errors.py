"""Makes a process meet passing I/O errors in one folder, as a network share or a loose USB disk gives them."""

import errno
import io
import json
import os
import random
import sys
import time

_EVENTS = {"open", "os.rename", "os.remove", "os.link", "os.listdir", "os.scandir", "os.mkdir", "os.rmdir"}
_OUTAGE_SHARE, _LONGEST_OUTAGE_SECONDS = 0.03, 1.0


class Faults:
    """Each access fails with the chance `rate`, and a few failures go on for a while. `tally` gets a byte for each."""

    def __init__(self, folder, rate, seed, tally):
        self._folder, self._rate, self._chance = os.fspath(folder), rate, random.Random(seed)
        self._tally = os.open(tally, os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0))
        self._down_until = 0.0

    def covers(self, path):
        name = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
        return name.startswith(self._folder) and "scops.log" not in name

    def strikes(self):
        if time.monotonic() < self._down_until:
            return True
        if self._chance.random() >= self._rate:
            return False
        if self._chance.random() < _OUTAGE_SHARE:
            self._down_until = time.monotonic() + self._chance.uniform(0, _LONGEST_OUTAGE_SECONDS)
        os.write(self._tally, b".")
        return True

    def error(self):
        number = self._chance.choice([errno.EIO, errno.EIO, errno.ESTALE, errno.ETIMEDOUT])
        return OSError(number, os.strerror(number))

    def check(self):
        if self.strikes():
            raise self.error()


class FaultyFile:
    """A write that fails has written half."""

    def __init__(self, file, faults):
        self._file, self._faults = file, faults

    def __getattr__(self, name):
        if name in ("read", "readinto", "readline", "truncate"):
            self._faults.check()
        return getattr(self._file, name)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._file.close()

    def write(self, data):
        if self._faults.strikes():
            self._file.write(data[: len(data) // 2])
            raise self._faults.error()
        return self._file.write(data)

    def writelines(self, parts):
        for part in parts:
            self.write(part)


def install():
    """As the variable PASSING_ERRORS says, for the rest of the process. A worker draws another sequence."""
    folder, rate, seed, tally = json.loads(os.environ["PASSING_ERRORS"])
    faults = Faults(folder, rate, f"{seed} {len(sys.orig_argv)}", tally)
    real_open, real_stat, real_sync = io.open, os.stat, os.fsync

    def audit(event, arguments):
        if event in _EVENTS and faults.covers(arguments[0]):
            faults.check()

    def opened(path, *arguments, **keywords):
        file = real_open(path, *arguments, **keywords)
        return FaultyFile(file, faults) if faults.covers(path) else file

    def stat(path, **keywords):
        if faults.covers(path):
            faults.check()
        return real_stat(path, **keywords)

    def sync(descriptor):
        faults.check()
        real_sync(descriptor)

    sys.addaudithook(audit)
    io.open, os.stat, os.fsync = opened, stat, sync
