"""The stored files of `scops profile`, its page and its bad input. tests/bench/profile runs real programs."""

import json
import shutil
from pathlib import Path

import pytest

from scops.bench.profile import analysis, library
from scops.cli.main import run

VECTORS = Path(__file__).parents[1] / "vectors"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(analysis, "_heaviest", lambda kernels: [])  # which would need the device
    shutil.copytree(VECTORS / "profile-record-1", "records/1")
    shutil.copy(VECTORS / "profile-1.json", "profile.json")


def test_a_stored_record_is_read(capsys):
    """It is of `everything` in tests/support/opencl_program.py, with the timeline cut short."""
    Path("records/2").mkdir()  # a process that has only begun
    assert run(["profile", "--read", "records", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert {kernel["name"]: kernel["calls"] for kernel in found["kernels"]} == {"count": 300, "spin": 3}
    assert (found["limit"], found["transfers"]["bytes"], found["status"]) == ("host", 4 * 16384 + 80, None)


def test_a_stored_profile_is_drawn_and_its_names_stay_text():
    Path("odd.json").write_text(Path("profile.json").read_text().replace('"add"', '"<script>add"'))
    assert run(["report", "profile.json", "odd.json", "--out", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("Limited by memory") == page.count('class="timeline"') == 2
    assert ("<script" in page, page.count("&lt;script&gt;add")) == (False, 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "upgrade scops"),
        ('"limit": "memory"', '"limit": "luck"', "is damaged"),
        ('"idle_seconds": ', '"idle_seconds": -', "is damaged"),
        ("]\n}", "", "breaks off"),
    ],
)
def test_a_bad_profile_is_not_drawn(old, new, message, capsys):
    Path("profile.json").write_text(Path("profile.json").read_text().replace(old, new))
    assert run(["report", "profile.json", "--out", "page.html"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:-1], "is damaged"),
        (lambda content: b"junk" * 9999, "is damaged"),
        (lambda content: content[:144] + b"\2" + content[145:], "upgrade scops"),
    ],
)
def test_a_bad_record_gets_one_line(change, message, capsys):
    totals = Path("records/1/totals")
    totals.write_bytes(change(totals.read_bytes()))
    assert run(["profile", "--read", "records"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name the program after two hyphens"),
        (["clpeak"], "put two hyphens before the program"),
        (["--", "no-such-program"], "cannot start no-such-program: there is no such program"),
        (["--", "records"], "cannot start records: it is not a program"),
        (["--boinc", "--", "x"], "only one of"),
        (["--boinc", "--replay", "--sleep-wait"], "either --replay or --sleep-wait"),
        (["--read", "absent"], "absent has no record"),
        (["--capture-limit", "0", "--", "x"], "--capture-limit"),
        (["--trace", "records", "--", "x"], "--trace needs a file"),
        (["--trace", "a.json", "--out", "./a.json", "--", "x"], "the same file"),
        (["--out", "in.raw", "--", "x", "in.raw"], "one of the program's own files"),
    ],
)
def test_bad_input_gets_one_line(words, message, capsys):
    assert run(["profile", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_without_a_compiler_the_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(library, "compilers", list)
    assert run(["profile", "--boinc"]) == 2
    assert "needs the 'profile' extra" in capsys.readouterr().err
