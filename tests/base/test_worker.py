import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

from scops.base.errors import DeviceError, Error, InputError
from scops.base.locks import exclusive
from scops.base.quantities import parse_exponent
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Hung, Worker

HOLDING = """
import time, scops.base.locks
with scops.base.locks.exclusive(folder / "lock", ""):
    (folder / "held").touch()
    time.sleep(100)
"""
ORPHANING = """
import os, pathlib, sys, time, scops.base.worker
worker = scops.base.worker.Worker()
worker.submit(exec, sys.argv[1], {"folder": pathlib.Path(sys.argv[2])})
while not pathlib.Path(sys.argv[2], "held").exists():
    assert not worker.done()
    time.sleep(0.01)
os._exit(0)
"""


@pytest.fixture
def worker():
    with contextlib.closing(Worker()) as worker:
        yield worker


def call(worker, function, *arguments):
    worker.submit(function, *arguments)
    return worker.wait(Stop(), Deadline(120))


def test_calls_share_one_other_process_whatever_they_print_or_raise(worker):
    pid = call(worker, os.getpid)
    assert call(worker, os.write, 1, b"a driver's chatter\n") == 19
    with pytest.raises(InputError, match="whole number"):
        call(worker, parse_exponent, "seven")
    with pytest.raises(Error, match="unexpected TypeError"):
        call(worker, Stop, 1)
    assert call(worker, os.getpid) == pid != os.getpid()


def test_a_process_that_dies_is_an_error(worker):
    with pytest.raises(DeviceError, match="status 7"):
        call(worker, os._exit, 7)


def test_a_process_that_cannot_start_is_an_error(worker, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(Error, match="cannot start"):
        call(worker, os.getpid)


def test_closing_abandons_a_call(worker):
    call(worker, os.getpid)  # Wine loses track of a process that is killed as it starts
    worker.submit(time.sleep, 600)
    assert not worker.done()
    worker.close()
    with pytest.raises(DeviceError):
        worker.result(60)


def test_a_call_past_its_deadline_is_ended(worker):
    call(worker, os.getpid)
    worker.submit(time.sleep, 600)
    with pytest.raises(Hung):
        worker.wait(Stop(), Deadline(0.2))
    with pytest.raises(DeviceError, match="ended with status"):
        worker.result(60)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_a_frozen_process_blocks_neither_a_large_call_nor_a_stop(worker):
    os.kill(call(worker, os.getpid), signal.SIGSTOP)
    worker.submit(len, bytes(10**7))
    (stop := Stop()).request()
    with pytest.raises(Stopped):
        worker.wait(stop, Deadline(600))


def test_a_sleeping_computer_uses_up_no_deadline(monkeypatch):
    clock = iter([0, 86_400, *range(86_401, 86_500)])
    monkeypatch.setattr("scops.base.worker.time", type("Clock", (), {"monotonic": clock.__next__}))
    deadline = Deadline(60)
    assert [deadline.has_passed() for _ in range(61)][::30] == [False, False, True]


def test_a_busy_worker_ends_with_its_caller(tmp_path):
    subprocess.run([sys.executable, "-c", ORPHANING, HOLDING, tmp_path], check=True, timeout=60)
    for _ in range(3000):  # the operating system frees the lock when the worker is gone
        with contextlib.suppress(InputError), exclusive(tmp_path / "lock", ""):
            return
        time.sleep(0.01)
    pytest.fail("the worker lives on")
