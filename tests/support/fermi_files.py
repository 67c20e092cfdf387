"""The real photons of PSR J0030+0451 that come with PINT, and FITS files made like Fermi's."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from scops.science.barycentre import Earth, direction

WEIGHTS = "PSRJ0030+0451"
MJDREFI, MJDREFF = 51910, 7.428703703703703e-4


def real_files():
    """The FT1 file and the .par file. This does not import PINT, which is slow."""
    if not (spec := find_spec("pint")):
        pytest.skip("needs pint-pulsar")
    folder = Path(spec.origin).parent / "data" / "examples"
    events = "J0030+0451_P8_15.0deg_239557517_458611204_ft1weights_GEO_wt.gt.0.4.fits"
    return folder / events, folder / "PSRJ0030+0451_psrcat.par"


def _fits():
    from astropy.io import fits
    from astropy.utils import data

    data.conf.allow_internet = False
    return fits


def real_columns():
    with _fits().open(real_files()[0], memmap=False) as units:
        return {name: np.array(units["EVENTS"].data[name], float) for name in ("TIME", "RA", "DEC", WEIGHTS)}


def write_table(path, columns, table="EVENTS", **header):
    """A header value of None leaves that key out. A name that ends in .gz is compressed."""
    fits = _fits()
    formats = {name: "3E" if np.ndim(values) > 1 else "D" for name, values in columns.items()}
    unit = fits.BinTableHDU.from_columns([fits.Column(n, formats[n], array=v) for n, v in columns.items()], name=table)
    usual = {"MJDREFI": MJDREFI, "MJDREFF": f"{MJDREFF:.15E}", "TIMEREF": "GEOCENTRIC", "TIMESYS": "TT"}
    unit.header.update({key: value for key, value in (usual | header).items() if value is not None})
    unit.writeto(path, overwrite=True)
    return path


def write_braking_pulsar(path, f2, ra=100, dec=50):
    """Geocentric photons of 3.2 years about MJD 56000, with F0 11.2 and F1 -1.5e-11. The delays are scops's."""
    random, spin = np.random.default_rng(2), np.polynomial.Polynomial([0, 11.2, -1.5e-11 / 2, f2 / 6])
    t = random.uniform(-5e7, 5e7, 3000)
    t[::3] -= (spin(t[::3]) + random.uniform(0, 0.1, 1000)) % 1 / spin.deriv()(t[::3])
    return write_table(path, {"TIME": _at_the_earth(t + (56000 - MJDREFI - MJDREFF) * 86400, ra, dec)})


def write_two_peaks(path, f0, f1, apart, days=101, position=None, pulsed=600):
    """Photons about MJD 56000, some in two like peaks and 900 in none. With a position they are geocentric."""
    random = np.random.default_rng(4)
    t = random.uniform(-days / 2, days / 2, pulsed + 900) * 86400
    wanted = random.normal(0, 0.02, pulsed) + apart * (np.arange(pulsed) % 2)
    t[:pulsed] -= ((f0 * t + f1 * t * t / 2)[:pulsed] - wanted) % 1 / (f0 + f1 * t[:pulsed])
    arrivals = t + (56000 - MJDREFI - MJDREFF) * 86400
    if position:
        return write_table(path, {"TIME": _at_the_earth(arrivals, *position)})
    return write_table(path, {"TIME": arrivals}, TIMEREF="SOLARSYSTEM", TIMESYS="TDB")


def _at_the_earth(arrivals, ra, dec):
    times = arrivals
    for _ in range(3):
        earth = Earth.at(2400000.5 + MJDREFI, MJDREFF + times / 86400)
        times = arrivals - earth.delay(direction(*np.radians([ra, dec])))
    return times


def write_pulsar(path, f0, f1, count, days):
    """Barycentred photons about MJD 56000, half of them in a peak a tenth of a turn wide."""
    random = np.random.default_rng(2)
    t = random.uniform(-days / 2, days / 2, count) * 86400
    late = (f0 * t + f1 * t * t / 2 + random.uniform(0, 0.1, count)) % 1 / (f0 + f1 * t)
    t[::2] -= late[::2]
    times = t + (56000 - MJDREFI - MJDREFF) * 86400
    return write_table(path, {"TIME": times}, TIMEREF="SOLARSYSTEM", TIMESYS="TDB")
