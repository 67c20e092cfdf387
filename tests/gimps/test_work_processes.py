"""`scops work` with real worker processes."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gimps_files import put, results
from known_answers import FINAL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds and signals processes as Linux does")


@contextlib.contextmanager
def in_mid_test(folder):
    put(folder, "worktodo.txt", ["PRP=9941"])
    command = [sys.executable, "-m", "scops", "work", folder, "--device", "cpu", "--save-every", "0", "--polite"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while not list(folder.glob("*.ckpt")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.001)
            yield process
        finally:
            process.kill()


def test_a_service_manager_that_signals_every_process_gets_a_save(tmp_path, cpu):
    with in_mid_test(tmp_path) as process:
        os.killpg(process.pid, signal.SIGTERM)
        err = process.communicate(timeout=120)[1]
    assert process.returncode == 143
    assert "M9941: stopped at iteration" in err


def test_a_worker_that_is_killed_is_replaced(tmp_path, cpu):
    with in_mid_test(tmp_path) as process:
        parents = {}
        for status in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
        (worker,) = (pid for pid, parent in parents.items() if parent == process.pid)
        os.kill(worker, signal.SIGKILL)
        err = process.communicate(timeout=120)[1]
    assert process.returncode == 0
    assert "restart 1 of 3" in err
    assert "resuming from iteration" in err
    assert [result["res64"] for result in results(tmp_path)] == [FINAL["prp", 9941]]
