"""Reads the position and the spin of a known pulsar from a .par file of tempo, tempo2 or PINT."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.science.barycentre import direction
from scops.science.pulsar.photons import Floats, Spin

_LARGEST_FILE = 1 << 20
_TCB_RATE, _TCB_ORIGIN = 1.550519768e-8, 43144.0003725  # by which TCB outruns TDB, and the MJD since when
_MAS_A_YEAR = math.radians(1 / 3.6e6) / 365.25  # in radians a day
_UNMODELLED = re.compile(r"WAVE.*|GL.*|IFUNC.*|F(?:[3-9]|[1-9][0-9])")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[DE][+-]?[0-9]+)?", re.IGNORECASE)
_SEXAGESIMAL = re.compile(r"([+-]?)([0-9]{1,3}):([0-5]?[0-9](?:\.[0-9]*)?)(?::([0-5]?[0-9](?:\.[0-9]*)?))?")


@dataclass(frozen=True)
class Position:
    ra: float  # degrees, J2000
    dec: float
    ra_motion: float = 0.0  # mas a year, times cos(dec)
    dec_motion: float = 0.0
    epoch_mjd: float = 0.0

    def at(self, mjd: Floats) -> Floats:
        """Unit vectors."""
        moved, dec = _MAS_A_YEAR * (np.asarray(mjd) - self.epoch_mjd), math.radians(self.dec)
        return direction(math.radians(self.ra) + self.ra_motion * moved / math.cos(dec), dec + self.dec_motion * moved)


@dataclass(frozen=True)
class Pulsar:
    """In TDB."""

    name: str
    position: Position
    spin: Spin
    epoch_mjd: float


def fortran_number(text: str) -> float | None:
    """Its exponent may have a D. None for anything but a finite number."""
    if not _NUMBER.fullmatch(text := text.strip()):
        return None
    return number if math.isfinite(number := float(text.upper().replace("D", "E"))) else None


def read_par(path: Path, reporter: Reporter) -> Pulsar:
    """Raises InputError."""
    lines = _Lines(path)
    if orbit := next((name for name in ("BINARY", "PB", "FB0", "A1") if name in lines), None):
        raise InputError(f"{path} is of a binary pulsar ({orbit} {lines.word(orbit)}), and scops models no orbits")
    if "RAJ" not in lines and ("ELONG" in lines or "LAMBDA" in lines):
        raise InputError(f"{path} has an ecliptic position: give it as RAJ and DECJ")
    # tempo2 writes EPHVER 5, and means TCB unless it says otherwise.
    units = lines.word("UNITS", "TCB" if lines.word("EPHVER", "") == "5" else "TDB").upper()
    if units not in ("TDB", "TCB", "SI"):
        raise InputError(f"{path} has UNITS {units}, and scops knows only TDB and TCB")
    rate = 0.0 if units == "TDB" else _TCB_RATE
    given = lines.number("F0"), lines.number("F1", 0.0), lines.number("F2", 0.0)
    if given[0] <= 0:
        raise InputError(f"{path} has F0 {given[0]:g}, and a frequency must be positive")
    spin_epoch = lines.number("PEPOCH")
    epoch, position_epoch = (
        mjd - rate * (mjd - _TCB_ORIGIN) for mjd in (spin_epoch, lines.number("POSEPOCH", spin_epoch))
    )
    motion = lines.number("PMRA", 0.0), lines.number("PMDEC", 0.0)
    position = Position(15 * lines.angle("RAJ", 0, 24), lines.angle("DECJ", -90, 90), *motion, position_epoch)
    if ignored := [name for name in lines.names if _UNMODELLED.fullmatch(name)]:
        reporter.notice(
            f"warning: scops models no glitches, timing noise or derivatives beyond F2, so H may be too low: "
            f"{path} has {', '.join(ignored[:3])}{', ...' * (len(ignored) > 3)}"
        )
    spin = Spin(*(value / (1 - rate) ** (order + 1) for order, value in enumerate(given)))
    return Pulsar(lines.word("PSRJ", lines.word("PSR", path.stem)), position, spin, epoch)


class _Lines:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                content = file.read(_LARGEST_FILE + 1)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if len(content) > _LARGEST_FILE or b"\0" in content:
            raise InputError(f"{path} is not a .par file, which is UTF-8 or ASCII text of up to 1 MiB")
        self.names: dict[str, list[str]] = {}  # a comment that starts with C counts as a name that nobody asks for
        for line in content.decode("utf-8-sig", "replace").splitlines():
            if words := line.partition("#")[0].split():
                self.names.setdefault(words[0].upper(), []).append("".join(words[1:2]))

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def word(self, name: str, default: str | None = None) -> str:
        values = list(dict.fromkeys(self.names.get(name, [] if default is None else [default])))
        if not values:
            raise InputError(f"{self._path} has no {name} line, which a .par file needs")
        if len(values) > 1:
            raise InputError(f"{self._path} gives {name} twice, as {values[0][:40]!r} and {values[1][:40]!r}")
        return values[0][:80]

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self:
            return default
        if (number := fortran_number(self.word(name))) is None:
            raise InputError(f"{self._path} has {name} {self.word(name)!r}, which is not a number")
        return number

    def angle(self, name: str, least: float, most: float) -> float:
        if match := _SEXAGESIMAL.fullmatch(self.word(name)):
            size = float(match[2]) + float(match[3]) / 60 + float(match[4] or 0) / 3600
            if least <= (angle := -size if match[1] == "-" else size) <= most:
                return angle
        raise InputError(f"{self._path} has {name} {self.word(name)!r}: write it like 04:51:39.7, in {least} to {most}")
