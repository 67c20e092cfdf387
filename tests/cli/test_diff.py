import json
import os
from pathlib import Path

import pytest

from made_up_results import FFT, JULIA, PEAK, READBACK, composite, full_run, row, run_of
from scops.bench import references
from scops.bench.results import file as result_files
from scops.cli.main import run


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("slow.xml").write_text(composite(["theirs"], (FFT, 400), (PEAK, 4300), (READBACK, 13), (JULIA, 1e8)))
    Path("fast.xml").write_text(composite(["mine"], (JULIA, 1.38e8), (FFT, 416), (PEAK, 4472), (READBACK, 11.57)))

    def command(*words):
        status, printed = run(["diff", *words]), capsys.readouterr()
        return status, json.loads(printed.out) if "--json" in words else printed.out + printed.err

    return command


@pytest.mark.parametrize("words", [("slow.xml", "fast.xml", "1266,1303"), ("fast.xml", "slow.xml", "1303 MHz, 1266")])
def test_fft_and_peak_are_put_down_to_the_clock_and_readback_and_julia_to_the_host(diff, words):
    status, answer = diff(*words[:2], "--clock", words[2], "--json")
    assert (status, answer["not_compared"]) == (0, [])
    assert {each["test"]: (each["bound"], each["cause"]) for each in answer["compared"]} == {
        "SHOC: OpenCL, FFT SP": ("card", "clock"),
        "SHOC: OpenCL, Max SP Flops": ("card", "clock"),
        "SHOC: OpenCL, Bus Speed Readback": ("host", "host"),
        "JuliaGPU: OpenCL Device: GPU": ("host", "host"),
    }


def test_only_card_bound_tests_are_scaled_by_the_clock(diff):
    rows = diff("slow.xml", "fast.xml", "--clock", "1266,1303", "--json")[1]["compared"]
    assert [each["ratio"] for each in rows] == pytest.approx([1.04, 1.04, 0.89, 1.38])
    assert [each["per_clock"] for each in rows] == pytest.approx([1.01047, 1.01047, None, None], abs=1e-5)


def test_the_text_gives_the_causes_first_and_the_two_kinds_apart(diff):
    _, verdict, card, host, *_ = diff("slow.xml", "fast.xml", "--clock", "1266,1303")[1].split("\n\n")
    by_clock, by_host, of_scatter = verdict.splitlines()
    assert of_scatter.startswith("The scatter of 4 figures is not known")
    assert by_clock.startswith("Down to the clock: SHOC")
    assert "GPU (+38%) and SHOC: OpenCL, Bus Speed Readback (-11%)" in by_host
    assert (card.split()[0], card.count("core +2.9%"), card.count("+1.0%")) == ("Card-bound", 2, 2)
    assert (host.split()[0], "core" in host) == ("Host-bound", False)


def test_without_clocks_nothing_is_put_down_to_them_and_the_option_is_named(diff):
    status, text = diff("slow.xml", "fast.xml")
    assert (status, "Down to the clock" in text, "--clock A,B" in text) == (0, False, True)
    assert "Down to the card, its clocks or its driver" in text


def test_a_memory_clock_gives_a_sensitivity_if_the_scatter_of_the_runs_is_known(diff):
    Path("both.xml").write_text(composite(["stock", "lower"], (FFT, "100.9:101.1", "99.9:100.1"), (PEAK, 104, 100)))
    text = diff("both.xml", "--memory-clock", "1GHz,930")[1]
    assert "memory clock -7.0%, time +1.0%: sensitivity 0.13 (95%: 0.11 to 0.15); the task hardly" in text
    assert "memory clock -7.0%, time +4.0%: no sensitivity" in text


def qualified(name, speed, api="cuda", failed=None, **changes):
    content = json.loads((Path(__file__).parents[1] / "vectors" / "qualify-1.json").read_text())
    content["results"][0] |= {"ns_per_day": speed, "api": api, "precision": "mixed"}
    for check in content["checks"]:
        check["passed"] = check["name"] != failed
    Path(name).write_text(json.dumps(content | {"system": "large", "kind": "gpu", "passed": not failed} | changes))
    return name


def test_two_qualifications_are_compared_whatever_api_was_best_on_each_card(diff):
    (found,) = diff(qualified("a.json", 200), qualified("b.json", 150, "hip", "speed"), "--json")[1]["compared"]
    assert (found["ratio"], found["api"], found["unit"]) == (0.75, "cuda / hip", "ns/day")
    assert "The device FAILED scops qualify" in diff("a.json", "b.json")[1]


def test_a_qualification_is_compared_with_the_same_system_in_a_bench_file(diff):
    rows = [row("fold", api, 100, unit="ns/day", arguments="large, mixed precision") for api in ("opencl", "cuda")]
    result_files.save(run_of(*rows), Path("bench.json"))
    (found,) = diff("bench.json", qualified("a.json", 200), "--json")[1]["compared"]
    assert (found["ratio"], found["api"]) == (2, "cuda")


