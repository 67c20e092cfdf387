import gzip
import sys
import tracemalloc

import numpy as np
import pytest

from fermi_files import MJDREFF, MJDREFI, WEIGHTS, real_columns, real_files, write_table
from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.science.pulsar.inputs import events, fits_tables
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import Position, read_par

SOURCE, J0030 = Position(30.0, 0.0), Position(7.6143, 4.861)
TOWARDS_IT = np.array([0.75**0.5, 0.5, 0])
START = 3e8


def read(path, position=J0030, epoch=55950, **selection):
    return read_photons(Selection([path], **selection), position, epoch, Reporter(), Stop())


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
    photons = read(write_table(tmp_path / "a.fits", some), read_par(real_files()[1]).position)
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
    weeks = [write_orbit(tmp_path / "c.fits.gz", starts[:40:-1]), write_orbit(tmp_path / "d.fits", starts[:50])]
    errors = read(local, SOURCE, spacecraft=weeks).times - read(at_the_centre, SOURCE).times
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
        read(local, spacecraft=[] if starts is None else [write_orbit(tmp_path / "b.fits", START + starts, scale)])


@pytest.mark.parametrize(
    ("columns", "header", "selection", "cause"),
    [
        ({}, {}, {"weights": "P"}, "no column 'P', only TIME, RA, DEC"),
        ({}, {}, {"weights": "RA"}, "row 1 .* a weight lies in 0 to 1"),
        ({}, {}, {"cone": 0.001}, "0 of the 70 photons"),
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


def test_files_that_overlap_or_count_from_another_day_give_each_photon_once(tmp_path, some, monkeypatch):
    monkeypatch.setattr(fits_tables, "_AT_ONCE", 500)
    plain = read(write_table(tmp_path / "a.fits", some), weights=WEIGHTS)
    early = {name: np.repeat(values[:50], 2) for name, values in some.items()}
    late = {name: values[30:] for name, values in some.items()} | {"TIME": some["TIME"][30:] - 86400 + 3e-6}
    files = [write_table(tmp_path / "b.fits", late, MJDREFI=MJDREFI + 1), write_table(tmp_path / "c.fits.gz", early)]
    merged = read_photons(Selection(files, weights=WEIGHTS), J0030, 55950, Reporter(), Stop())
    assert merged.times == pytest.approx(plain.times, abs=5e-6, rel=0)
    assert (merged.weights == plain.weights).all()
    files.append(write_table(tmp_path / "d.fits", some, TIMEREF="SOLARSYSTEM", TIMESYS="TDB"))
    with pytest.raises(InputError, match="files of one kind"):
        read_photons(Selection(files), J0030, 55950, Reporter(), Stop())


def write_region(path, ra, dec, radius, spread, **header):
    """An even background of 8,000 photons, and a source of 400 in its middle."""
    random = np.random.default_rng(1)
    offsets = np.concatenate([radius * np.sqrt(random.random(8000)), random.rayleigh(spread, 400)])
    points = offsets * np.exp(2j * np.pi * random.random(offsets.size))
    columns = {"RA": ra + points.real / np.cos(np.radians(dec)), "DEC": dec + points.imag}
    columns |= {"TIME": START + 100 * np.arange(offsets.size), "W": np.exp(-((offsets / spread) ** 2) / 4)}
    return write_table(path, columns, TIMEREF="SOLARSYSTEM", TIMESYS="TDB", **header)


@pytest.mark.parametrize(
    ("middle", "position", "weights", "cause"),
    [
        ((83.633, 22.01), (5.5755, 22.01), None, "5.5755 hours are 83.6325 degrees"),
        ((7.614, 4.86), (0.5076, 4.86), None, "0.5076 hours are 7.614 degrees"),  # which is among the photons
        ((83.633, 22.01), (83.633, -22.01), None, r"44\.\d\d degrees from the middle of the photons"),
        ((83.633, 22.01), (83.633, 24.01), "W", "from the middle of the weighted photons"),
    ],
)
def test_a_position_that_does_not_fit_the_photons_is_refused(tmp_path, middle, position, weights, cause):
    path = write_region(tmp_path / "a.fits", *middle, 10, 0.3, DSVAL1=f"CIRCLE({middle[0]},{middle[1]},10)")
    with pytest.raises(InputError, match=cause):
        read(path, Position(*position), weights=weights)
    assert read(path, Position(*middle), weights=weights).times.size > 300
    assert read(path, Position(middle[0], middle[1] + 5)).times.size > 10  # another source of the same region


@pytest.mark.parametrize(("radius", "spread", "cone"), [(10, 0.6, 1.4), (6, 0.18, 0.5), (2.5, 0.3, 180)])
def test_without_weights_the_cone_is_that_of_the_clearest_excess(tmp_path, radius, spread, cone):
    """The radii are where 400 (1 - exp(-r^2 / 2 spread^2)) stands out most from itself and 8000 (r / radius)^2."""
    path, at = write_region(tmp_path / "a.fits", 200, 40, radius, spread), Position(200, 40)
    assert read(path, at).times.size == read(path, at, cone=cone).times.size


@pytest.mark.parametrize(
    ("rows", "width", "cause"),
    [(10**9, 8, "reads up to 50,000,000 rows"), (1, 10**9, "reads up to"), (25 * 10**6, 8, "over 2,000,000 photons")],
)
def test_a_small_file_that_expands_past_the_limits_is_refused_in_little_memory(tmp_path, rows, width, cause):
    content = write_table(tmp_path / "a.fits", {"TIME": np.zeros(360)}).read_bytes()[:-2880]
    for key, old, new in (("NAXIS1", 8, width), ("NAXIS2", 360, rows)):
        content = content.replace(f"{key}  = {old:20}".encode(), f"{key}  = {new:20}".encode())
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress(content) + gzip.compress(bytes(10**6)) * 200)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read(tmp_path / "a.fits.gz")
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


def test_the_limit_counts_the_photons_in_the_cone_and_not_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "MOST_PHOTONS", 1000)
    assert 400 < read(write_region(tmp_path / "a.fits", 200, 40, 10, 0.3), Position(200, 40), cone=2).times.size < 1000


