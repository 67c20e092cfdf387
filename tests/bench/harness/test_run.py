"""Whole runs on the CPU's two drivers. Threads stand in for processes, which tests/cli/test_bench.py has."""

import base64
import json
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from scops.base.errors import DeviceError, Error, OutOfMemory
from scops.base.stop import Stop
from scops.base.worker import Worker
from scops.bench.harness import measurer, pace, pool, run
from scops.bench.harness.pool import WorkerSlot
from scops.bench.harness.runner import CaseRunner
from scops.bench.loading import choose
from scops.bench.results import file as result_files
from scops.bench.results import text as summary
from scops.bench.suite import catalogue
from scops.bench.suite.builtin import Builtin, Unavailable
from scops.runtime.discovery import devices_of_card
from scops.runtime.sensors import Reading

ROOT = Path(__file__).parents[3]
BRIEF = replace(pace.QUICK, rounds=6, turn=0.002, warm_up=0, split=0, metering=0.6, processes=1)
SOURCE = """
kernel void scale(global float *out, float factor, int turns) {
    float x = 1;
    for (int i = 0; i < turns; i++) x = x * out[1] + 0.5f;
    out[0] = x * factor;
}
"""


class Job(Builtin):
    """`planted` is true through the second API."""

    group, factor, turns = "card", 3.0, 1

    def setup(self, device):
        self.device, self.planted = device, device.api != device.apis[0]
        self.kernel, self.out = device.compile(SOURCE)["scale"], device.array(np.float32([0, 0.5]))

    def step(self):
        self.kernel(self.out, self.factor, self.turns, global_size=1)

    def check(self):
        return self.out.get()[0] == 3


@pytest.fixture
def devices(cpu):
    if len(found := devices_of_card("cpu", None, print)[:2]) < 2:
        pytest.skip("needs two OpenCL drivers for the CPU")
    return found


@pytest.fixture
def bench(monkeypatch, devices):
    def submit(worker, function, *arguments):
        def answer():
            try:
                worker._answers.put((function(*arguments), None))
            except Error as error:
                worker._answers.put((None, error))

        threading.Thread(target=answer).start()

    def measure(*kinds, **options):
        monkeypatch.setattr(catalogue, "SUITE", {kind.__name__: kind for kind in kinds if isinstance(kind, type)})
        handles = choose([kind for kind in kinds if isinstance(kind, str)])
        found = run.BenchSession(handles, devices, run.BenchOptions(quick=True, timeout=200, **options), Stop()).run()
        json.dumps(result_files.as_json(found), allow_nan=False)
        return found

    monkeypatch.setattr(Worker, "submit", submit)
    monkeypatch.setattr(pace, "choose", lambda *_: BRIEF)
    monkeypatch.setattr(measurer, "_WAKING_SECONDS", 0)
    return measure


def test_the_example_is_valid_through_each_api_and_the_docs_show_it_as_it_is(bench, tmp_path):
    example = ROOT / "examples" / "saxpy_workload.py"
    found = bench(str(example))
    assert [(each.workload, each.valid, each.joules) for each in found.results] == [("saxpy", True, None)] * 2
    for each in found.results:
        assert each.value == pytest.approx(12 * 2**20 / 1e9 / each.seconds)
        assert each.ci95[0] <= each.value <= each.ci95[1]
        assert [facts.name for facts in each.kernels] == ["saxpy"]
    assert "Watts and joules: not available." in summary.reasons(found)
    result_files.save(found, tmp_path / "run.json")
    assert result_files.load(tmp_path / "run.json") == found
    assert example.read_text("utf-8") in (ROOT / "docs/reference/bench.md").read_text("utf-8")


@pytest.mark.parametrize("factor", [3.03, 0.0, np.nan])
def test_a_fast_but_wrong_api_is_invalid_has_no_figures_and_never_wins(bench, factor):
    class Wrong(Job):
        def step(self):
            self.factor, self.turns = (factor, 1) if self.planted else (3.0, 100_000)
            super().step()

    found = bench(Wrong)
    right, wrong = found.results
    assert (right.valid, wrong.valid) == (True, False)
    assert (wrong.value, wrong.ci95, wrong.seconds, wrong.joules) == (None,) * 4
    assert (found.verdicts[0].outcome, found.verdicts[0].winner) == ("only_api", None)
    assert summary.table(found)[1][-1] == "INVALID"


