"""Hundreds of seeded faults, after which each result is credited once and no assignment is stranded.

The seed fixes the random numbers. Which steps they strike also depends on the timing of threads.
"""

import contextlib
import json
import random
import threading
from collections import Counter, deque

import gmpy2
import pytest

from gimps_files import lines, results
from primenet_server import Drop, Raw, cert, double_check, identity, pm1, prp, tf, v5
from scops.base import store
from scops.cli import main
from scops.gimps import text_files
from scops.gimps.files import in_place
from scops.gimps.primenet import account, exchange, pacing, proof_upload, transport
from volunteer import Killed

FAULTS, SHARE, KILL_SHARE = 500, 0.4, 0.015
CODES = [3, 4, 5, 7, 9, 11, 13, 21, 30, 31, 32, 33, 34, 40, 43, 44, 45, 46, 47, 48, 99]
FINAL, PROOF_ERRORS = {40, 43, 44, 45, 47, 48}, [400, 401, 500, 507]
PAGE = "<html><body>Fatal error: Maximum execution time exceeded</body></html>"
ON_THE_WIRE = ["dropped reply", "dropped request", "time-out", "HTML", "HTTP 502", "cut short", "endless"]


class Saboteur:
    """Spoils requests, and kills the connector before or after any of its requests and writes."""

    def __init__(self, server, monkeypatch):
        self.done, self._server, self._random = Counter(), server, random.Random(19)
        self._planned, self._thread, self._monkeypatch = deque(), None, monkeypatch
        server.interfere = self._interfere
        self._wrap(exchange, "step", self._step)
        self._wrap(transport, "request", self._request)
        for owner, names in (transport, ["request"]), (store, ["replace"]), (text_files, ["append", "delete"]):
            for name in names:
                self._wrap(owner, name, self._killable)
        self._wrap(in_place, "overwrite", self._killable)

    def _wrap(self, owner, name, wrapper):
        real = getattr(owner, name)
        self._monkeypatch.setattr(owner, name, lambda *words, **keys: wrapper(lambda: real(*words, **keys)))

    def _strikes(self, share):
        is_connector = threading.current_thread() is self._thread
        return is_connector and self.done.total() < FAULTS and self._random.random() < share

    def _step(self, action):
        self._thread = threading.current_thread()
        return action()

    def _killable(self, action):
        self._may_kill()
        outcome = action()
        self._may_kill()
        return outcome

    def _may_kill(self):
        if self._strikes(KILL_SHARE):
            self.done["kill"] += 1
            raise Killed

    def _request(self, action):
        self._planned.append(
            fault := self._random.choice([*ON_THE_WIRE, *["error"] * 7]) if self._strikes(SHARE) else None
        )
        self._monkeypatch.setattr(transport, "TIMEOUT_SECONDS", 0.02 if fault == "time-out" else 60)
        return action()

    def _interfere(self, request, serve):
        fault = self._planned.popleft()
        if fault is None:
            return serve()
        if fault in ON_THE_WIRE:
            self.done[fault] += 1
            reply = None if fault == "dropped request" else serve()
            if fault == "cut short":
                return Raw(reply.body[: len(reply.body) // 2], length=len(reply.body))
            spoilt = {"HTML": Raw(PAGE), "HTTP 502": Raw(PAGE, 502), "endless": Raw(b"x" * (5 << 20))}
            return spoilt.get(fault) or Drop(waits=fault == "time-out")
        fitting = [code for code in CODES if self._fits(code, request)] if "t" in request.fields else PROOF_ERRORS
        self.done[code := min(fitting, key=self.done.__getitem__)] += 1
        if code in FINAL and request.kind == "ar":
            self._server.refusals[identity(json.loads(request.fields["m"]))] = code
        if code in (40, 43):
            self._server.reserved.pop(request.fields["k"], None)
        return v5(code, "a fault") if code in CODES else Raw(json.dumps({"error_status": code}), code)

    def _fits(self, code, request):
        """A server that denies an assignment or a result means it."""
        if code not in FINAL:
            return (code, "a" in request.fields) != (7, True)
        if request.kind == "ar":
            return not self._server.credited[identity(json.loads(request.fields["m"]))]
        return request.kind == "ap" and code in (43, 47)


def some_work(primes):
    tests = [prp(next(primes)), double_check(next(primes)), double_check(next(primes), p1=0), cert(next(primes))]
    return [*tests, pm1(next(primes), 30, 100), tf(next(primes), 14, 17), prp(next(primes), base=5, rt=1)]


@pytest.mark.slow_in_wine
def test_each_result_is_credited_once_and_no_assignment_is_stranded(member, server, monkeypatch):
    monkeypatch.setattr(proof_upload, "LARGEST_PART", 100)
    monkeypatch.setattr(pacing, "LONGEST_PAUSE_SECONDS", 0.05)
    member.join("--upload-rate", "0")
    saboteur, primes = Saboteur(server, monkeypatch), (p for p in range(200, 10**4) if gmpy2.is_prime(p))
    for _ in range(5 * FAULTS):
        is_calm = saboteur.done.total() >= FAULTS
        monkeypatch.setattr(proof_upload, "_MOST_REFUSALS", 1 if is_calm else FAULTS)  # a fault's refusal is not meant
        if len(server.pool) < 5 and not is_calm:
            server.pool += some_work(primes)
        with contextlib.suppress(Killed):
            if not main.run(["work", "--until-empty"]) and is_calm:
                break
        if account.read(member.folder).obsolete_version or not member.ledger.accepted:
            member.join()
    assert saboteur.done.total() >= FAULTS
    assert saboteur.done.keys() >= {*ON_THE_WIRE, *CODES, *PROOF_ERRORS, "kill"}
    assert (server.pool, server.reserved, member.ledger.held) == ([], {}, {})
    made = results(member.folder)
    assert len(made) > 50
    assert server.credited == Counter(own for own in map(identity, made) if own not in server.refusals)
    assert set(server.credited.values()) == {1}
    assert sorted(lines(member.folder / "results_sent.txt")) == sorted(lines(member.folder / "results.txt"))
    shown = {identity(json.loads(each.line)) for each in member.ledger.refused if each.line}
    assert shown >= {own for own, code in server.refusals.items() if code != 40}  # which also answers a duplicate
    assert server.proofs.keys() == server.expected_proofs.keys()
    unwanted = [result for result in made if "proof" in result and identity(result) in server.refusals]
    assert [path.parent.name for path in member.folder.glob("proof*/*")] == ["proof-refused"] * len(unwanted)
