"""Writes what PINT needs to go on from a candidate: its .par file, and the photons with their phases."""

import math
from pathlib import Path

from scops.base.store import write_atomically
from scops.science import tables
from scops.science.pulsar.candidates import PulsarCandidate
from scops.science.pulsar.photons import Photons, Spin


def write_par(path: Path, candidate: PulsarCandidate, epoch_mjd: float) -> None:
    """A value that was fitted has its error, and is flagged for fitting. Raises StorageError."""
    from astropy.coordinates import Angle

    at, spin, errors = candidate.position, candidate.fold.spin, candidate.uncertainties
    ra, dec = Angle(at.ra % 360 / 15, "deg"), Angle(at.dec, "deg")
    name = f"J{_minutes(ra.deg)}{'-' if at.dec < 0 else '+'}{_minutes(abs(at.dec))}"
    values = {  # each with the name of its error, and the factor to the file's unit
        "RAJ": (ra.to_string(sep=":", pad=True, precision=8), "ra", 240),
        "DECJ": (dec.to_string(sep=":", pad=True, precision=7, alwayssign=True), "dec", 3600),
        "PMRA": (at.ra_motion, "pmra", 1),
        "PMDEC": (at.dec_motion, "pmdec", 1),
        "F0": (spin.f0, "f0", 1),
        "F1": (spin.f1, "f1", 1),
        "F2": (spin.f2, "f2", 1),
    }
    lines = [f"# From scops pulsar, with H = {candidate.fold.h:.1f}", f"PSRJ {name}"]
    for key, (value, field, factor) in values.items():
        if error := getattr(errors, field, None):
            lines.append(f"{key} {value} 1 {factor * error:.2e}")
        elif value or key == "F1":
            lines.append(f"{key} {value}")
    # The TZR lines put phase 0 at the epoch, as scops has it. ERFA's ephemeris was fitted to DE405.
    lines += [f"{key} {epoch_mjd}" for key in ("PEPOCH", "POSEPOCH", "TZRMJD")]
    lines += ["TZRSITE @", "TZRFRQ 0", "UNITS TDB", "EPHEM DE405", ""]
    write_atomically(path, ["\n".join(lines).encode()])


def _minutes(angle: float) -> str:
    return f"{math.floor(angle):02}{math.floor(60 * angle) % 60:02}"


def write_phases(path: Path, photons: Photons, spin: Spin) -> None:
    """An FT1 file with the times as they were read, and the columns WEIGHT and PULSE_PHASE. Raises StorageError."""
    from astropy.table import Table

    assert photons.events is not None
    events = photons.events
    header = {"EXTNAME": "EVENTS", "TELESCOP": "GLAST", "INSTRUME": "LAT", "TIMEREF": events.frame, "TIMEUNIT": "s"}
    header["TIMESYS"] = "TDB" if events.frame == "SOLARSYSTEM" else "TT"
    columns = {"TIME": events.times, "ENERGY": events.energies, "WEIGHT": photons.weights}
    zero = {"MJDREFI": int(events.zero[0]), "MJDREFF": events.zero[1], "TIMEZERO": 0.0}
    table = Table(
        columns | {"PULSE_PHASE": photons.phases(spin)}, units={"TIME": "s", "ENERGY": "MeV"}, meta=header | zero
    )
    tables.write(table, path)