def spoiled(name, **members):
    return type(name, (Job,), members)


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"check": lambda self: None}, "True or False, not NoneType"),
        ({"check": lambda self: np.ones(1, bool)}, "True or False, not ndarray"),
        ({"check": lambda self: 1 / 0}, "ZeroDivisionError"),
        ({"step": lambda self: fail(SystemExit(0))}, "SystemExit"),
        ({"work": float("inf")}, "work must be"),
        ({"work": 0}, "work must be"),
        ({"flops": float("nan")}, "flops must be"),
        ({"times_itself": True}, "the result of step() must be"),
        ({"most_plausible": 1e-3}, "removed some of the work"),
        ({"most_plausible": 1e3, "is_time": True}, "removed some of the work"),
    ],
)
def test_a_check_that_does_not_say_true_or_a_figure_that_cannot_be_makes_a_row_invalid(bench, members, words):
    found = bench(spoiled("Spoiled", **members))
    assert [(each.valid, each.value, words in each.error) for each in found.results] == [(False, None, True)] * 2
    assert found.verdicts[0].outcome == "undecided"


def test_an_answer_that_goes_wrong_only_after_the_first_check_is_caught(bench):
    class Decays(Job):
        def step(self):
            super().step()
            self.factor = 4.0

    assert {each.error for each in bench(Decays).results} == {"it gave a wrong answer after its last step"}


def test_turns_alternate_in_the_order_abba_and_a_workload_may_time_itself(bench):
    order = []

    class Clocked(Job):
        times_itself, is_time, work, unit = True, True, 1e-6, "µs"

        def step(self):
            super().step()
            time.sleep(2.5 * BRIEF.turn)  # so that a turn is one step
            order.append("AB"[self.planted])
            return 5e-6 if self.planted else 4e-6

    found = bench(Clocked)
    assert "".join(order[-12:]) == "ABBA" * 3
    assert [each.value for each in found.results] == pytest.approx([4, 5])
    assert (found.verdicts[0].winner, found.verdicts[0].time_ratio) == ("opencl", pytest.approx(1.25))


class SlowKernel(Job):
    def step(self):
        self.turns = 15_000_000 if self.planted else 1
        super().step()


class SlowLaunch(Job):
    def step(self):
        time.sleep(0.05 * self.planted)
        super().step()


class SlowTransfer(Job):
    def setup(self, device):
        super().setup(device)
        self.host = np.ones(1 << 25 if self.planted else 1, np.uint8)
        self.far = device.array(self.host)

    def step(self):
        for _ in range(8 if self.planted else 0):
            self.far.set(self.host)
        super().step()


@pytest.mark.parametrize(
    ("kind", "words"),
    [(SlowKernel, "kernels run longer"), (SlowLaunch, "idles longer"), (SlowTransfer, "transfers take")],
)
def test_a_planted_delay_is_put_down_to_its_cause(bench, kind, words):
    (verdict,) = bench(kind).verdicts
    assert verdict.winner == "opencl"
    assert words in verdict.why


@pytest.mark.parametrize(
    ("later", "is_right", "outcome", "processes"),
    [(6e-6, True, "winner", 3), (4e-6, True, "undecided", 3), (6e-6, False, "only_api", 1)],
)
def test_a_win_is_timed_again_in_new_processes_and_stands_only_if_it_holds_there(
    bench, monkeypatch, later, is_right, outcome, processes
):
    workers, renew = [None], pool.WorkerPool.renew
    monkeypatch.setattr(pace, "choose", lambda *_: replace(BRIEF, processes=3))
    monkeypatch.setattr(pool.WorkerPool, "renew", lambda self: (renew(self), workers.append(self._slots[0].worker)))

    class Favoured(Job):
        times_itself = True

        def step(self):
            time.sleep(2.5 * BRIEF.turn)
            return (later if workers[-1] else 6e-6) if self.planted else 4e-6

        def check(self):
            return is_right or not (workers[-1] and self.planted)

    found = bench(Favoured)
    assert (found.verdicts[0].outcome, found.results[1].processes) == (outcome, processes)
    assert len(set(workers)) == found.results[0].processes == (3 if is_right else 2)


def test_a_fault_or_a_lack_of_room_beside_others_costs_no_other_row(bench, devices, monkeypatch):
    monkeypatch.setattr(run, "slots_and_wave", lambda *_: ([WorkerSlot([device.api]) for device in devices], 9))
    setups = []

    class Crowded(Job):
        def setup(self, device):
            setups.append(device.api)
            super().setup(device) if len(setups) > 2 else fail(OutOfMemory("full"))

    class Faults(Job):
        def check(self):
            self.checks = getattr(self, "checks", 0) + 1
            return fail(DeviceError("illegal address")) if self.planted and self.checks > 1 else True

    absent = spoiled("Absent", setup=lambda self, device: fail(Unavailable("it has no FP64")))
    found = bench(Crowded, Faults, Job, absent)
    assert [each.error for each in found.results] == [None, None, None, "illegal address", None, None]
    assert found.skipped == {"Absent": "it has no FP64"}


def test_where_one_process_must_hold_every_api_a_fault_still_costs_one_row(bench, devices, monkeypatch):
    monkeypatch.setattr(run, "slots_and_wave", lambda *_: ([WorkerSlot([device.api for device in devices])], 1))
    faults = spoiled("Faults", check=lambda self: fail(DeviceError("lost")) if self.planted else True)
    assert [each.error for each in bench(faults).results] == [None, "lost"]


