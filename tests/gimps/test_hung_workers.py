"""Real workers that freeze, as one does whose driver hangs."""

import os
import signal
import sys

import pytest

from gimps_files import put, results
from known_answers import FINAL
from scops.base import worker
from scops.gimps.scheduler import device_worker

FREEZE = """
import ctypes, os, signal, sys
def freeze_once():
    if not os.path.exists("frozen"):
        open("frozen", "w").close()
        {before}
        if sys.platform == "win32":
            ctypes.PyDLL("kernel32").Sleep(-1)  # which keeps the interpreter's lock
        os.kill(os.getpid(), signal.SIGSTOP)
"""
IN_A_METHOD = """
from scops.{module} import {owner}
real = {owner}.{method}
def method(self, *arguments, **keywords):
    if {condition}:
        freeze_once()
    return real(self, *arguments, **keywords)
{owner}.{method} = method
"""
PLACES = {
    "starting": "freeze_once()",
    "compiling": IN_A_METHOD.format(
        module="mersenne.engine.select", owner="Chooser", method="choose", condition="True"
    ),
    "squaring": IN_A_METHOD.format(
        module="mersenne.primality.monitor",
        owner="PrimalityMonitor",
        method="reached",
        condition="arguments[0] >= 3000",
    ),
    "proving": IN_A_METHOD.format(module="mersenne.primality.prover", owner="Prover", method="build", condition="True"),
}


def freeze_in(place, volunteer, monkeypatch, before="pass"):
    monkeypatch.setattr(device_worker, "Worker", worker.Worker)
    planted = FREEZE.format(before=before) + PLACES[place]
    monkeypatch.setattr(worker, "_PROGRAM", worker._PROGRAM.replace("\nserve()", f"\n{planted}\nserve()"))
    put(volunteer.folder, "worktodo.txt", ["PRP=4099"])


@pytest.mark.slow_in_wine
@pytest.mark.parametrize("place", PLACES)
def test_a_worker_that_hangs_is_ended_and_goes_on_from_its_checkpoint(place, volunteer, monkeypatch):
    real, ended = worker.Deadline.has_passed, []

    def has_passed(deadline):
        """Time flies once the worker is frozen, so that a slow machine passes no deadline before."""
        if (volunteer.folder / "frozen").exists() and not ended:
            deadline._left -= 10
        if real(deadline):
            ended.append(deadline.seconds)
        return real(deadline) and bool(ended)

    monkeypatch.setattr(worker.Deadline, "has_passed", has_passed)
    freeze_in(place, volunteer, monkeypatch)
    err = volunteer.work("--save-every", 0, "--proof", 4).err
    assert err.count("it hung") == 1
    assert ("resuming from iteration" in err) == (place in ("squaring", "proving"))
    (result,) = results(volunteer.folder)
    assert (result["res64"], result["proof"]["md5"]) == (FINAL["prp", 4099], "352679ee98d1e5b5180407d5acc66371")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a signal from another process")
@pytest.mark.parametrize("place", ["starting", "proving"])
def test_ctrl_c_ends_scops_though_its_worker_hangs(place, volunteer, monkeypatch):
    for name in ("_STOPPING_SECONDS", "_NOTHING_TO_SAVE_SECONDS"):
        monkeypatch.setattr(device_worker, name, 0.2)
    freeze_in(place, volunteer, monkeypatch, before=f"os.kill({os.getpid()}, {signal.SIGINT:d})")
    assert "did not stop when asked" in volunteer.work(status=130).err
    assert (volunteer.folder / "M4099-prp-0000004099.ckpt").exists() == (place == "proving")


def test_slow_work_that_still_looks_for_a_stop_is_not_taken_for_a_hang(volunteer, monkeypatch):
    renewals, real = [], device_worker.DeviceWorker._renew_deadline

    def is_prime(method, residue, exponent, pulse):
        before = len(renewals)
        for _ in range(3):
            pulse()
        assert len(renewals) == before + 3
        return False

    monkeypatch.setattr("scops.gimps.scheduler.jobs._HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr(device_worker.DeviceWorker, "_renew_deadline", lambda self: renewals.append(real(self)))
    monkeypatch.setattr("scops.mersenne.primality.prp.Prp.is_prime", is_prime)
    put(volunteer.folder, "worktodo.txt", ["PRP=1277"])
    volunteer.work()
    assert results(volunteer.folder)[0]["res64"] == FINAL["prp", 1277]
