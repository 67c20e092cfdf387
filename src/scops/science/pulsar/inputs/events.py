"""Reads the photons of FT1 files, and refers their times to the barycentre."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.science.barycentre import DAY, LIGHT_SPEED, Earth
from scops.science.pulsar.inputs import region, spacecraft
from scops.science.pulsar.inputs.fits_tables import Table
from scops.science.pulsar.inputs.par import Position
from scops.science.pulsar.inputs.weights import SimpleWeights
from scops.science.pulsar.photons import Floats, PhotonEvents, Photons
from scops.science.sky import east_and_north, unit_vector

FEWEST_PHOTONS, MOST_PHOTONS = 10, 2_000_000
_MJD_ZERO = 2400000.5  # as a Julian date
_KNOWN_MJDS = 15020, 88069  # the ephemeris holds from 1900 to 2100
_FRAMES = {"LOCAL": "TT", "GEOCENTRIC": "TT", "SOLARSYSTEM": "TDB"}
_AT_ONCE = 10_000  # photons, which take the ephemeris under a second
_MOST_SAMPLED = 200_000  # rows that tell where the photons lie
_SAME_EVENT = 2e-5  # seconds. The LAT is dead for 26 µs after an event.
_LIKE_WEIGHTS = re.compile(r".*WEIGHT.*|PSR.*|_?[0-9]FGL.*", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    """Which photons of which files."""

    events: Sequence[Path]
    spacecraft: Sequence[Path] = ()
    weights: str | None = None  # the column's name
    cone: float | None = None  # its radius in degrees. Without it and without weights, scops weighs the photons.
    energy: tuple[float, float] | None = None  # MeV, the lower end first
    mjd: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not self.events:
            raise InputError("give at least one FT1 file")
        if self.cone is not None and not 0 < self.cone <= 180:
            raise InputError(f"--cone must be above 0 and up to 180 degrees, not {self.cone:g}")
        if self.energy and not 0 <= self.energy[0] < self.energy[1]:
            raise InputError("--energy takes a range in MeV, such as 100:10000")
        if self.mjd and not _KNOWN_MJDS[0] <= self.mjd[0] < self.mjd[1] <= _KNOWN_MJDS[1]:
            raise InputError(
                f"--mjd takes a range of MJDs, such as 55000:57000, within {_KNOWN_MJDS[0]} to {_KNOWN_MJDS[1]}"
            )

    def as_json(self) -> dict[str, object]:
        paths = {"files": list(map(str, self.events)), "spacecraft": list(map(str, self.spacecraft))}
        return paths | {"weights": self.weights, "cone": self.cone, "energy": self.energy, "mjd": self.mjd}


def read_photons(
    selection: Selection, position: Position, epoch_mjd: float | None, reporter: Reporter, stop: Stop
) -> Photons:
    """Reads and barycentres the photons. The default epoch is near their middle. Raises InputError and Stopped."""
    tables = [Table(path, "FT1", "EVENTS") for path in selection.events]
    frame, (whole, part) = _frame(tables, selection, reporter), min(map(_reference, tables))
    cone, simple = _cone_or_weights(tables, selection, position, reporter, stop)
    times, weights, energies = _selected(tables, selection, cone, simple, position, stop)
    first, last = whole + part + times[[0, -1]] / DAY
    if not _KNOWN_MJDS[0] < first < last < _KNOWN_MJDS[1]:
        raise InputError(
            f"the photons of {_named(tables)} run from MJD {first:g} to {last:g}: "
            "they must span some time in 1900 to 2100"
        )
    # A photon that is there twice agrees with itself at every frequency, which gives noise the H of a pulsar.
    is_new = np.diff(times, prepend=-math.inf) > _SAME_EVENT
    if not is_new.all():
        reporter.notice(f"{np.count_nonzero(~is_new):,} rows repeat the time of another, and are left out")
        times, weights, energies = times[is_new], weights[is_new], energies[is_new]
        _require_count(times.size, tables)
    if epoch_mjd is None:
        epoch_mjd = round(float(first + last) / 2, 0 if last - first > 100 else 4)
    offsets = spacecraft.positions(selection.spacecraft, times, stop) if frame == "LOCAL" else np.zeros((times.size, 3))
    origin = hashlib.sha256(repr((frame, whole, part, position)).encode() + times.tobytes() + weights.tobytes())
    delays, levers = np.zeros(times.size), np.zeros((times.size, 3))
    axes = np.vstack([east_and_north(position.ra, position.dec), position.at(position.epoch_mjd)])
    for start in range(0, times.size if frame != "SOLARSYSTEM" else 0, _AT_ONCE):
        stop.check()
        some = slice(start, start + _AT_ONCE)
        days = part + times[some] / DAY
        earth, source = Earth.interpolated(_MJD_ZERO + whole, days), position.at(whole + days)
        delays[some] = earth.delay(source, offsets[some])
        levers[some] = np.einsum("ij,kj", earth.place(offsets[some]), axes)
    arrivals = times - ((epoch_mjd - whole) - part) * DAY + delays
    order = np.argsort(arrivals, kind="stable")
    geocentric = times + np.einsum("ij,j", offsets, axes[2]) / LIGHT_SPEED
    events = PhotonEvents(frame, (whole, part), times[order], geocentric[order], energies[order])
    moving = levers[order] if levers.any() else None
    return Photons(arrivals[order], weights[order], epoch_mjd, origin.hexdigest(), moving, events)


def _named(tables: Sequence[Table]) -> str:
    return str(tables[0].path) if len(tables) == 1 else f"the {len(tables)} files"


def _frame(tables: Sequence[Table], selection: Selection, reporter: Reporter) -> str:
    path, frame = tables[0].path, tables[0].word("TIMEREF", "LOCAL")
    for table in tables:
        if (other := table.word("TIMEREF", "LOCAL")) != frame:
            raise InputError(f"{path} has TIMEREF {frame} and {table.path} has {other}: give files of one kind")
        scale, unit = table.word("TIMESYS", _FRAMES.get(frame, "")), table.word("TIMEUNIT", "S")
        if _FRAMES.get(frame) != scale or unit != "S":
            raise InputError(
                f"{table.path} has TIMEREF {frame}, TIMESYS {scale} and TIMEUNIT {unit.lower()}. scops reads seconds, "
                "as LOCAL or GEOCENTRIC in TT, or as SOLARSYSTEM in TDB"
            )
    if frame == "LOCAL" and not selection.spacecraft:
        raise InputError(
            f"{path} has spacecraft times (TIMEREF LOCAL), which the orbit shifts by up to 23 ms: "
            "give its FT2 file with --spacecraft"
        )
    if frame != "LOCAL" and selection.spacecraft:
        reporter.notice(f"{selection.spacecraft[0]} is not needed: {path} has TIMEREF {frame}")
    if frame == "SOLARSYSTEM":
        reporter.notice(f"{path} is barycentred already, so its times hold only for the position used then")
    return frame


def _reference(table: Table) -> tuple[float, float]:
    """The MJD of TIME 0, in two parts."""
    if "MJDREF" in table.header and "MJDREFI" not in table.header:
        part, whole = math.modf(table.number("MJDREF"))
        return whole, part
    return table.number("MJDREFI"), table.number("MJDREFF")


def _cone_or_weights(
    tables: Sequence[Table], selection: Selection, position: Position, reporter: Reporter, stop: Stop
) -> tuple[float | None, SimpleWeights | None]:
    """Refuses a position that does not fit the photons, and gives the radius or the weights to select them by."""
    column, cone = selection.weights, selection.cone
    if column is None and (offered := [name for name in tables[0].columns if _LIKE_WEIGHTS.fullmatch(name)]):
        reporter.notice(f"if the column {offered[0]} holds this source's weights, --weights {offered[0]} finds more")
    if not all(table.has("RA", "DEC") for table in tables):
        return cone, None
    is_weighed = column is None and cone is None and all(table.has("ENERGY") for table in tables)
    stride, names = 1 + sum(table.rows for table in tables) // _MOST_SAMPLED, ["RA", "DEC", *["ENERGY"] * is_weighed]
    samples = [
        np.column_stack([weights, *values])[-first % stride :: stride].copy()
        for table in tables
        for first, weights, values in _chunks(table, column, names, stop)
    ]
    if not samples:
        return cone, None
    weights, ra, dec, *energies = np.concatenate(samples).T
    directions = unit_vector(ra, dec)
    region.require_near(position, directions, None if column is None else weights, tables[0])
    angles = region.distances(directions, unit_vector(position.ra, position.dec))
    if is_weighed:
        kept = _within(energies[0], selection.energy)
        if simple := SimpleWeights.fitted(energies[0][kept], angles[kept]):
            reporter.notice("without --weights or --cone, each photon is weighed by its energy and its angle")
        return None, simple
    if column is None and cone is None and (cone := region.best_cone(angles)) is not None:
        reporter.notice(f"without --weights or --cone, the photons within {cone:g} degrees suit this source best")
    return cone, None


def _within(values: Floats, ends: tuple[float, float] | None) -> NDArray[np.bool_]:
    return np.ones(values.size, bool) if ends is None else (ends[0] <= values) & (values <= ends[1])


def _chunks(
    table: Table, weights: str | None, columns: list[str], stop: Stop
) -> Iterator[tuple[int, Floats, list[Floats]]]:
    """For each run of rows, the number of the first, the weights and those columns."""
    names = columns if weights is None else [*columns, weights]
    for first, chunk in table.chunks(names):
        stop.check()
        for place, (name, values) in enumerate(zip(names, chunk, strict=True)):
            if values.ndim != 1:
                raise InputError(f"the column {name} of {table.path} has several numbers in a row")
            is_weight = place == len(columns)
            if (wrong := np.flatnonzero(~((values >= 0) & (values <= 1) if is_weight else np.isfinite(values)))).size:
                rule = "a weight lies in 0 to 1" if is_weight else "it must be a finite number"
                raise InputError(
                    f"row {first + wrong[0] + 1} of {table.path} has {name} {values[wrong[0]]:g}, and {rule}"
                )
        yield first, np.ones(len(chunk[0])) if weights is None else chunk[-1], chunk[: len(columns)]


def _selected(
    tables: Sequence[Table],
    selection: Selection,
    cone: float | None,
    simple: SimpleWeights | None,
    position: Position,
    stop: Stop,
) -> Floats:
    """Rows of times from the earliest MJDREF, of weights and of energies, in the order of time."""
    source, origin = unit_vector(position.ra, position.dec), min(map(_reference, tables))
    chosen, count = [], 0
    for table in tables:
        whole, part = np.subtract(_reference(table), origin)
        zero = table.number("TIMEZERO", 0.0) + (whole + part) * DAY
        names = [
            "TIME",
            *["RA", "DEC"] * bool(cone or simple),
            *["ENERGY"] * bool(selection.energy or table.has("ENERGY")),
        ]
        for _, weights, columns in _chunks(table, selection.weights, names, stop):
            values = dict(zip(names, columns, strict=True))
            times, energies = values["TIME"] + zero, values.get("ENERGY", np.full(weights.size, np.nan))
            if simple:
                weights = simple.of(energies, region.distances(unit_vector(values["RA"], values["DEC"]), source))
            kept = (
                (weights > 0) & _within(energies, selection.energy) & _within(sum(origin) + times / DAY, selection.mjd)
            )
            if cone:
                kept &= unit_vector(values["RA"], values["DEC"]) @ source >= math.cos(math.radians(cone))
            chosen.append(np.stack([times[kept], weights[kept], energies[kept]]))
            if (count := count + int(np.count_nonzero(kept))) > MOST_PHOTONS:
                raise InputError(
                    f"over {MOST_PHOTONS:,} photons of {_named(tables)} are selected, which is the most that scops "
                    "takes: give a smaller --cone"
                )
    _require_count(count, tables)
    rows = np.concatenate(chosen, axis=1)
    return np.asarray(rows[:, np.lexsort((rows[1], rows[0]))])


def _require_count(count: int, tables: Sequence[Table]) -> None:
    if count < FEWEST_PHOTONS:
        raise InputError(
            f"{count:,} of the {sum(table.rows for table in tables):,} photons of {_named(tables)} are selected, and "
            f"scops needs {FEWEST_PHOTONS}: check the position, --cone, --weights, --energy and --mjd"
        )
