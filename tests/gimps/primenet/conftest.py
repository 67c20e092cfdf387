"""A stand-in server, and a folder that joins it."""

import time
from types import SimpleNamespace

import pytest

from primenet_server import USER, PrimeNet
from scops.gimps import membership
from scops.gimps.primenet import account, assignments, client, exchange, pacing, results, stock
from scops.gimps.primenet.client import Recollection, Situation
from scops.gimps.scheduler import connector, jobs
from scops.mersenne.selftest import SelftestResult
from volunteer import ThreadWorker


class Member:
    """Runs the commands with each process as a thread, with short pauses, and without the self-test."""

    def __init__(self, volunteer, server, monkeypatch):
        self.volunteer, self.folder, self.run, self.server = volunteer, volunteer.folder, volunteer.run, server
        self.notices, self.memory, self._monkeypatch = [], Recollection(), monkeypatch
        monkeypatch.setattr(connector, "Worker", ThreadWorker)
        monkeypatch.setattr(membership, "Worker", ThreadWorker)
        monkeypatch.setattr(exchange, "CALLER", jobs.CALLER)
        monkeypatch.setattr(membership, "selftest", lambda *arguments: SelftestResult(True, "", [], []))
        monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 0.002)
        monkeypatch.setattr(connector, "_BUSY_GAP_SECONDS", 0)

    def join(self, *words, status=0):
        return self.run("join", "--user", USER, "--server", self.server.url, "--device", "cpu", *words, status=status)

    def work(self, *words, status=0):
        return self.run("work", "--until-empty", *words, status=status)

    @property
    def ledger(self):
        return account.read_ledger(self.folder)

    def end_safe_start(self):
        ledger = self.ledger
        ledger.accepted, ledger.has_accepted_test = 1, True
        account.write_ledger(self.folder, ledger)

    def step(self, cards=None, failed_lines=()):
        """Runs the connector alone, until it has done all that is due."""
        situation = Situation(cards or [account.CardProfile("cpu", "Processor", "")], failed_lines=failed_lines)
        while True:
            report = exchange.step(self.folder, situation, self.memory, self.notices.append)
            if report.halt or report.due_at > exchange.time.time():
                return report

    def stop_the_clock(self):
        """Gives the connector its true pauses, and a clock that moves only when the test sets its `now`."""
        clock = SimpleNamespace(now=time.time(), time=lambda: clock.now, monotonic=time.monotonic)
        for module in (assignments, client, exchange, results, stock):
            self._monkeypatch.setattr(module, "time", clock)
        self._monkeypatch.setattr(pacing, "FIRST_PAUSE_SECONDS", 1.0)
        return clock


@pytest.fixture
def server():
    stand_in = PrimeNet()
    yield stand_in
    stand_in.close()
    assert stand_in.complaints == []


@pytest.fixture
def member(volunteer, server, monkeypatch):
    return Member(volunteer, server, monkeypatch)