def test_a_missing_reader_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "astropy.io", None)
    with pytest.raises(InputError, match=r"pip install .*\[science\]"):
        read(tmp_path / "a.fits")


def test_cuts_keep_the_photons_of_some_energies_and_dates(tmp_path):
    days = np.arange(100.0)
    path = write_table(tmp_path / "a.fits", {"TIME": 86400 * (4000.5 + days), "ENERGY": 100 + 100 * (days % 4)})
    events = read(path, energy=(150, 300), mjd=(MJDREFI + 4020, MJDREFI + 4060)).events
    assert (events.times / 86400 - 4000.5).tolist() == [day for day in range(20, 60) if day % 4 in (1, 2)]
    with pytest.raises(InputError, match="no column 'ENERGY'"):
        read(write_table(path, {"TIME": START + days}), energy=(150, 300))


def test_photons_that_were_cut_to_their_source_already_get_no_simple_weights():
    assert read(real_files()[0]).weights.tolist() == [1] * 6973


def test_simple_weights_beat_every_cone_although_the_source_is_not_as_they_assume(tmp_path):
    """The source has a Gaussian spread and a power law. H grows as the merit."""
    random, counts = np.random.default_rng(0), (400, 20_000)
    source, background = (100 * random.pareto(index, n) + 100 for index, n in zip((0.7, 1.4), counts, strict=True))
    spread = np.hypot(3.5 * (source / 100) ** -0.8, 0.07) * random.rayleigh(1, counts[0])
    angles, bearings = np.r_[spread, 6 * np.sqrt(random.random(counts[1]))], random.uniform(0, 7, sum(counts))
    columns = {"TIME": START + np.arange(sum(counts)), "ENERGY": np.r_[source, background]}
    path = write_table(
        tmp_path / "a.fits", columns | {"RA": 30 + angles * np.sin(bearings), "DEC": angles * np.cos(bearings)}
    )

    def merit(**selection):
        photons = read(path, SOURCE, **selection)
        return photons.weights[photons.events.times < START + counts[0]].sum() ** 2 / np.square(photons.weights).sum()

    assert merit() > 1.3 * max(merit(cone=cone) for cone in (0.25, 0.5, 1, 2))
