import json
import os
import re
import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import scops
from scops.base.errors import DeviceError, InputError, StorageError
from scops.base.progress import Reporter
from scops.base.stop import Stopped
from scops.cli import cw as command
from scops.cli import main, progress
from scops.science import pieces, search_files
from scops.science.cw import resampling, scan, sft
from scops.science.cw.injection import Injection
from scops.science.cw.search import gather
from scops.science.cw.setting import CwQuery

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


def test_the_trials_and_their_time_come_first_and_progress_counts_no_iterations_or_errors(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr(pieces, "_TIMED_SECONDS", 0)
    monkeypatch.setattr(scan.CwStage, "grain", 1)
    assert main.run(["cw", *SKY, *SMALL, "--f1", "-4e-8:0", "--method", "resampling"]) == 0
    said = r"Trying 4 templates .*the trials take about \d+ s.*searching  25.00%  1/4 rows  \d+ s left\n"
    assert re.search(said, capsys.readouterr().err, re.DOTALL)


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
    monkeypatch.setattr(scan.CwStage, "grain", 3)
    width = 0.3 if method == "resampling" else 0.02
    search = "--f0", f"100:{100 + width}", "--f1", "-4e-8:0", "--inject", "hours=2", "--method", method, "--top", 99
    whole, started, run = cw(*search), [], scan.Scan.run

    def end_in_the_second_piece(self, piece, *rest):
        started.append(piece)
        if len(started) == 2:
            if ending == "crash":
                raise DeviceError("the card fell off the bus")
            signal.raise_signal(signal.SIGINT)
            raise Stopped("stopped", 143)
        return run(self, piece, *rest)

    monkeypatch.setattr(scan.Scan, "run", end_in_the_second_piece)
    cw(*search, status=1 if ending == "crash" else 130)
    assert cw(*search)["candidates"] == whole["candidates"]
    assert started == [range(3), range(3, 4), range(3, 4)]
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
        ([*SMALL, "--inject", "h=1"], "any of f0, f1, f2"),
        ([*SMALL, "--inject", "cosi=x"], "cosi takes a number"),
        ([*SMALL, "--inject", "cosi=2"], "cosi must be from -1 to 1, not '2'"),
        ([*SMALL, "--f1", "-1:0"], "--f1 takes 51,840,001 steps"),
        ([*SMALL, "--noise", "H1=1e-23"], "the data are from H1, L1"),
        ([*SMALL, "--noise", "H1=1e-23,h1=2e-23"], "names a detector twice"),
        ([*SMALL, "--radius", "181"], "--radius must be from 0 to 180"),
        ([*SMALL, "--radius", "1", "--mismatch", "0.05"], "--mismatch must be 0.1 or more"),
        ([*SMALL, "--gps", "58574:58600"], "the data run from GPS 1238166018"),
        ([*SMALL, "--out", "a.csv"], "ends in .ecsv or .fits"),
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


def test_a_search_of_the_whole_sky_ends_on_the_wave_and_python_returns_the_table_that_it_writes(cw):
    from astropy.table import Table

    wave = "hours=12,h0=2e-23,ra=200,dec=50,f0=60.001"
    (best,) = cw("--f0", "60:60.002", "--radius", 180, "--inject", wave, "--top", 1, "--out", "a.ecsv")["candidates"]
    assert (best["ra"], best["dec"], 1e4 * best["f0"]) == pytest.approx((200, 50, 600010), abs=1.5)
    written = Table.read("a.ecsv")
    returned = scops.cw_search(ra=68.75, dec=-22.92, f0=(60, 60.002), radius=180, inject=wave, top=1, device="cpu")
    assert (written.pformat(max_width=-1), written["two_f_L1"][0]) == (
        returned.pformat(max_width=-1),
        best["two_f_by_detector"]["L1"],
    )
    assert written.meta | {"seconds": 0} == returned.meta | {"seconds": 0}


def test_python_takes_astropys_times_and_units_and_names_an_argument_of_another_kind():
    from astropy import time, units

    search = partial(scops.cw_search, ra=68.75, dec=-22.92, f0=100, inject="hours=4", device="cpu")
    midnight, noon = (time.Time(f"2019-04-01 {hour}:00:00", scale="tai") for hour in ("00", "18"))
    given = search(epoch=midnight, gps=(midnight, noon), noise={"h1": 1e-23 / units.Hz**0.5, "L1": 1e-23}).meta[
        "inputs"
    ]
    start = 14330 * 86400 - 19  # days from 1980-01-06, when TAI was 19 s ahead
    assert [given["epoch"], *given["gps"]] == pytest.approx([start, start, start + 18 * 3600], abs=1e-3)
    assert given["noise"] == {"H1": 1e-23, "L1": 1e-23}
    for name, value in {"inject": {"h0": 1e-24}, "segment_list": [(0, 1)], "noise": "H1=1e-23", "f0": noon}.items():
        with pytest.raises(InputError, match=f"^{name} takes"):
            search(**{name: value})


@pytest.mark.parametrize("method", ["demodulation", "resampling"])
@pytest.mark.parametrize(
    ("noise", "lals"), [("1e-23", [1263.2, 635.035, 629.78]), ("l1=2e-23, H1=1e-23", [791.707, 635.035, 157.445])]
)
def test_a_second_spin_down_and_each_detectors_noise_give_lals_2f(cw, method, noise, lals):
    """lalpulsar_ComputeFstatistic_v2 gave these for the same data, from --save-sfts. This f2 adds two turns."""
    template = "--ra", "68.7549354", "--dec", "-22.9183118", "--f0", "100.1", "--f1", "-1e-10", "--f2", "2e-14"
    (found,) = cw(*template, "--inject", "h0=3e-24,hours=24", "--method", method, "--noise", noise)["candidates"]
    assert list(found["two_f_by_detector"].values()) == pytest.approx(lals[1:], rel=1e-3)
    assert found["two_f"] == pytest.approx(lals[0], rel=1e-3 if method == "demodulation" else 1e-2)


@pytest.mark.parametrize("top", [1, 4])
def test_a_line_in_one_detector_is_marked_and_does_not_outrank_a_fainter_wave(cw, tmp_path, top):
    wave = Injection(100.03, 0, 3e-24, hours=12)
    _, sfts = gather(CwQuery(68.75, -22.92, (100, 100.04), (-2e-9, 0)), [], wave, Reporter())
    sfts.values[sfts.times.detectors == "H1", round(100.01 * 1800) - sfts.first_bin] += 1e-20
    sft.write(sfts, tmp_path, "")
    found = cw(tmp_path, "--f0", "100:100.04", "--f1", "-2e-9:0", "--top", top)["candidates"]
    assert (found[0]["f0"], found[0]["is_line"], len(found)) == (pytest.approx(100.03, abs=2e-5), False, top)
    if top > 1:
        line = found[-1]
        assert [each["is_line"] for each in found] == [False, False, False, True]
        assert line["two_f_by_detector"]["H1"] > line["two_f"] > 3 * found[0]["two_f"]


def save_with_lines(folder, h0, **amplitudes):
    """Two days, with steady tones at the frequency at which the detectors see the wave."""
    wave = Injection(100.01, -1e-9, h0, seed=1)
    _, sfts = gather(CwQuery(68.75, -22.92, (99.99, 100.03), (-2e-9, 0)), [], wave, Reporter())
    tone, bins = 100.00445, sfts.first_bin + np.arange(sfts.values.shape[1])
    for name, amplitude in amplitudes.items():
        phases = tone * (sfts.times.middles[own := sfts.times.detectors == name] - sfts.times.starts[0])
        shape = (-1.0) ** bins * np.sinc(1800 * tone - bins)
        sfts.values[own] += 900 * amplitude * np.outer(np.exp(2j * np.pi * phases), shape)
    sft.write(sfts, folder, "")
    return folder, "--f0", "100:100.02", "--f1", "-1.2e-9:-0.8e-9", "--top", 4


def test_a_wave_right_beneath_a_line_is_found_in_the_other_detector(cw, tmp_path, results):
    search = save_with_lines(tmp_path, 1e-24, H1=1e-23)
    wave, *_, line = cw(*search)["candidates"]
    (alone,) = cw(*tmp_path.glob("L*"), "--f0", wave["f0"], "--f1", wave["f1"])["candidates"]
    assert (wave["f0"], wave["is_line"], line["is_line"]) == (pytest.approx(100.01, abs=3e-6), False, True)
    assert wave["two_f_by_detector"] == {"H1": None, "L1": pytest.approx(alone["two_f"], rel=0.02)}
    assert line["two_f"] > 100 * wave["two_f"] > 9000
    assert [path.suffix for path in results.iterdir()] == [".json"] * 2


@pytest.mark.parametrize("amplitudes", [{"H1": 1e-23, "L1": 2e-24}, {"H1": 1e-22}])
def test_neither_a_line_beneath_another_nor_what_leaks_from_a_loud_one_is_a_detection(cw, tmp_path, amplitudes):
    *others, line = cw(*save_with_lines(tmp_path, 0, **amplitudes))["candidates"]
    assert (line["is_line"], min(each["false_alarm"] for each in others) > 0.01) == (True, True)


def test_time_limits_and_a_segment_list_choose_the_sfts_and_the_segments(cw, tmp_path):
    start, data = 1238166018, [tmp_path, "--f0", "100.1", "--noise", "1e-23"]
    cw("--f0", "100.1", "--inject", "hours=6,h0=1e-23", "--save-sfts", tmp_path)
    ends = (start, start + 7200), (start + 9000, start + 20000)
    parts = [cw(*data, "--epoch", start, "--gps", f"{low}:{high}") for low, high in ends]
    assert [part["sfts"] for part in parts] == [8, 12]
    assert cw(*data, "--gps", f"{start}:{start + 1800}")["detectors"] == {"H1": 1, "L1": 1}
    for text in (
        "start;end\n{0};{1}\n{2};{3}",
        "{2} {3} 6\r\n\r\n{0} {1} 4 # start, end, SFTs\r\n",
        "\ufeff# seg start stop duration\n0 {0} {1} 7200\n1 {2} {3} 11000",
    ):
        (tmp_path / "list.txt").write_text(text.format(*ends[0], *ends[1]), "utf-8")
        found = cw(*data, "--segment-list", tmp_path / "list.txt")
        assert (found["sfts"], found["segments"]) == (20, 2)
        assert found["candidates"][0]["two_f"] == pytest.approx(
            sum(part["candidates"][0]["two_f"] for part in parts), 1e-4
        )
    for text, cause in (("1 5\n4 9", "overlap from GPS 4"), ("7", "line 1 of"), ("1 5", "no SFT lies wholly within")):
        (tmp_path / "list.txt").write_text(text)
        assert cause in cw(*data, "--segment-list", tmp_path / "list.txt", status=2)["error"]
