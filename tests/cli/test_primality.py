"""`scops prp` and `scops ll` as a user sees them, within this process."""

import json
import re
from dataclasses import replace

import pytest

from known_answers import FINAL, res64
from scops.base.progress import Progress
from scops.cli import main, progress
from scops.mersenne.engine import select as choice
from scops.runtime import discovery
from scops.runtime.cards import inventory

both_tests = pytest.mark.parametrize("test", ["prp", "ll"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCOPS_TRACEBACK", raising=False)


@pytest.fixture
def assert_refused(capsys, tmp_path):
    def check(arguments, message):
        assert main.run(arguments) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        assert re.match(f"scops: .*{message}", err)
        assert main.run([*arguments, "--json"]) == 2
        out, err_with_json = capsys.readouterr()
        assert err_with_json == err == f"scops: {json.loads(out)['error']}\n"
        assert not list(tmp_path.glob("M*"))

    return check


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ("prp 1279", "M1279 is a probable prime: res64 0000000000000001"),
        ("ll M1279", "M1279 is prime: res64 0000000000000000"),
        ("prp 1,277", f"M1277 is composite: res64 {FINAL['prp', 1277]}"),
        ("ll 1277 --iters 1000", f"M1277 after iteration 1,000: res64 {res64('ll', 1277, 1000)}"),
    ],
)
def test_standard_output_is_one_line_with_the_verdict(arguments, line, capsys):
    assert main.run(arguments.split()) == 0
    assert re.fullmatch(rf"{line} \([\d,.]+ µs/iteration, 0 errors\)\n", capsys.readouterr().out)


@both_tests
def test_json_is_one_object_with_the_documented_keys(test, cpu, capsys, request):
    assert main.run([test, "9941", "--iters", "100", "--device", "cpu", "--json"]) == 0
    out, err = capsys.readouterr()
    result = json.loads(out)
    expected = {"exponent": 9941, "iterations": 100, "res64": res64(test, 9941, 100), "is_prime": None, "api": cpu.api}
    assert expected.items() <= result.items()
    assert result["us_per_iteration"] > 0
    assert err.startswith(f"M9941: {test.upper()} on {cpu.name} ({cpu.api}), {result['plan']}\n")
    manual = (request.config.rootpath / "docs/reference/mersenne.md").read_text("utf-8")
    assert [key for key in result if f"`{key}`" not in manual] == []


def test_the_start_line_of_a_small_exponent_names_gmp_once(capsys):
    assert main.run(["prp", "127"]) == 0
    assert capsys.readouterr().err.splitlines()[0].lower().count("gmp") == 1


@both_tests
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("77936867", "composite.*--iters"),
        ("100 --iters 5", r"composite \(2 divides it\)"),
        ("-7", "2 or more, not -7"),
        ("1", "2 or more, not 1"),
        ("2147483647", "too large"),
        (f"{10**40 + 121} --iters 5", "too large"),
        ("12.5", "whole number"),
        ("seven", "whole number"),
        ("", "Missing argument"),
        ("127 --iters 0", "1 or more"),
        ("127 --iters many", "--iters"),
        ("127 --save-every 2d", "0 to 86400"),
        ("127 --save-every nan", "takes a time"),
        ("9941 --device 99", "no device '99'"),
        ("127 --device 99", "no device '99'"),
        ("9941 --api vulkan", "no API 'vulkan'"),
    ],
)
def test_bad_input_is_one_line_and_status_2(test, arguments, message, assert_refused):
    assert_refused([test, *arguments.split()], message)


@both_tests
@pytest.mark.parametrize(
    ("limits", "plan", "message"),
    [
        ({"fp64_rate": 0}, ["--plan", "fp64"], "no double precision"),
        ({"memory": 64 << 20}, [], "has 64 MB.* needs [0-9]+ MB"),
    ],
)
def test_a_device_that_lacks_what_the_test_needs_is_one_line_and_status_2(
    test, limits, plan, message, set_limits, assert_refused
):
    set_limits(**limits)
    assert_refused([test, "136279841", "--device", "cpu", *plan], message)


def test_a_folder_that_cannot_be_made_is_one_line_and_status_2(tmp_path, assert_refused):
    (tmp_path / "file").touch()
    assert_refused(["prp", "127", "--dir", "file"], "cannot write in the folder file")


@both_tests
def test_an_odd_composite_exponent_runs_under_iters_with_a_notice(test, capsys):
    assert main.run([test, "1001", "--iters", "100", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["res64"] == res64(test, 1001, 100)
    assert "1001 is composite" in err


def test_checkpoints_go_to_the_current_folder_or_to_a_new_one(tmp_path):
    assert main.run(["prp", "127", "--iters", "5"]) == main.run(["prp", "127", "--iters", "6", "--dir", "a/b"]) == 0
    found = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("M*")}
    assert found == {"M127-prp-0000000005.ckpt", "a/b/M127-prp-0000000006.ckpt"}


@pytest.mark.parametrize(
    ("is_long", "flags", "warns"), [(True, [], True), (True, ["--device", "cpu"], False), (False, [], False)]
)
def test_only_a_long_test_that_falls_back_to_the_cpu_warns_and_shows_the_time(
    is_long, flags, warns, capsys, monkeypatch
):
    only_the_cpu = replace(inventory(), cards=[card for card in inventory().cards if card.kind == "cpu"])
    monkeypatch.setattr(discovery, "inventory", lambda: only_the_cpu)
    monkeypatch.setattr(choice, "_LONG_TEST_SECONDS", 0 if is_long else 1e9)
    assert main.run(["prp", "9941", "--iters", "10", *flags]) == 0
    assert bool(re.search(r"warning: .*CPU.* takes about \d", capsys.readouterr().err)) == warns


def test_progress_shows_percent_speed_time_left_and_errors_and_never_rounds_up_to_done():
    line = progress.describe(Progress(done=36_000_000, total=144_000_000, seconds_each=125e-6, errors=1))
    assert line == " 25.00%  36,000,000/144,000,000  125.0 µs/iteration  3 h 45 min left  1 error"
    assert progress.describe(Progress(999_999, 1_000_000, 1e-6, 0)).startswith(" 99.99%")


def test_a_log_gets_plain_lines_soon_at_first_and_then_one_a_minute(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with progress.reporter() as reporter, monkeypatch.context() as patch:
        for second in range(1, 301):
            patch.setattr("time.monotonic", lambda now=second: now)
            reporter.progress(Progress(second, 300, 1.0, 0))
    lines = capsys.readouterr().err.splitlines()
    logged = [re.fullmatch(r"[\d-]+ [\d:]+ +[\d.]+%  (\d+)/300 .* 0 errors", line)[1] for line in lines]
    assert logged == ["3", "7", "15", "31", "63", "123", "183", "243", "300"]
