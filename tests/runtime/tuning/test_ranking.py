"""The ranking's logic, with a stand-in for its processes, its clock and its card."""

import itertools
import math
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from scops.base.errors import CheckFailed, DeviceError
from scops.base.stop import Stop, Stopped
from scops.base.worker import Hung
from scops.runtime.tuning import ranking

GB = 1 << 30


@dataclass(frozen=True)
class Candidate:
    name: str
    step: float
    compiles_in: float = 4
    is_wrong: bool = False
    crashes_at_turn: int | None = None
    turn_seconds: float = 0  # beyond those asked for
    suggests: str | None = None
    watts: float = 100

    plan = property(lambda candidate: candidate.name.lower())  # a capital is the same plan through another API

    def with_plan(self, plan):
        return Candidate(plan, self.step / 2, self.compiles_in)


class Machine:
    def __init__(self, monkeypatch):
        self.now, self.alive, self.most_alive, self.turns = 0.0, set(), 0, []
        self.cores, self.memory, self.used, self.exclusive = 16, 80 * GB, 0, False
        self.load, self.slowdown, self.stop, self.stop_at = lambda: 0.0, lambda: 1.0, Stop(), None
        self.power = [(-math.inf, 0)]  # from when on the card draws what
        sensors = SimpleNamespace(
            load=lambda: self.load(),
            used_bytes=lambda: self.used,
            is_exclusive=lambda: self.exclusive,
            watts=lambda: next(watts for since, watts in reversed(self.power) if since <= self.now - 1),  # it lags
        )
        monkeypatch.setattr(ranking, "time", SimpleNamespace(monotonic=lambda: self.now, sleep=self.sleep))
        monkeypatch.setattr(ranking, "Worker", lambda listener: Process(self, listener))
        monkeypatch.setattr(ranking, "Deadline", lambda seconds: self.now + seconds)
        monkeypatch.setattr(ranking, "Sensors", SimpleNamespace(of=lambda device: sensors))
        monkeypatch.setattr(ranking, "usable_cores", lambda: self.cores)

    def sleep(self, seconds):
        self.now += seconds
        if self.stop_at is not None and self.now >= self.stop_at:
            self.stop.request()

    def rank(self, *candidates, budget=17, metered=0):
        device = SimpleNamespace(id="card", limits=SimpleNamespace(memory=self.memory))
        try:
            self.ranking = ranking.rank(candidates, device, GB, ranking.TimingBudget(budget, 0.1, metered), self.stop)
        finally:
            assert not self.alive
        return "".join(candidate.name for candidate in self.ranking.seconds)


class Process:
    def __init__(self, machine, listener):
        self.machine, self.listener = machine, listener
        machine.alive.add(self)
        machine.most_alive = max(machine.most_alive, len(machine.alive))

    def submit(self, function, candidate, seconds=None):
        machine, self.error = self.machine, None
        if seconds is None:
            if candidate.suggests:
                self.listener(candidate.suggests)
            self.error = candidate.is_wrong and CheckFailed("it gave a wrong answer\nand more")
        else:
            assert all(other.done() for other in machine.alive), "it is timed beside other work"
            machine.turns.append(candidate.name)
            machine.power.append((machine.now, candidate.watts))
            self.error = machine.turns.count(candidate.name) == candidate.crashes_at_turn and DeviceError("it crashed")
        self.due = machine.now + (candidate.compiles_in if seconds is None else seconds + candidate.turn_seconds)
        self.value = candidate.step * (1 if seconds is None else machine.slowdown())

    def done(self, deadline=math.inf):
        if deadline <= self.machine.now < self.due:
            self.due, self.error = 0, Hung("it hung")
        return self.machine.now >= self.due

    def wait(self, stop, deadline):
        while not self.done(deadline):
            self.machine.sleep(0.002)
            stop.check()
        if self.error:
            raise self.error
        return self.value

    def kill(self):
        self.due = 0

    def close(self):
        self.machine.alive.remove(self)


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


@pytest.mark.parametrize("exclusive", [False, True])
def test_by_energy_the_fewest_joules_win_though_the_sensor_lags(machine, exclusive):
    machine.exclusive = exclusive
    fast, thrifty, slow = Candidate("a", 2, watts=700), Candidate("b", 3, watts=400), Candidate("c", 9, watts=200)
    crashing = Candidate("d", 1, crashes_at_turn=7)  # while its power is read
    assert machine.rank(fast, thrifty, slow, crashing, budget=100, metered=0.5) == "bac"
    assert machine.ranking.joules == {fast: 1400, thrifty: 1200, slow: 1800}
    assert machine.ranking.failures == {crashing: "it crashed"}


def test_the_fastest_wins_and_a_wrong_answer_is_never_timed(machine):
    wrong = Candidate("b", 1, is_wrong=True)
    assert machine.rank(Candidate("a", 3), wrong, Candidate("c", 2)) == "ca"
    assert (machine.ranking.failures, machine.ranking.doubt) == ({wrong: "it gave a wrong answer"}, None)
    assert machine.ranking.wrong == {wrong}
    assert "b" not in machine.turns


def test_a_card_that_slows_as_it_warms_does_not_favour_the_first(machine):
    machine.slowdown = lambda: (0.8 if machine.now < 4.5 else 1) + 0.02 * (machine.now - 4)
    assert machine.rank(Candidate("a", 1.01), Candidate("b", 1)) == "ba"


