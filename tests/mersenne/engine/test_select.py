"""Which API and plan a run gets, on a described card whose plans are neither compiled nor run."""

import json
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from faulty_card import Log
from scops.base.errors import CheckFailed, DeviceError, InputError, OutOfMemory
from scops.base.job import JobContext
from scops.base.stop import Stop, Stopped
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine import select as choice
from scops.mersenne.engine.select import Chooser
from scops.mersenne.tune import tune
from scops.runtime import discovery
from scops.runtime.backends.protocol import Hardware, Offer, Survey
from scops.runtime.cards import join
from scops.runtime.discovery import DeviceRequest
from scops.runtime.tuning import cache as choices
from scops.runtime.tuning import ranking

P = 136_279_841
CARD, CPU = Hardware("Card", "gpu", b"c" * 16, (0, 1, 0), nvidia=True), Hardware("Processor", "cpu")


@dataclass(frozen=True)
class Plan:
    """A word holds 18 bits, and takes one byte."""

    millions: int
    shape: str
    words = property(lambda plan: plan.millions * 10**6)

    def __str__(self):
        return f"{self.millions}M:{self.shape}"


class Machine:
    """A candidate is named as "cuda 8M:a"."""

    def __init__(self, monkeypatch, folder):
        self.times, self.errors, self.doubt, self.invalid = {"opencl 8M:b": 1}, {}, None, ()
        self.driver, self.memory, self.stop = "1.0", 10**9, Stop()
        offers = [self.offer(CARD, "cuda", "nvidia"), self.offer(CARD, "opencl", "nvidia"), self.offer(CPU, "opencl")]
        found = join({api: Survey([offer for offer in offers if offer.api == api]) for api in ("cuda", "opencl")})
        monkeypatch.setattr(discovery, "inventory", lambda: found)
        monkeypatch.setattr(discovery.Device, "limits", property(lambda device: device.kind))
        monkeypatch.setattr(choices, "folder", lambda: folder)
        monkeypatch.setattr(catalogue, "shortlist", self.shortlist)
        monkeypatch.setattr(catalogue, "named", self.named)
        monkeypatch.setattr(validate, "checked", self.checked)
        monkeypatch.setattr(ranking, "rank", self.rank)
        monkeypatch.setattr(choice, "device_bytes", lambda plan, exponent: plan.words)
        self.opened, self.timed, self.tried = [], [], []

    def offer(self, hardware, api, driver="intel"):
        return Offer(hardware, api, driver, lambda: self.opened.append(api), object, lambda: self.driver)

    def shortlist(self, exponent, kind, count, longer_than=0):
        plans = [Plan(millions, shape) for millions in range(1, 12) for shape in "ab"]
        fitting = [p for p in plans if max(exponent / 18, longer_than) < p.words <= self.memory or kind == "cpu"]
        if valid := [plan for plan in fitting if str(plan) not in self.invalid]:
            return valid[:count]
        raise InputError("has too little memory")

    def named(self, name, exponent, kind):
        for plan in self.shortlist(exponent, kind, 99):
            if str(plan).startswith(name):
                return plan
        raise InputError(f"has no plan {name!r}")

    def checked(self, exponent, plan, device):
        self.tried.append(candidate := f"{'cpu' if device.kind == 'cpu' else device.api} {plan}")
        if error := self.errors.get(candidate) or self.errors.get(candidate.split()[0]):
            raise error
        return validate.Chosen(SimpleNamespace(candidate=candidate), plan.words, 0.0)

    def rank(self, candidates, device, nbytes, budget, stop):
        names = {each: f"{each.api} {each.plan}" for each in candidates}
        self.timed = list(names.values())
        failures = {each: str(self.errors[name]) for each, name in names.items() if name in self.errors}
        seconds = {each: self.times.get(name, 9) for each, name in names.items() if each not in failures}
        return ranking.Ranking(dict(sorted(seconds.items(), key=lambda item: item[1])), failures, self.doubt)

    def run(self, exponent=P, iterations=60_000, **device_request):
        self.timed, self.tried, self.log = [], [], Log()
        self.chooser = Chooser(exponent, iterations, DeviceRequest(**device_request), JobContext(self.log, self.stop))
        return self.chooser.choose().engine.candidate


@pytest.fixture
def machine(monkeypatch, tmp_path):
    return Machine(monkeypatch, tmp_path / "choices")


def test_the_first_run_times_every_api_and_opens_only_the_winners(machine):
    assert machine.run() == "opencl 8M:b"
    assert machine.timed == [f"{api} {plan}" for plan in ("8M:a", "8M:b", "9M:a") for api in ("cuda", "opencl")]
    assert (machine.opened, len(machine.log.lines)) == (["opencl"], 1)