@pytest.mark.parametrize(
    ("changes", "reason"), [({"failed": "selftest"}, "B is invalid"), ({"system": "dhfr"}, "arguments differ")]
)
def test_a_card_with_wrong_answers_or_another_system_gives_no_ratio(diff, changes, reason):
    answer = diff(qualified("a.json", 200), qualified("b.json", 300, **changes), "--json")[1]
    assert (answer["compared"], reason in answer["not_compared"][0]["reason"]) == ([], True)


def test_a_page_of_qualifications_has_their_speeds_and_verdicts(diff):
    assert run(["report", qualified("a.json", 217), qualified("b.json", 1, failed="fold"), "--out", "a.html"]) == 0
    page = Path("a.html").read_text("utf-8")
    assert [words in page for words in ("<b>217</b> ns/day", "device passed", "device FAILED")] == [True] * 3


@pytest.mark.parametrize("clock", ["1303", "1,2,3", "0,1266", "-5,1266", "nan,inf", "1e999,1", "1.3,1.2", "a,b", ""])
def test_clocks_that_are_not_two_numbers_of_megahertz_are_refused(diff, clock):
    status, answer = diff("slow.xml", "fast.xml", "--clock", clock, "--json")
    assert (status, "1303,1266" in answer["error"]) == (2, True)


@pytest.mark.parametrize(
    ("words", "ratio"),
    [
        (["three.xml:1", "three.xml:3"], 4),
        (["three.xml:B: x, y", "three.xml:a"], 0.5),
        (["slow.xml", "three.xml:2"], 0.5),
        (["saved"], 3),
        (["saved/composite.xml", "saved/composite.xml"], 3),
    ],
)
def test_a_system_is_chosen_by_name_or_number_and_a_file_of_two_needs_no_choice(diff, words, ratio):
    Path("three.xml").write_text(composite(["A", "B: x, y", "C"], (FFT, 100, 200, 400)))
    Path("saved").mkdir()
    Path("saved/composite.xml").write_text(composite(["A", "B"], (FFT, 100, 300)))
    assert [each["ratio"] for each in diff(*words, "--json")[1]["compared"]] == [ratio]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["three.xml", "slow.xml"], "has 3 systems: 1 'A', 2 'B' and 3 'C'. Choose one"),
        (["three.xml:D", "slow.xml"], "has no system 'D'"),
        (["slow.xml"], "give a second file"),
        (["slow.xml", "absent.json"], "there is no file absent.json"),
        (["slow.xml", "x" * 5000], "there is no file xxx"),
        (["slow.xml", "."], "cannot read composite.xml"),
        (["slow.xml", "notes.txt"], "not a scops result file"),
    ],
)
def test_a_side_that_is_missing_or_unclear_is_bad_input(diff, words, message):
    Path("three.xml").write_text(composite("ABC", (FFT, 1, 2, 3)))
    Path("notes.txt").write_text("hello")
    status, text = diff(*words)
    assert (status, message in text) == (2, True)


def test_a_reference_is_found_by_name_unless_the_user_has_a_file_of_that_name(diff, tmp_path, monkeypatch):
    monkeypatch.setattr(references, "FOLDER", tmp_path / "shipped")
    for name, value in (("shipped/h100.json", 200), ("mine.json", 100)):
        result_files.save(run_of(row("triad", value=value)), Path(name))
    assert diff("mine.json", "H100", "--json")[1]["compared"][0]["ratio"] == 2
    assert "references (h100)" in diff("mine.json", "h200")[1]
    result_files.save(run_of(row("triad", value=50)), Path("h100"))
    assert diff("mine.json", "h100", "--json")[1]["compared"][0]["ratio"] == 0.5


def test_names_cannot_send_commands_to_the_terminal(diff):
    result_files.save(full_run("\x1b[2J\n[bold]"), Path("a.json"))
    status, text = diff("a.json", "a.json")
    assert (status, "\x1b" in text, r"stock\x1b[2J [bold]" in text) == (0, False, True)


def test_the_files_of_two_programs_have_nothing_in_common(diff):
    result_files.save(run_of(row("fft")), Path("a.json"))
    assert "Nothing can be compared" in diff("a.json", "slow.xml")[1]


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs pipes with names")
def test_a_result_may_come_through_a_pipe(diff):
    result_files.save(run_of(row("triad")), Path("mine.json"))
    reading, writing = os.pipe()
    os.write(writing, Path("mine.json").read_bytes())
    os.close(writing)
    status, found = diff(f"/dev/fd/{reading}", "mine.json", "--json")
    os.close(reading)
    assert (status, len(found["compared"])) == (0, 1)