@pytest.mark.parametrize("turn", [1, 4, 8])
def test_a_candidate_that_crashes_while_it_is_timed_is_out_even_if_it_led_an_earlier_group(machine, turn):
    machine.memory = 5 * GB
    assert machine.rank(Candidate("a", 1, crashes_at_turn=turn), Candidate("b", 3), Candidate("c", 2)) == "cb"
    assert list(machine.ranking.failures.values()) == ["it crashed"]


@pytest.mark.parametrize("hang", [{"compiles_in": math.inf}, {"turn_seconds": math.inf}], ids=["compiling", "timed"])
def test_a_best_guess_that_hangs_is_out(machine, hang):
    assert machine.rank(Candidate("a", 1, **hang), Candidate("b", 2)) == "b"
    assert list(machine.ranking.failures.values()) == ["it hung"]


def test_what_has_not_compiled_within_the_budget_is_dropped_and_is_no_failure(machine):
    assert machine.rank(Candidate("a", 2), Candidate("b", 3), Candidate("c", 1, compiles_in=100)) == "ab"
    assert (machine.now < 20, machine.ranking.failures) == (True, {})


def test_few_cores_compile_few_at_once_and_start_none_that_would_be_late(machine):
    machine.cores = 2
    assert machine.rank(*(Candidate(name, 1, compiles_in=12) for name in "abcdef")) == "ab"
    assert (machine.most_alive, machine.now < 15) == (2, True)


def test_the_best_guess_that_works_is_awaited_beyond_the_budget(machine):
    assert machine.rank(Candidate("a", 1, compiles_in=40), Candidate("b", 2)) == "ab"
    machine.cores = 2
    slow_and_wrong = [Candidate(name, 1, compiles_in=40, is_wrong=True) for name in "abc"]
    assert machine.rank(*slow_and_wrong, Candidate("d", 1, compiles_in=40), Candidate("e", 2)) == "de"


@pytest.mark.parametrize("first_compiles_in", [1, 44])
@pytest.mark.parametrize("memory", [2, 80])
def test_a_slow_host_still_compares_two_plans_rather_than_one_through_two_apis(machine, first_compiles_in, memory):
    machine.cores, machine.memory = 2, memory * GB
    slow = [Candidate(name, step, compiles_in=44) for name, step in zip("AbBc", [2, 1, 1, 1], strict=True)]
    assert machine.rank(Candidate("a", 2, compiles_in=first_compiles_in), *slow) == "ba"


def test_a_second_plan_that_compiles_for_minutes_is_dropped_and_is_no_failure(machine):
    assert machine.rank(Candidate("a", 2), Candidate("b", 1, compiles_in=600)) == "a"
    assert (machine.now < 130, machine.ranking.failures) == (True, {})


@pytest.mark.parametrize(("is_wrong", "ranked"), [(False, "sab"), (True, "sb")])
def test_a_plan_that_the_best_guess_suggests_is_timed_even_beyond_the_budget(machine, is_wrong, ranked):
    first = Candidate("a", 2, compiles_in=30, is_wrong=is_wrong, suggests="s")
    assert machine.rank(first, Candidate("b", 3)) == ranked


def test_nothing_wins_if_all_fail(machine):
    assert machine.rank(Candidate("a", 1, is_wrong=True), Candidate("b", 1, crashes_at_turn=2)) == ""
    assert len(machine.ranking.failures) == 2


@pytest.mark.parametrize(
    ("state", "group_size"),
    [({"memory": 3 * GB}, 1), ({"memory": 5 * GB}, 2), ({"used": 75 * GB}, 2), ({"exclusive": True}, 1)],
)
def test_no_more_candidates_hold_the_card_at_once_than_it_has_room_for(machine, state, group_size):
    vars(machine).update(state)
    assert machine.rank(*map(Candidate, "abcd", [3, 2, 4, 1]), budget=100) == "dbac"
    assert machine.most_alive == group_size


def test_groups_are_compared_through_their_fastest_so_that_drift_between_them_does_not_count(machine):
    machine.memory, machine.slowdown = 5 * GB, lambda: 1 if machine.now < 8 else 2
    assert machine.rank(*map(Candidate, "abc", [1.1, 1.2, 1.0])) == "cab"


@pytest.mark.parametrize(("busy_until", "doubt"), [(100, "another program is using the card"), (1, None)])
def test_a_busy_card_is_reported_but_not_one_whose_last_program_has_just_ended(machine, busy_until, doubt):
    machine.load = lambda: float(machine.now < busy_until or machine.now > 3.5)  # the candidates' checks come last
    assert machine.rank(Candidate("a", 1), Candidate("b", 2)) == "ab"
    assert machine.ranking.doubt == doubt


@pytest.mark.parametrize(("turns", "doubt"), [([1, 1.3, 1.6], "the timings were unsteady"), ([1, 1, 1, 3, 1, 1], None)])
def test_without_sensors_unsteady_timings_are_reported_but_one_hiccup_is_not(machine, turns, doubt):
    machine.load, machine.slowdown = lambda: None, itertools.cycle(turns).__next__
    machine.rank(Candidate("a", 1))
    assert machine.ranking.doubt == doubt


@pytest.mark.parametrize("moment", [1, 4.8])
def test_a_stop_waits_for_neither_a_compiler_nor_the_rounds(machine, moment):
    machine.stop_at = moment
    with pytest.raises(Stopped):
        machine.rank(Candidate("a", 1), Candidate("b", 2))
    assert machine.now < moment + 0.1
