import csv
import math
from pathlib import Path
from types import SimpleNamespace

import pytest

from scops.base.errors import InputError
from scops.base.stop import Stop
from scops.bench.watch import power_log
from scops.runtime.sensors import Reading


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Logs a card of 150 W on a clock that only sleeping moves. `meanwhile` gets the seconds that have passed."""
    clock = SimpleNamespace(passed=0.0)
    clock.time, clock.monotonic = lambda: 1.8e9 + clock.passed, lambda: clock.passed
    clock.sleep = lambda seconds: setattr(clock, "passed", clock.passed + seconds)
    monkeypatch.setattr(power_log, "time", clock)

    def log(seconds, name="A card", meanwhile=lambda clock, stop: None):
        stop = Stop()
        sensors = SimpleNamespace(read=lambda: meanwhile(clock, stop) or Reading(watts=150, load=1, core_mhz=1800))
        return power_log.record(tmp_path / "log.csv", name, sensors, seconds, stop, print)

    return log


def test_a_log_goes_on_after_a_crash_and_a_stop_keeps_its_last_seconds(record, tmp_path):
    path = tmp_path / "log.csv"
    assert record(30) == 3
    path.write_bytes(path.read_bytes()[:-18])
    assert record(math.inf, meanwhile=lambda clock, stop: stop.request() if clock.passed >= 45 else None) == 2
    log = power_log.read(path)
    assert ((log.start - 1.8e9).tolist(), (log.end - 1.8e9).tolist()) == ([0, 10, 30, 40], [10, 20, 40, 45])
    assert (set(log.watts), set(log.core_mhz), log.device) == ({150}, {1800}, "A card")


def test_the_time_that_a_computer_sleeps_is_in_no_row(record, tmp_path):
    record(3700, meanwhile=lambda clock, stop: clock.sleep(3600 * (clock.passed == 15)))
    log = power_log.read(tmp_path / "log.csv")
    assert (log.end - log.start).sum() == 95


def test_rows_wait_while_another_program_locks_the_file(record, tmp_path, monkeypatch):
    opening = Path.open

    def locked(*_):
        raise PermissionError(13, "in use")

    def meanwhile(clock, stop):
        monkeypatch.setattr(Path, "open", locked if 5 < clock.passed < 35 else opening)

    assert record(50, meanwhile=meanwhile) == len(power_log.read(tmp_path / "log.csv").end) == 5


def test_a_name_stays_text_and_other_files_are_left_alone(record, tmp_path):
    path = tmp_path / "log.csv"
    record(10, '=SUM(1,"2")\n')
    record(10, '=SUM(1,"2")\n')
    assert [row["device"] for row in csv.DictReader(path.read_text().splitlines())] == ['\'=SUM(1,"2")'] * 2
    for content, cause in (path.read_bytes(), "is the log of"), (b"my,own\n1,2", "left alone"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            record(10)
        assert path.read_bytes() == content
