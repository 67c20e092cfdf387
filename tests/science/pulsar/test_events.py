import sys

import numpy as np
import pytest

from fermi_files import MJDREFF, MJDREFI, WEIGHTS, real_columns, real_files, write_table
from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.science.pulsar.events import Selection, read_photons
from scops.science.pulsar.par import Position, read_par

SOURCE = Position(30.0, 0.0)
TOWARDS_IT = np.array([0.75**0.5, 0.5, 0])
START = 3e8


def read(path, position=SOURCE, epoch=55950, **selection):
    return read_photons(Selection(path, **selection), position, epoch, Reporter(), Stop())


@pytest.fixture(scope="module")
def some():
    columns = real_columns()
    return {name: values[np.argsort(columns["TIME"])[::100]] for name, values in columns.items()}


def orbit(times):
    angle = 2 * np.pi * times / 5700
    return 6.92e6 * np.stack([np.cos(angle), 0.9 * np.sin(angle), 0.436 * np.sin(angle)], axis=-1)


def write_orbit(path, starts, scale=1):
    return write_table(path, {"START": starts, "STOP": starts + 30, "SC_POSITION": scale * orbit(starts)}, "SC_DATA")


def test_the_first_real_photon_has_pints_delay(tmp_path, some):
    photons = read(write_table(tmp_path / "a.fits", some), read_par(real_files()[1], Reporter()).position)
    assert photons.times[0] - (239573397.175847 - (55950 - MJDREFI - MJDREFF) * 86400) == pytest.approx(
        281.084749, abs=2e-6
    )


def test_gzip_shuffled_rows_a_d_exponent_and_a_time_zero_change_nothing(tmp_path, some):
    plain = read(write_table(tmp_path / "a.fits", some), weights=WEIGHTS)
    order = np.random.default_rng(0).permutation(some["TIME"].size)
    columns = {"time": some["TIME"][order] - 1024, WEIGHTS: some[WEIGHTS][order]}
    other = write_table(tmp_path / "b.fits.gz", columns, MJDREFF="7.428703703703703D-4", TIMEZERO=1024.0)
    assert other.read_bytes()[:2] == b"\x1f\x8b"
    photons = read(other, weights=WEIGHTS.lower())
    assert (photons.times == plain.times).all()
    assert (photons.weights == some[WEIGHTS]).all()
    assert photons.origin == plain.origin


def test_a_cone_keeps_the_photons_within_it_also_across_ra_0(tmp_path):
    columns = {"TIME": START + np.arange(40.0), "RA": np.arange(-19.5, 20) % 360, "DEC": np.full(40, 60.0)}
    assert read(write_table(tmp_path / "a.fits", columns), Position(0, 60), cone=3).times.size == 12


def test_spacecraft_times_come_to_the_geocentric_ones_also_next_to_a_gap(tmp_path):
    starts = START + np.concatenate([np.arange(0, 3000, 30), np.arange(4000, 6000, 30)])
    aboard = np.concatenate([starts[::7] + 11, [starts[99] + 20, starts[100], starts[-1] + 20]])
    at_the_centre = write_table(tmp_path / "a.fits", {"TIME": aboard + orbit(aboard) @ TOWARDS_IT / 299792458})
    local = write_table(tmp_path / "b.fits", {"TIME": aboard}, TIMEREF="LOCAL")
    errors = read(local, spacecraft=write_orbit(tmp_path / "c.fits.gz", starts[::-1])).times - read(at_the_centre).times
    assert np.median(np.abs(errors)) < 5e-6  # a chord is 3 µs off the arc, and the Earth moves 2 µs meanwhile
    assert np.abs(errors).max() < 2e-5


@pytest.mark.parametrize(
    ("starts", "scale", "cause"),
    [
        (None, 1, "spacecraft times .* --spacecraft"),
        (np.arange(0, 300, 30), 1, "does not tell where the spacecraft was for 9 of"),
        (np.arange(30, 900, 30), 1, "does not tell"),
        (np.delete(np.arange(0, 900, 30), [5, 6]), 1, "first at TIME 300000180"),
        (np.arange(0, 900, 30), 1e-3, "not its orbit"),
    ],
)
def test_spacecraft_times_without_a_position_are_refused(tmp_path, starts, scale, cause):
    local = write_table(tmp_path / "a.fits", {"TIME": START + 30 * np.arange(20.0)}, TIMEREF="LOCAL")
    with pytest.raises(InputError, match=cause):
        read(local, spacecraft=None if starts is None else write_orbit(tmp_path / "b.fits", START + starts, scale))


@pytest.mark.parametrize(
    ("columns", "header", "selection", "cause"),
    [
        ({}, {}, {"weights": "P"}, "no column 'P', only TIME, RA, DEC"),
        ({}, {}, {"weights": "RA"}, "row 1 .* a weight lies in 0 to 1"),
        ({}, {}, {"cone": 1}, "0 of the 70 photons"),
        ({"TIME": np.full(70, np.nan)}, {}, {}, "TIME nan"),
        ({"TIME": np.full(70, START)}, {}, {}, "must span some time"),
        ({}, {"TIMESYS": "UTC"}, {}, "TIMESYS UTC"),
        ({}, {"MJDREFI": None}, {}, "no MJDREFI"),
        ({}, {"table": "SC_DATA"}, {}, "no table EVENTS"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(tmp_path, some, columns, header, selection, cause):
    with pytest.raises(InputError, match=cause):
        read(write_table(tmp_path / "a.fits", some | columns, **header), **selection)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
@pytest.mark.parametrize("share", [0, 0.1, 0.4, 0.75])
def test_a_file_that_is_cut_off_is_refused(tmp_path, some, name, share):
    content = write_table(tmp_path / name, some).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"cut off|not a whole"):
        read(tmp_path / name, weights=WEIGHTS)


def test_a_missing_reader_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "astropy.io", None)
    with pytest.raises(InputError, match=r"pip install .*\[science\]"):
        read(tmp_path / "a.fits")