def test_each_api_gets_its_own_watts_and_clocks(bench, monkeypatch):
    card = SimpleNamespace(watts=50.0, joules=lambda: None, is_exclusive=lambda: False, used_bytes=lambda: 0)
    card.read = lambda: Reading(watts=card.watts, core_mhz=card.watts * 10, throttling=("power limit",))
    monkeypatch.setattr(run.Sensors, "of", lambda device: card)
    monkeypatch.setattr(measurer, "AVERAGING_SECONDS", 0.1)
    monkeypatch.setattr("scops.bench.harness.meter._BUSY_SAMPLE_SECONDS", 0.01)
    monkeypatch.setattr("scops.bench.harness.samples._SAME_PACE", 1000)  # the machine may be loaded

    class Draws(Job):
        def step(self):
            card.watts = 150.0 if self.planted else 200.0
            time.sleep(0.001)
            super().step()

    found = bench(Draws)
    assert [(each.watts, each.core_mhz) for each in found.results] == [(200, 2000), (150, 1500)]
    assert all(each.joules == each.watts * each.seconds for each in found.results)
    assert (found.device.idle_watts, found.results[0].throttling) == (50, ["power limit"])
    assert {sample.api for sample in found.power} == {None, *found.device.software}


def test_a_hurried_run_says_why_a_card_with_sensors_has_no_watts(bench, monkeypatch):
    card = SimpleNamespace(read=lambda: Reading(watts=50), joules=lambda: None, is_exclusive=lambda: True)
    monkeypatch.setattr(run.Sensors, "of", lambda device: card)
    monkeypatch.setattr(pace, "choose", lambda *_: replace(BRIEF, meters_all=False))
    found = bench(Job)
    assert [each.watts for each in found.results] == [None, None]
    assert "measures watts only for applications" in found.notes[0]


def test_metering_queues_a_slow_step_once_so_that_it_keeps_within_the_timeout(cpu):
    steps = []
    runner = CaseRunner(
        SimpleNamespace(make=lambda quick: spoiled("Slow", step=lambda self: steps.append(1))()), cpu.api
    )
    runner.set_up(cpu.id, quick=True)
    runner.keep_busy(0.2, step_seconds=15)
    assert len(steps) == 1


def test_a_users_bad_picture_does_not_cost_the_split(bench, tmp_path):
    example = (ROOT / "examples" / "saxpy_workload.py").read_text("utf-8")
    (file := tmp_path / "mine.py").write_text(f"{example}\n    def picture(self):\n        return 'no'\n", "utf-8")
    found = bench(str(file))
    assert "has no picture" in found.notes[0]
    assert all(each.split for each in found.results)


def test_pictures_are_saved_under_safe_names_and_a_bad_one_costs_no_row(bench, tmp_path):
    draws = spoiled("../a:b", picture=lambda self: "no" if self.planted else np.zeros((4, 6, 3), np.uint8))
    found = bench(draws, pictures=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["-a-b-opencl.png"]
    assert base64.b64decode(found.pictures["../a:b"]).startswith(b"\x89PNG")
    assert all(each.valid for each in found.results)
    assert "has no picture through opencl:" in found.notes[0]


@pytest.mark.parametrize(
    ("memory", "cores", "slots", "wave"), [(80, 16, 12, 31), (8, 16, 4, 3), (2, 16, 2, 1), (80, 2, 2, 1)]
)
def test_no_more_is_prepared_at_once_than_the_card_and_the_cores_allow(monkeypatch, memory, cores, slots, wave):
    monkeypatch.setattr(pool, "usable_cores", lambda: cores)
    monkeypatch.setattr(pool, "_host_memory", lambda: 64 << 30)
    card = [SimpleNamespace(api=api, kind="gpu", limits=SimpleNamespace(memory=memory << 30)) for api in "ab"]
    found = pool.slots_and_wave(card, SimpleNamespace(is_exclusive=lambda: False, used_bytes=lambda: 0), quick=True)
    assert (len(found[0]), found[1]) == (slots, wave)


def test_a_container_that_is_allowed_little_memory_gets_one_process_for_each_api(monkeypatch, tmp_path):
    (limit := tmp_path / "memory.max").write_text(f"{3 << 30}\n")
    monkeypatch.setattr(pool, "_CONTAINER_MEMORY", limit)
    monkeypatch.setattr(pool, "usable_cores", lambda: 16)
    card = [SimpleNamespace(api=api, kind="gpu", limits=SimpleNamespace(memory=80 << 30)) for api in "ab"]
    slots, wave = pool.slots_and_wave(card, SimpleNamespace(is_exclusive=lambda: False, used_bytes=lambda: 0), True)
    assert (len(slots), wave) == (2, 1)
