import os
import sys
from types import SimpleNamespace

import pytest

from scops.bench.watch import feeder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture
def process(tmp_path, monkeypatch):
    """Writes a process into a stand-in for /proc. Without `files` it is another user's."""
    monkeypatch.setattr(feeder, "PROCESSES", tmp_path)

    def write(pid, ticks, files=None, name="task"):
        for thread, count in ticks.items():
            (folder := tmp_path / str(pid) / "task" / str(thread)).mkdir(parents=True, exist_ok=True)
            (folder / "stat").write_text(f"{thread} (a) b (c) R {'0 ' * 10}{count - count // 4} {count // 4} 0 0")
        (tmp_path / str(pid) / "comm").write_text(f"{name}\n")
        for number, target in enumerate(files or ()):
            (tmp_path / str(pid) / "fd").mkdir(exist_ok=True)
            (tmp_path / str(pid) / "fd" / str(number)).symlink_to(target)

    return write


def found(named):
    return {(meter._pid, meter._is_guess) for meter in feeder.suspects(named)}


def test_the_busiest_thread_is_told_apart_from_the_whole_process(process, monkeypatch):
    monkeypatch.setattr(feeder, "time", SimpleNamespace(monotonic=iter([0, 10]).__next__))
    ticks = os.sysconf("SC_CLK_TCK")
    process(7, {7: 500, 8: 100}, name="evil\x1b[2J")
    meter = feeder.ThreadMeter(7)
    process(7, {7: 500 + 2 * ticks, 8: 100 + 9 * ticks, 9: 3 * ticks})
    meter.read()
    assert meter.result() == feeder.Feeder(7, r"evil\x1b[2J", pytest.approx(0.9), pytest.approx(1.4), False)


def test_the_drivers_numbers_are_trusted_unless_they_belong_to_other_processes(process):
    process(10, {10: 0}, ["/dev/null"])
    process(11, {11: 0}, ["/dev/nvidia-uvm"])
    process(12, {12: 0})
    process(13, {13: 0}, ["/dev/dri/renderD128"])  # a desktop's
    assert found([11, 12]) == {(11, False), (12, False)}
    assert found([10, 99999]) == found([]) == {(11, True)}


def test_a_real_thread_that_computes_is_seen_to():
    meter, start = feeder.ThreadMeter(os.getpid()), os.times().user
    while os.times().user < start + 0.05:
        sum(range(10000))
    meter.read()
    assert meter.result().busiest_thread > 0
