"""`scops prp` and `scops ll` as processes: killed, signalled, and on terminals."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from faulty_card import METHODS, Log
from known_answers import FINAL, res64
from scops.base.job import JobContext
from scops.base.locks import exclusive
from scops.mersenne.primality.run import run_test

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@contextlib.contextmanager
def start(*arguments, stderr=subprocess.PIPE, **variables):
    command = [sys.executable, "-m", "scops", *map(str, arguments)]
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8", env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def newest_iteration(folder):
    return max((int(path.stem.split("-")[2]) for path in folder.glob("*.ckpt")), default=0)


def resume(test, exponent, device, iters, folder):
    """Asserts that the run goes on from the newest checkpoint."""
    saved, log = newest_iteration(folder), Log()
    result = run_test(METHODS[test], exponent, device, None, iters, folder, JobContext(log))
    assert min(report.done for report in log.reports) >= saved > 0
    assert f"resuming from iteration {saved:,}" in log
    assert result.errors == {}
    return result


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_the_residue_is_right_after_kills_at_random_moments(test, device, tmp_path):
    exponent, moments = 9941 if device.kind == "cpu" else 44497, random.Random(test)
    flags = ["--dir", tmp_path, "--save-every", 0, "--device", device.index, "--api", device.api]
    for _ in range(3 if test == "prp" else 2):
        saved = newest_iteration(tmp_path)
        with start(test, exponent, *flags) as process:
            while newest_iteration(tmp_path) <= saved and process.poll() is None:
                time.sleep(0.001)
            time.sleep(moments.uniform(0, 0.02))
            assert process.poll() is None, process.stderr.read()
    assert resume(test, exponent, device, None, tmp_path).res64 == FINAL[test, exponent]
    assert [path.name for path in tmp_path.iterdir()] == [f"M{exponent}-{test}.result"]


@posix_only
@pytest.mark.parametrize(("test", "name", "status"), [("prp", "SIGINT", 130), ("ll", "SIGTERM", 143)])
def test_a_signal_saves_and_exits_and_the_next_run_continues(test, name, status, cpu, tmp_path):
    with start(test, 9941, "--dir", tmp_path, "--device", "cpu", "--json") as process:
        assert process.stderr.readline().startswith("M9941: ")
        process.send_signal(getattr(signal, name))
        out, _ = process.communicate(timeout=120)
    saved = newest_iteration(tmp_path)
    assert process.returncode == status
    assert json.loads(out)["error"].startswith(f"stopped at iteration {saved:,}, saved in {tmp_path}")
    assert resume(test, 9941, cpu, saved + 10, tmp_path).res64 == res64(test, 9941, saved + 10)


def test_a_second_process_in_the_same_folder_is_refused(tmp_path):
    with exclusive(tmp_path / "M127-prp.lock", ""), start("prp", 127, "--dir", tmp_path) as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, out, err.count("\n")) == (2, "", 1)
    assert "another scops is running this test" in err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_log_on_a_full_disk_does_not_end_the_run(tmp_path):
    with Path("/dev/full").open("w") as full, start("prp", 127, "--dir", tmp_path, stderr=full) as process:
        out, _ = process.communicate(timeout=120)
    assert (process.returncode, out[:24]) == (0, "M127 is a probable prime")


@posix_only
def test_a_terminal_gets_one_live_line_that_is_erased_at_the_end(tmp_path):
    controller, terminal = os.openpty()
    settings = {"TERM": "xterm", "COLUMNS": "100", "TTY_COMPATIBLE": "", "TTY_INTERACTIVE": ""}
    with start("prp", 4423, "--dir", tmp_path, stderr=terminal, **settings) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the other end is closed
            while chunk := os.read(controller, 4096):
                shown += chunk
        os.close(controller)
        assert process.communicate(timeout=120)[0].startswith("M4423 is a probable prime")
    text, erase, hide_cursor, show_cursor = shown.decode(), "\x1b[2K", "\x1b[?25l", "\x1b[?25h"
    assert re.search(r"\d\.\d\d%  [\d,]+/4,423  [\d,.]+ µs/iteration  \d+ s left  0 errors", text)
    assert not re.search(r"\d\d:\d\d:\d\d", text)
    assert text.rindex(erase) > text.rindex("µs/iteration")
    assert text.index("µs/iteration") > text.index(show_cursor) > text.rindex(hide_cursor)