def test_the_winner_is_remembered_for_its_size_even_by_a_brief_run_and_is_checked_again(machine):
    machine.run()
    assert machine.run(P + 1000, iterations=10) == "opencl 8M:b"
    assert (machine.timed, machine.tried, machine.log.lines) == ([], ["opencl 8M:b"], [])
    assert machine.run(P // 2) == "cuda 4M:a"
    assert machine.timed


@pytest.mark.parametrize("change", ["driver", "kernels", "damage"])
def test_a_choice_is_made_again_after_a_change(machine, change, monkeypatch):
    machine.run()
    if change == "driver":
        machine.driver = "1.1"
    elif change == "kernels":
        monkeypatch.setattr(choice, "package_digest", lambda *packages: "another")
    else:
        next(choices.folder().iterdir()).write_text("scops choice 1\n")
    machine.times = {"cuda 9M:a": 1}
    assert machine.run() == "cuda 9M:a"


def test_a_remembered_plan_that_is_not_valid_for_this_exponent_is_not_used(machine):
    machine.run()
    machine.invalid = ["8M:b"]
    assert machine.run() == "cuda 8M:a"


@pytest.mark.parametrize(("error", "is_kept"), [(CheckFailed("wrong"), False), (OutOfMemory("full"), True)])
def test_a_remembered_plan_that_fails_is_passed_over_and_forgotten_unless_memory_was_short(machine, error, is_kept):
    machine.run()
    machine.errors = {"opencl 8M:b": error}
    assert machine.run() == "cuda 8M:a"
    assert len(machine.log.lines) == 1
    assert any(choices.folder().iterdir()) == is_kept


def test_a_choice_timed_on_a_busy_card_is_used_but_not_remembered(machine):
    machine.doubt = "another program is using the card"
    assert machine.run() == "opencl 8M:b"
    assert f"not remembered, as {machine.doubt}" in machine.log
    assert not choices.folder().exists()


def test_a_choice_that_cannot_be_stored_is_used_all_the_same(machine):
    choices.folder().touch()
    assert machine.run() == "opencl 8M:b"
    assert "not remembered: cannot write" in machine.log


@pytest.mark.parametrize(
    ("request_", "candidate"),
    [
        ({"iterations": 100}, "cuda 8M:a"),
        ({"exponent": 10**6, "iterations": 10**6}, "cuda 1M:a"),
        ({"device": "cpu"}, "cpu 1M:a"),
    ],
)
def test_a_brief_run_or_the_cpu_takes_the_first_plan_untimed(machine, request_, candidate):
    assert (machine.run(**request_), machine.timed, machine.log.lines) == (candidate, [], [])


def test_a_named_api_is_the_only_one_timed_and_has_a_choice_of_its_own(machine):
    machine.run()
    assert machine.run(api="cuda") == "cuda 8M:a"
    assert machine.timed == ["cuda 8M:a", "cuda 8M:b", "cuda 9M:a"]
    assert machine.run() == "opencl 8M:b"


def test_a_plan_that_fails_while_it_is_timed_is_named_and_the_next_wins(machine):
    machine.errors = {"opencl 8M:b": CheckFailed("it gave a wrong answer")}
    assert machine.run() == "cuda 8M:a"
    assert "8M:b failed on Card (opencl): it gave a wrong answer" in machine.log


def test_a_spoiled_context_falls_back_to_the_next_api_and_at_last_to_the_cpu(machine):
    machine.errors = {"cuda": DeviceError("illegal instruction")}
    assert machine.run(iterations=1) == "opencl 8M:a"
    machine.errors["opencl"] = CheckFailed("wrong")
    assert machine.run() == "cpu 1M:a"
    assert len(set(machine.tried)) == len(machine.tried) == 7
    machine.errors["cpu"] = CheckFailed("wrong")
    with pytest.raises(CheckFailed, match="illegal instruction"):
        machine.run()


def test_a_longer_transform_stays_on_its_device_and_within_its_memory(machine):
    machine.memory = 9 * 10**6
    machine.run()
    assert [machine.chooser.has_longer(millions * 10**6) for millions in (8, 9)] == [True, False]
    assert machine.chooser.choose(longer_than=8 * 10**6).engine.candidate == "opencl 9M:a"
    machine.errors = {"opencl": DeviceError("lost")}
    with pytest.raises(CheckFailed, match="lost"):
        machine.chooser.choose(longer_than=8 * 10**6)


def test_a_named_plan_overrides_the_choice_and_nothing_takes_its_place(machine):
    machine.run()
    assert (machine.run(plan="10M"), machine.timed) == ("cuda 10M:a", [])
    machine.errors = dict.fromkeys(["cuda 10M:a", "opencl 10M:a"], CheckFailed("wrong"))
    with pytest.raises(CheckFailed):
        machine.run(plan="10M")


def test_a_named_plan_that_the_card_lacks_is_refused_before_any_context_is_made(machine):
    with pytest.raises(InputError, match="no plan '7M'"):  # though the CPU has one
        machine.run(plan="7M")
    machine.memory = 1
    with pytest.raises(InputError, match=r"8M: Card \(cuda\) has too little memory"):
        machine.run(plan="8M")
    assert machine.opened == []


def test_a_stop_is_honoured_before_the_next_plan_compiles(machine):
    machine.stop.request()
    with pytest.raises(Stopped):
        machine.run(iterations=1)
    assert machine.tried == []


def test_tune_finds_a_plan_beyond_the_short_list_and_runs_use_it_with_or_without_a_named_api(machine):
    machine.times = {"opencl 11M:a": 1, "cuda 10M:b": 2}
    result = tune(P, None, None, False, Log(), Stop())
    assert (result.stored, result.plans[0].plan, result.plans[0].us_per_iteration) == (True, "11M:a", 1e6)
    assert [machine.run(), machine.run(api="cuda"), machine.timed] == ["opencl 11M:a", "cuda 10M:b", []]


@pytest.mark.gpu
def test_a_card_times_plans_once_and_gives_the_known_residue(tmp_path, monkeypatch):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    command = [sys.executable, "-m", "scops", "prp", "6972593", "--iters", "100000", "--dir", tmp_path, "--json"]
    first, second = (subprocess.run(command, capture_output=True, text=True, timeout=200) for _ in range(2))
    for run in (first, second):
        assert json.loads(run.stdout).get("res64") == "cd559010f9ee88b5", run.stderr
        assert "failed" not in run.stderr
    assert "first run of this size" in first.stderr
    assert ("first run of this size" in second.stderr) == ("not remembered" in first.stderr)  # as beside other tests
