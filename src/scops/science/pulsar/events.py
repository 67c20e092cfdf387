"""Reads the photons of an FT1 file, and refers their times to the barycentre."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.science.barycentre import DAY, Earth, direction
from scops.science.pulsar import spacecraft
from scops.science.pulsar.fits_tables import Table, read_table
from scops.science.pulsar.par import Position
from scops.science.pulsar.photons import Floats, Photons

FEWEST_PHOTONS, MOST_PHOTONS = 10, 2_000_000
_MJD_ZERO = 2400000.5  # as a Julian date
_KNOWN_MJDS = 15020, 88069  # the ephemeris holds from 1900 to 2100
_FRAMES = {"LOCAL": "TT", "GEOCENTRIC": "TT", "SOLARSYSTEM": "TDB"}
_NUDGE = 1e-6  # radians
_AT_ONCE = 10_000  # photons, which take the ephemeris under a second


@dataclass(frozen=True)
class Selection:
    """Which photons of which files."""

    events: Path
    spacecraft: Path | None = None
    weights: str | None = None  # the column's name
    cone: float | None = None  # its radius in degrees


def read_photons(
    selection: Selection, position: Position, epoch_mjd: float | None, reporter: Reporter, stop: Stop
) -> Photons:
    """Without an epoch, it lies near their middle. Raises InputError and Stopped."""
    if selection.cone is not None and not 0 < selection.cone <= 180:
        raise InputError(f"--cone must be above 0 and up to 180 degrees, not {selection.cone:g}")
    columns = ["TIME", *["RA", "DEC"] * (selection.cone is not None)]
    table = read_table(
        selection.events, "FT1", "EVENTS", columns + [selection.weights or ""] * (selection.weights is not None)
    )
    frame, (whole, part) = _frame(table, selection, reporter), _reference(table)
    times, weights = _selected(table, selection, position)
    first, last = whole + part + times[[0, -1]] / DAY
    if not _KNOWN_MJDS[0] < first < last < _KNOWN_MJDS[1]:
        raise InputError(
            f"the photons of {table.path} run from MJD {first:g} to {last:g}: they must span some time in 1900 to 2100"
        )
    if epoch_mjd is None:
        epoch_mjd = round(float(first + last) / 2, 0 if last - first > 100 else 4)
    offsets = np.zeros((times.size, 3))
    if frame == "LOCAL" and selection.spacecraft:
        offsets = spacecraft.positions(selection.spacecraft, times)
    origin = hashlib.sha256(repr((frame, whole, part, position)).encode() + times.tobytes() + weights.tobytes())
    delays, levers = np.zeros(times.size), np.zeros((times.size, 2))
    for start in range(0, times.size if frame != "SOLARSYSTEM" else 0, _AT_ONCE):
        stop.check()
        if start == 5 * _AT_ONCE:
            reporter.notice(f"referring {times.size:,} photons to the barycentre")
        some = slice(start, start + _AT_ONCE)
        days = part + times[some] / DAY
        earth, source = Earth.at(_MJD_ZERO + whole, days), position.at(whole + days)
        delays[some] = earth.delay(source, offsets[some])
        for axis, nudge in enumerate(_NUDGE * _east_and_north(position)):
            levers[some, axis] = (earth.delay(source + nudge, offsets[some]) - delays[some]) / _NUDGE
    times = times - ((epoch_mjd - whole) - part) * DAY + delays
    order = np.argsort(times, kind="stable")
    return Photons(times[order], weights[order], epoch_mjd, origin.hexdigest(), levers[order] if levers.any() else None)


def _east_and_north(position: Position) -> Floats:
    ra, dec = np.radians([position.ra, position.dec])
    return direction([ra + np.pi / 2, ra], [0, dec + np.pi / 2])


def _frame(table: Table, selection: Selection, reporter: Reporter) -> str:
    frame = table.word("TIMEREF", "LOCAL")
    scale, unit = table.word("TIMESYS", _FRAMES.get(frame, "")), table.word("TIMEUNIT", "S")
    if _FRAMES.get(frame) != scale or unit != "S":
        raise InputError(
            f"{table.path} has TIMEREF {frame}, TIMESYS {scale} and TIMEUNIT {unit.lower()}. scops reads seconds, "
            "as LOCAL or GEOCENTRIC in TT, or as SOLARSYSTEM in TDB"
        )
    if frame == "LOCAL" and selection.spacecraft is None:
        raise InputError(
            f"{table.path} has spacecraft times (TIMEREF LOCAL), which the orbit shifts by up to 23 ms: "
            "give its FT2 file with --spacecraft"
        )
    if frame != "LOCAL" and selection.spacecraft is not None:
        reporter.notice(f"{selection.spacecraft} is not needed: {table.path} has TIMEREF {frame}")
    if frame == "SOLARSYSTEM":
        reporter.notice(f"{table.path} is barycentred already, so its times hold only for the position used then")
    return frame


def _reference(table: Table) -> tuple[float, float]:
    """The MJD of TIME 0, in two parts."""
    if "MJDREF" in table.header and "MJDREFI" not in table.header:
        part, whole = math.modf(table.number("MJDREF"))
        return whole, part
    return table.number("MJDREFI"), table.number("MJDREFF")


def _selected(table: Table, selection: Selection, position: Position) -> tuple[Floats, Floats]:
    """Times and weights, in the order of time whatever that of the rows."""
    for name, values in table.columns.items():
        if values.ndim != 1:
            raise InputError(f"the column {name} of {table.path} has several numbers in a row")
        is_weight = name == selection.weights
        if (wrong := np.flatnonzero(~((values >= 0) & (values <= 1) if is_weight else np.isfinite(values)))).size:
            rule = "a weight lies in 0 to 1" if is_weight else "it must be a finite number"
            raise InputError(f"row {wrong[0] + 1} of {table.path} has {name} {values[wrong[0]]:g}, and {rule}")
    times = table.columns["TIME"] + table.number("TIMEZERO", 0.0)
    weights = np.ones(times.size) if selection.weights is None else table.columns[selection.weights]
    kept = weights > 0
    if selection.cone is not None:
        seen = direction(np.radians(table.columns["RA"]), np.radians(table.columns["DEC"]))
        kept &= seen @ direction(*np.radians([position.ra, position.dec])) >= math.cos(math.radians(selection.cone))
    if not FEWEST_PHOTONS <= (count := np.count_nonzero(kept)) <= MOST_PHOTONS:
        raise InputError(
            f"{count:,} of the {times.size:,} photons of {table.path} are selected, and scops takes {FEWEST_PHOTONS} "
            f"to {MOST_PHOTONS:,}: check the position, --cone and --weights"
        )
    order = np.lexsort((weights[kept], times[kept]))
    return times[kept][order], weights[kept][order]
