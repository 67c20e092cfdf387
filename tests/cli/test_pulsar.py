import json
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import scops
from fermi_files import (
    WEIGHTS,
    real_columns,
    real_files,
    write_braking_pulsar,
    write_pulsar,
    write_table,
    write_two_peaks,
)
from scops.base.errors import DeviceError, StorageError
from scops.base.stop import Stopped
from scops.cli import main
from scops.science import pieces, search_files
from scops.science.pulsar import choice
from scops.science.pulsar.first_stage import FORMAT
from scops.science.pulsar.inputs.par import read_par
from scops.science.pulsar.sweep import Sweep
from scops.science.pulsar.trials import Trials

YOUNG = "--ra 83.6 --dec 22 --f0 29.9:29.97 --f1 -3.5e-10:-4.5D-10 --window 1e5 --top 2"
SAMPLE = Path(__file__).parents[1] / "vectors" / "pulsar.ckpt"


@pytest.fixture
def pulsar(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(file, options, *more, status=0):
        assert main.run(["pulsar", str(file), *options.split(), *map(str, more)]) == status, capsys.readouterr().err
        out, command.messages = capsys.readouterr()
        return json.loads(out) if "--json" in options else out

    return command


@pytest.fixture(scope="module")
def young(tmp_path_factory):
    return write_pulsar(tmp_path_factory.mktemp("photons") / "young.fits", 29.9461, -3.77e-10, 500, 101)


def on(device):
    return f"--device {device.index} --api {device.api} --json --weights {WEIGHTS}"


def test_a_known_pulsar_has_pints_h_and_a_profile(pulsar, device, tmp_path):
    events, par = real_files()
    (found,) = pulsar(events, f"{on(device)} --plot profile.svg --par", par)["candidates"]
    assert found["h"] == pytest.approx(3084.6, abs=0.5)
    assert (found["f0"], found["f1"], found["epoch_mjd"]) == (205.530699274922, -4.2976e-16, 50984.4)
    assert "J0030+0451: H = 3084.6" in (tmp_path / "profile.svg").read_text("utf-8")


def test_a_blind_search_finds_the_real_pulsar_and_its_motion_from_a_position_an_arcsecond_off(pulsar, device, tmp_path):
    search = "--ra 7.614 --dec 4.861 --f0 200:210 --f1 -1e-15:0 --top 3"
    best, *others = pulsar(real_files()[0], f"{on(device)} {search}")["candidates"]
    assert (best["f0"], best["epoch_mjd"]) == (pytest.approx(205.5306991, abs=2e-8), 55950)
    assert 8000 < best["h"] < 8300  # the phases that come with the photons give 8188
    assert best["h"] > 10 * others[0]["h"] >= 10 * others[1]["h"]
    # Along the ecliptic, which is all that this pulsar's arrivals tell well: the .par file's position and motion.
    assert 0.92 * (best["ra"] - 7.6142773) + 0.39 * (best["dec"] - 4.861033) == pytest.approx(0, abs=3e-6)
    assert 0.92 * best["pmra"] + 0.39 * best["pmdec"] == pytest.approx(0.92 * -5.3 + 0.39 * -2, abs=1)
    assert [path.suffix for path in tmp_path.iterdir()] == [".json"]


def test_a_fit_from_six_arcseconds_off_ends_on_the_source_and_gives_its_errors(pulsar):
    search = f"--weights {WEIGHTS} --ra 0h30m27.826s --dec +04:51:39.74 --f0 205.52:205.54Hz --f1 \u22121e-15:0 --top 2"
    text = pulsar(real_files()[0], search)
    assert re.search(r"RA 7.61427\d+ \+/- 0.00000\d+, Dec 4.8610\d+ \+/- ", text)
    best, second = json.loads(next(Path().glob("*.json")).read_text())["candidates"]
    assert best["h"] > 8000 > 60 > second["h"]  # and not a sideband of the orbit
    for key, published in (("ra", 7.6142773), ("dec", 4.861033), ("pmra", -5.3), ("pmdec", -2)):
        assert abs(best[key] - published) < 3 * best[f"{key}_error"]
    assert best["dec_error"] * 3600 < 0.1


def test_a_fit_that_does_not_reach_the_source_is_withheld(pulsar, tmp_path):
    """At 29.9 Hz, 150 arcseconds swing the phase by 11 turns."""
    events = write_two_peaks(tmp_path / "a.fits", 29.9461, 0, 0, 1100, (90, 53.4), 2000)
    text = pulsar(events, "--ra 90.07 --dec 53.4 --f0 29.94:29.95 --f1 0 --top 1")
    assert "does not keep phase" in text
    assert "+/-" not in text
    (best,) = json.loads(next(Path().glob("*.json")).read_text())["candidates"]
    assert [best[key] for key in ("ra", "dec", "pmra", "ra_error", "coherent")] == [90.07, 53.4, 0, None, False]


@pytest.mark.parametrize(("apart", "f0", "harmonic"), [(0.42, "14:31", 2), (0.31, "44.9:45", 3)])
def test_a_pulsar_with_two_like_peaks_is_listed_once_at_its_own_frequency(pulsar, tmp_path, apart, f0, harmonic):
    events = write_two_peaks(tmp_path / "a.fits", 14.973, -2e-13, apart)
    found = pulsar(events, f"--ra 1 --dec 2 --f0 {f0} --f1 -1e-12:0 --window 3e4 --top 3 --json")
    best, *others = found["candidates"]
    assert best["f0"] == pytest.approx(14.973, abs=4 * best["f0_error"])
    assert best["f0_error"] < 1e-9
    assert best["found_at_harmonic"] in (1, harmonic)
    assert [other["h"] < found["noise_h"] for other in others] == [True, True]


def test_the_position_is_fitted_for_a_pulsar_that_is_seen_at_twice_its_frequency(pulsar, tmp_path):
    events = write_two_peaks(tmp_path / "a.fits", 29.9461, 0, 0.46, 1100, (90, 53.4))
    (best,) = pulsar(events, "--ra 90.004 --dec 53.4 --f0 59.89:59.9 --f1 0 --top 1 --json")["candidates"]
    for key, true in (("f0", 29.9461), ("ra", 90), ("dec", 53.4)):
        assert best[key] == pytest.approx(true, abs=4 * best[f"{key}_error"], rel=0)
    assert best["ra_error"] < 1e-4


def test_photons_that_are_given_twice_make_no_discovery(pulsar, tmp_path):
    twice = {name: np.tile(values[::3], 2) for name, values in real_columns().items()}
    events = write_table(tmp_path / "twice.fits", twice)
    found = pulsar(events, f"{events} --weights {WEIGHTS} --ra 7.614 --dec 4.861 --f0 150:150.02 --top 1 --json")
    assert found["photons"] == 2325
    assert found["candidates"][0]["h"] < 55 < found["noise_h"]
    assert [box["f1"] for box in found["searched"]] == [[0, 0], [-2e-13, 0]]


@pytest.mark.parametrize(("f1", "boxes"), [(0, 1), (-3.77e-10, 2)])
def test_without_a_range_the_spin_downs_widen_until_a_pulsar_keeps_its_phase(pulsar, tmp_path, f1, boxes):
    events = write_pulsar(tmp_path / "a.fits", 29.9461, f1, 2000, 30)
    found = pulsar(events, "--ra 83.6 --dec 22 --f0 29.94:29.95 --window 8h --top 1 --json")
    assert (found["candidates"][0]["f1"], len(found["searched"])) == (pytest.approx(f1, abs=1e-13), boxes)
    assert not list(tmp_path.glob("*.ckpt"))


def test_the_result_is_kept_when_nobody_reads_the_output(pulsar, young, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        pulsar(young, f"{YOUNG} --f1 -3.77e-10")
    (path,) = tmp_path.iterdir()
    kept, sample = (json.loads(one.read_text()) for one in (path, SAMPLE.with_name("pulsar-result-1.json")))
    assert path.name in pulsar.messages
    assert (kept["format"], kept["version"], kept["inputs"]["files"]) == ("scops pulsar", 1, [str(young)])
    assert kept["candidates"][0]["f0"] == pytest.approx(29.9461, abs=1e-8)
    assert kept.keys() >= sample.keys()
    assert kept["candidates"][0].keys() >= sample["candidates"][0].keys()


def test_the_checkpoint_stays_if_the_result_cannot_be_written(pulsar, young, tmp_path, monkeypatch):
    def refuse(path, parts):
        raise StorageError("no room")

    monkeypatch.setattr(search_files, "write_atomically", refuse)
    assert "checkpoint is kept" in pulsar(young, f"{YOUNG} --f1 -3.77e-10 --json", status=1)["error"]
    assert "29.9461000" in pulsar.messages
    assert [path.suffix for path in tmp_path.iterdir()] == [".ckpt"]


@pytest.mark.parametrize(("f2", "dec"), [(0, 50), (6e-23, 50), (4e-22, 50), (6e-23, 50.001)])
def test_a_second_derivative_is_fitted_and_not_taken_for_a_change_of_position(pulsar, tmp_path, f2, dec):
    events = write_braking_pulsar(tmp_path / "braking.fits", f2)
    search = f"--ra 100 --dec {dec} --f0 11.199:11.201 --f1 -1.505e-11:-1.495e-11 --top 1 --json"
    (best,) = pulsar(events, search)["candidates"]
    assert best["f2"] == pytest.approx(f2, rel=0.02, abs=0)
    assert (best["ra"], best["dec"]) == pytest.approx((100, 50), abs=0 if dec == 50 else 2e-4)


def test_a_spin_whose_phases_would_lose_their_fraction_is_refused(pulsar, tmp_path):
    events, par = real_files()
    (tmp_path / "slip.par").write_text(re.sub(r"(?m)^F1.*", "F1 -4.2976 E-16", par.read_text()))
    assert "too many turns" in pulsar(events, "--json --par slip.par", status=2)["error"]


def interrupt():
    """Ctrl-C within a piece, which then ends as it does at its next look at the stop."""
    signal.raise_signal(signal.SIGINT)
    raise Stopped("stopped", 143)


def stop_at_visit(monkeypatch, number, action):
    def start(sweep, *arguments):
        visits.append(arguments)
        if len(visits) == number:
            action()
        return real(sweep, *arguments)

    real, visits = Sweep.start, []
    monkeypatch.setattr(pieces, "_TIMED_SECONDS", 1e9)  # so that no second piece waits
    monkeypatch.setattr(Sweep, "start", start)
    return visits


def test_a_young_pulsar_is_found_and_a_search_that_was_interrupted_ends_alike(pulsar, young, monkeypatch, tmp_path):
    whole = pulsar(young, f"{YOUNG} --json")
    best = whole["candidates"][0]
    assert (best["f0"], best["f1"]) == (pytest.approx(29.9461, abs=1e-8), pytest.approx(-3.77e-10, abs=1e-14))
    assert best["h"] > 500 > 50 > whole["candidates"][1]["h"]
    assert pulsar.messages.endswith("following up 100.00%  2/2 peaks  0 s left\n")
    assert "iteration" not in pulsar.messages
    visits = stop_at_visit(monkeypatch, 4, interrupt)
    pulsar(young, YOUNG, status=130)
    (saved,) = tmp_path.glob("*.ckpt")
    assert f"the same command resumes from {saved.name}" in pulsar.messages
    assert pulsar(young, f"{YOUNG} --json") == whole
    assert visits[5][0] == sum(visits[2]) > 0  # after the self-test, it goes on where it was
    assert not saved.exists()


def test_a_failing_device_and_a_damaged_checkpoint_lose_nothing_silently(pulsar, young, monkeypatch, tmp_path):
    def fail():
        raise DeviceError("the card fell off the bus")

    stop_at_visit(monkeypatch, 3, fail)
    pulsar(young, YOUNG, status=1)
    (saved,) = tmp_path.iterdir()
    assert FORMAT.read(saved).fields["done"][0][1] > 0
    saved.write_bytes(saved.read_bytes()[:-1])
    assert "29.9461000" in pulsar(young, YOUNG).splitlines()[1]
    assert f"kept as {saved.name}.bad" in pulsar.messages


def test_a_checkpoint_of_the_first_release_is_resumed(pulsar, young, tmp_path):
    """It has passed the pulsar, which the rest of the search would not find."""
    (tmp_path / f"pulsar-{FORMAT.read(SAMPLE).fields['search'][:16]}.ckpt").write_bytes(SAMPLE.read_bytes())
    assert pulsar(young, f"{YOUNG} --json")["candidates"][0]["h"] > 500
    assert "resuming after 144" in pulsar.messages


def test_a_plan_that_cannot_run_gives_place_to_the_next(pulsar, young, monkeypatch):
    def trials(device, plan, *arguments):
        tried.append(plan)
        if len(tried) == 1:
            raise DeviceError("out of resources")
        return Trials(device, plan, *arguments)

    tried = []
    monkeypatch.setattr(choice, "Trials", trials)
    assert pulsar(young, f"{YOUNG} --api opencl --f1 -3.77e-10 --json")["candidates"][0]["h"] > 500
    assert "failed on" in pulsar.messages


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--ra 1 --dec 2", "needs --ra, --dec and --f0"),
        (f"{YOUNG} --par a.par", "goes without"),
        ("--par absent.par", "cannot read absent.par"),
        (f"{YOUNG} --dec 91", "--dec takes -90 to 90"),
        (f"{YOUNG} --ra nan", "--ra takes"),
        (f"{YOUNG} --f0 0:10", "within 0.01 to 10000 Hz"),
        (f"{YOUNG} --f0 1:inf", "--f0 takes a frequency"),
        (f"{YOUNG} --f1 -1e-6:0 --window 1e7", "narrow the ranges"),
        (f"{YOUNG} --window 0", "--window must be"),
        (f"{YOUNG} --cone -1", "--cone must be"),
        (f"{YOUNG} --radius 60", "barycentred for one position"),
        (f"{YOUNG} --radius 1deg", "--radius must be"),
        (f"{YOUNG} --energy 1GeV", "--energy takes a range"),
        (f"{YOUNG} --mjd 2010:2012", "--mjd takes a range of MJDs"),
        (f"{YOUNG} --out a.fits --save-phases a.fits", "a name of its own"),
        (f"{YOUNG} --top 0", "--top must be"),
        (f"{YOUNG} --plot a.doc", "must end in"),
    ],
)
def test_bad_input_gets_one_line(pulsar, young, options, cause):
    assert cause in pulsar(young, f"{options} --json", status=2)["error"]


