import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from scops.base.errors import DeviceError, InputError, StorageError
from scops.base.job import SavePolicy
from scops.cli import cw as command
from scops.cli import main, progress
from scops.science import search_files
from scops.science.cw import demodulation, resampling, scan

SKY = ["--ra", "68.75", "--dec", "-22.92", "--device", "cpu"]
SMALL = ["--f0", "100.1", "--inject", "hours=2"]


@pytest.fixture(autouse=True)
def results(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("results"))
    return folder


@pytest.fixture
def cw(capsys):
    def run(*arguments, status=0):
        assert main.run(["cw", *SKY, *map(str, arguments), "--json"]) == status
        out, err = capsys.readouterr()
        assert not status or err.splitlines()[-1] == f"scops: {json.loads(out)['error']}"
        return json.loads(out)

    return run


def test_a_made_up_wave_is_found_and_found_again_in_the_files_that_were_saved(cw, tmp_path):
    search = "--f0", "100.05:100.15", "--f1", "0:-2e-10"
    found = cw(*search, "--inject", " H0 = 1e-24; f0=100.08,", "--save-sfts", tmp_path, "--plot", tmp_path / "a.png")
    first, second = found["candidates"][:2]
    assert (first["f0"], first["f1"], first["epoch_gps"]) == pytest.approx((100.08, -1e-10, 1238166018), 1e-9, 0)
    assert first["two_f"] > 170 > 70 > second["two_f"]
    assert (found["method"], found["sfts"], found["templates"], len(found["candidates"])) == (
        "resampling",
        192,
        34561 * 7,
        10,
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert cw(*search, *tmp_path.glob("*.sft"))["candidates"] == found["candidates"]


def test_a_wave_is_added_to_files_and_a_band_beyond_them_or_a_bad_crc_is_refused(cw, tmp_path):
    (quiet,) = cw("--f0", "100.1", "--inject", "h0=0,hours=4", "--save-sfts", tmp_path)["candidates"]
    loud = cw(tmp_path, "--f0", "100.1", "--inject", "h0=1e-23")
    assert (loud["method"], quiet["two_f"] < 25, loud["candidates"][0]["two_f"] > 400) == ("demodulation", True, True)
    error = cw(tmp_path, "--f0", "100:101", status=2)["error"]
    assert "outside the data" in error
    assert "share 100.0" in error
    path = next(tmp_path.iterdir())
    path.write_bytes(path.read_bytes()[:-2] + b"ab")
    assert cw(tmp_path, "--f0", "100.1", status=2)["error"] == f"SFT 8 of {path} has a bad CRC: the file is damaged"


def test_progress_counts_batches_and_no_iterations_or_errors(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr(resampling, "_POINTS_FOR_A_UNIT", 1)
    assert main.run(["cw", *SKY, *SMALL, "--f1", "-4e-8:0", "--method", "resampling"]) == 0
    assert re.search(r"searching  25.00%  1/4 batches  \d+ s left\n", capsys.readouterr().err)


def test_the_table_has_the_candidate_and_what_noise_would_give(capsys):
    assert main.run(["cw", *SKY, *SMALL, "--segments", "2"]) == 0
    _, row, note = capsys.readouterr().out.splitlines()
    assert row.split()[:3] == ["1", "100.100000000", "0.000000e+00"]
    assert "with 8 degrees of freedom" in note
    assert "From 8 SFTs (H1: 4, L1: 4)" in note


@pytest.mark.parametrize("epoch", [938166018, 1438166018])
@pytest.mark.parametrize("method", ["demodulation", "resampling"])
def test_a_wave_is_found_in_a_box_whose_epoch_is_years_from_the_data(cw, epoch, method):
    """LAL predicts 2F = 2,425 at the wave itself, and the grid may lose a fifth of that."""
    box = "--f0", "100.12999:100.13001", "--f1", "-1.003e-10:-0.997e-10", "--epoch", epoch, "--method", method
    found = cw(*box, "--inject", "h0=3e-24,f1=-1.0011e-10")["candidates"][0]
    assert (found["two_f"] > 1750, found["epoch_gps"]) == (True, epoch)
    assert found["f0"] == pytest.approx(100.13, abs=1.2e-5)
    assert found["f0"] - 100.13 + (found["f1"] + 1.0011e-10) * (1238252418 - epoch) == pytest.approx(0, abs=1.5e-6)


def test_a_search_whose_reader_has_left_keeps_its_result_and_another_search_does_not_replace_it(cw, results):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main.run(["cw", *SKY, *SMALL, "--json"]) == 0
    (path,) = results.iterdir()
    kept = json.loads(path.read_text())
    assert (kept["format"], kept["inputs"]["ra"], kept["result_file"]) == ("scops cw", 68.75, path.name)
    other = cw(*SMALL, "--inject", "hours=2,seed=1")
    assert json.loads(path.read_text())["candidates"] == cw(*SMALL)["candidates"] != other["candidates"]
    assert {each.name for each in results.iterdir()} == {path.name, other["result_file"]}


def test_a_result_that_cannot_be_kept_is_still_shown(capsys, monkeypatch):
    def fail(*_):
        raise StorageError("the disk is full")

    monkeypatch.setattr(search_files, "write_result", fail)
    assert main.run(["cw", *SKY, *SMALL, "--json"]) == 1
    out, err = capsys.readouterr()
    assert (len(json.loads(out)["candidates"]), json.loads(out)["result_file"], "is full" in err) == (1, None, True)


def test_in_a_folder_that_is_only_for_reading_the_result_goes_to_the_users_own(cw, monkeypatch, tmp_path):
    def check(_, folder):
        if folder != tmp_path:
            raise InputError("cannot write there")

    monkeypatch.setattr(command, "check_places", check)
    monkeypatch.setattr(command.platformdirs, "user_data_path", lambda *_, **__: tmp_path)
    assert [Path(cw(*SMALL)["result_file"])] == list(tmp_path.iterdir())
    assert cw(*SMALL, "--dir", "elsewhere", status=2)["error"] == "cannot write there"


@pytest.mark.parametrize("method", ["demodulation", "resampling"])
@pytest.mark.parametrize("ending", ["Ctrl-C", "crash"])
def test_a_search_that_ends_early_resumes_and_gives_the_same_candidates(cw, monkeypatch, results, method, ending):
    monkeypatch.setattr(resampling, "_LONGEST", 1 << 11)
    monkeypatch.setattr(resampling, "_POINTS_FOR_A_UNIT", 1)
    monkeypatch.setattr(demodulation, "_WORK_FOR_A_CORE", 1)
    monkeypatch.setattr(SavePolicy, "is_due", lambda self: ending == "crash")
    width = 0.3 if method == "resampling" else 0.02
    search = "--f0", f"100:{100 + width}", "--f1", "-4e-8:0", "--inject", "hours=2", "--method", method, "--top", 999
    offers, offer, last = [], scan.TopList.offer, None

    def count_offers(self, *batch):
        offer(self, *batch)
        offers.append(batch)
        if len(offers) == last:
            if ending == "crash":
                raise DeviceError("the card fell off the bus")
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(scan.TopList, "offer", count_offers)
    whole, every = cw(*search), list(offers)
    assert len(every) == 12
    last = len(every) + 6
    cw(*search, status=1 if ending == "crash" else 130)
    assert cw(*search)["candidates"] == whole["candidates"]
    assert offers[last:] == every[5 if ending == "crash" else 6 :]
    assert [path.suffix for path in results.iterdir()] == [".json"]


def test_values_as_papers_print_them_give_the_search_of_plain_numbers(cw):
    plain = cw("--f0", "100.1", "--f1", "-1e-10", "--inject", "hours=2,psi=30")
    sky = "--ra", "4h35m00s", "--dec", "\N{MINUS SIGN}22:55:12"
    typed = cw(*sky, "--f0", "0.1001kHz", "--f1", "\N{MINUS SIGN}1D-10 Hz/s", "--inject", "hours=120min,psi=30deg")
    assert (typed["candidates"], typed["detectors"]) == (plain["candidates"], {"H1": 4, "L1": 4})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--f0", "100"], "give SFT files, or --inject"),
        (["--f0", "100", "absent.sft"], "there is no file absent.sft"),
        (["--f0", "100", "a.sft", "--inject", "seed=1"], "seed is for made-up data"),
        (["--f0", "100", "a.sft", "--save-sfts", "x"], "--save-sfts is for made-up data"),
        ([*SMALL, "--f0", "100:101:102"], "--f0 takes a number or LO:HI, not '100:101:102'"),
        ([*SMALL, "--epoch", "58574"], "looks like an MJD, but it takes GPS seconds: that date in TT is 1238111948.8"),
        ([*SMALL, "--f0", "0:1"], "--f0 must be from"),
        ([*SMALL, "--ra", "-1"], "--ra takes 0 to 360"),
        ([*SMALL, "--dec", "91"], "--dec takes -90 to 90"),
        ([*SMALL, "--noise", "0"], "--noise must be from"),
        ([*SMALL, "--method", "fft"], "demodulation or resampling"),
        ([*SMALL, "--plot", "a.doc"], "must end in .png"),
        ([*SMALL, "--inject", "noise=0"], "give --noise"),
        ([*SMALL, "--inject", "h=1"], "any of f0, f1, h0"),
        ([*SMALL, "--inject", "cosi=x"], "cosi takes a number"),
        ([*SMALL, "--inject", "cosi=2"], "cosi must be from -1 to 1, not '2'"),
        ([*SMALL, "--f1", "-1:0"], "--f1 takes 51,840,001 steps"),
        ([*SMALL, "--f0", "10:20000"], "search it in parts"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(cw, arguments, words):
    assert words in cw(*arguments, status=2)["error"]


def test_where_no_fft_is_long_enough_resampling_is_refused_if_named_and_else_passed_over(cw, monkeypatch):
    monkeypatch.setattr(resampling, "_LONGEST", 256)
    assert "longer FFTs" in cw(*SMALL, "--method", "resampling", status=2)["error"]
    assert cw(*SMALL, "--f0", "100:101")["method"] == "demodulation"


def test_without_the_extra_the_error_has_the_command(cw, monkeypatch):
    monkeypatch.setitem(sys.modules, "erfa", None)
    assert 'pip install ".[science]"' in cw(*SMALL, status=2)["error"]