def test_a_sky_search_from_an_arcminute_off_ends_on_the_real_pulsar(pulsar, device, tmp_path):
    """benchmarks/pulsar_sky.py starts from other directions, with a wide range."""
    east, north = 0.8 / 60, -0.6 / 60
    start = f"--ra {7.6142773 + east / 0.9964} --dec {4.861033 + north} --radius 1.1arcmin --f0 205.52:205.54 --top 1"
    found = pulsar(real_files()[0], f"{on(device)} {start} --out a.fits --save-par a.par --save-phases b.fits")
    (best,) = found["candidates"]
    assert (best["f0"], best["ra"], best["dec"]) == pytest.approx((205.5306991, 7.6142773, 4.861033), abs=0.2 / 3600)
    assert (best["f0"], best["h"] > 8000, best["false_alarm"] < 1e-100) == (
        pytest.approx(205.5306991, abs=2e-8),
        True,
        True,
    )
    assert f"{found['trials']:,} trials at {found['sky_points']} points of the sky" in pulsar.messages
    from astropy.table import Table

    table = Table.read(tmp_path / "a.fits")
    assert (table["h"][0], table["f0"].unit, table["f2_error"].mask[0], table.meta["RADIUS"]) == (
        best["h"],
        "Hz",
        True,
        66,
    )
    assert json.loads(table.meta["INPUTS"])["weights"] == WEIGHTS
    assert read_par(tmp_path / "a.par").spin.f0 == best["f0"]
    assert len(Table.read(tmp_path / "b.fits")) == 6973


def test_in_a_year_of_photons_a_sky_search_gives_a_position_with_errors_and_no_motion(pulsar, tmp_path):
    events = write_two_peaks(tmp_path / "a.fits", 29.9461, 0, 0.3, 400, (90, 53.4), 1500)
    text = pulsar(
        events, "--ra 90.05 --dec 53.4 --radius 300 --f0 29.94:29.95 --f1 0 --window 1e5 --top 1 --out a.ecsv"
    )
    assert "if it does not move" in text
    from astropy import units
    from astropy.table import Table

    options = {"ra": 90.05, "dec": 53.4, "f0": (29.94, 29.95), "f1": 0, "window": 1e5, "top": 1}
    written, returned = Table.read("a.ecsv"), scops.pulsar_search(events, radius=5 * units.arcmin, **options)
    assert (written.meta, written.pformat(max_width=-1)) == (returned.meta, returned.pformat(max_width=-1))
    for key, true in (("ra", 90), ("dec", 53.4)):
        assert abs(written[key][0] - true) < 4 * written[f"{key}_error"][0] < 1e-3
