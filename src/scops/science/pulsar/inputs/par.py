"""Reads the position and the spin of a known pulsar from a .par file of tempo, tempo2, PINT or the ATNF catalogue.

Each key is used, is known not to change the phases of gamma rays, or is left to PINT.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scops.base.errors import InputError
from scops.base.quantities import parse_dec, parse_ra, parse_real
from scops.base.store import retrying
from scops.base.text import read_text, reading
from scops.science.barycentre import direction
from scops.science.pulsar.photons import Floats, Spin
from scops.science.sky import coordinates, east_and_north, unit_vector

_LARGEST_FILE = 1 << 20
_TCB_RATE, _TCB_ORIGIN = 1.550519768e-8, 43144.0003725  # by which TCB outruns TDB, and the MJD since when
_MAS_A_YEAR = math.radians(1 / 3.6e6) / 365.25  # in radians a day
_EPOCHS = 30_000, 90_000  # as MJDs: 1941 to 2105
_LARGEST_P1 = 1e-7  # a magnetar has 1e-10
# How far the ecliptic values may lie from the equatorial ones, in degrees and mas a year: catalogues round them.
_SAME_PLACE, _SAME_MOTION = 0.01, 1.0
_SAME_SPIN = 1e-9  # the share by which the period and the frequency may disagree beyond their last digits
_OBLIQUITIES = {  # in arcseconds
    "IAU1976": 84381.448,
    "IERS1992": 84381.412,
    "DE403": 84381.412,
    "IERS2003": 84381.4059,
    "IERS2010": 84381.406,
    "IAU2005": 84381.406,
    "DEFAULT": 84381.406,
}
_ALIASES = {"RA": "RAJ", "DEC": "DECJ", "F": "F0", "P": "P0", "PDOT": "P1"}
_ALIASES |= {"LAMBDA": "ELONG", "BETA": "ELAT", "PMLAMBDA": "PMELONG", "PMBETA": "PMELAT"}
_ORBIT = "BINARY", "PB", "FB0", "A1"
_USED = "PSR[JB]? RAJ DECJ PMRA PMDEC ELONG ELAT PMELONG PMELAT ECL POSEPOCH F[012] P[01] PEPOCH UNITS EPHVER"
_HARMLESS = (
    # Delays that vanish at a gamma ray's frequency, and offsets between radio receivers.
    r"DM\d* DMEPOCH DMX(?:R[12]|EP|F[12])?(?:_\d+)? DMJUMP DMMODEL DMOFF (?:DM|CM)WX\w+ CM\d* CMEPOCH CMX\w+ FD\d+ "
    r"FDJUMP\w* FD\d+JUMP CHROMGAUSS\w+ NE_SW\d* NE1AU SOLARN0 SW[MP] SWEPOCH SWX\w+ IPM DILATEFREQ "
    r"CORRECT_TROPOSPHERE RM JUMP "
    # A shift of every phase alike.
    r"TZR(?:MJD|SITE|FRQ) PHOFF "
    # The statistics and the settings of the fit that made the file.
    r"(?:T2|DM)?(?:EFAC|EQUAD) ECORR TN\w+ RNAMP RNIDX TDSW\w+ START FINISH NTOA TRES DMRES CHI2R? NITS NPRNT IBOOT "
    r"MODE TRACK INFO DMDATA "
    # Conventions and small terms, of the order of the error of scops's own ephemeris.
    r"EPHEM CLK CLOCK TIMEEPH T2CMETHOD PLANET_SHAPIRO PX "
    # What a catalogue tells of a pulsar, or derives from the keys that are used.
    r"G[LB] RAJD DECJD PMTOT PM[LB] DIST\w* AGE(?:_I)? BSURF(?:_I)? B_LC EDOT(?:D2|_I)? P1_I VTRANS [SW]\d+G? "
    r"R_LUM\d* SPINDX TAU_SC ASSOC SURVEY TYPE DATE NGLT JNAME BNAME NAME"
)
_KNOWN = re.compile("|".join(f"{_USED} {_HARMLESS}".split()))
_HIGHER_DERIVATIVE = re.compile(r"F[1-9]\d*")


@dataclass(frozen=True)
class Position:
    """A place on the sky. Its repr is part of the name of a search's checkpoint."""

    ra: float  # degrees, J2000
    dec: float
    ra_motion: float = 0.0  # mas a year, times cos(dec)
    dec_motion: float = 0.0
    epoch_mjd: float = 0.0

    def at(self, mjd: Floats | float) -> Floats:
        """Unit vectors."""
        moved, dec = _MAS_A_YEAR * (np.asarray(mjd) - self.epoch_mjd), math.radians(self.dec)
        return direction(math.radians(self.ra) + self.ra_motion * moved / math.cos(dec), dec + self.dec_motion * moved)


@dataclass(frozen=True)
class TimingModel:
    """A known pulsar's position and spin, with times in TDB."""

    name: str
    position: Position
    spin: Spin
    epoch_mjd: float


class UnmodelledTerms(InputError):
    """A .par file has more than a position and a spin."""


def par_text(path: Path) -> str:
    with reading(path):
        text = retrying(lambda: read_text(path, _LARGEST_FILE))
    if "\0" in text:
        raise InputError(f"{path} is not a .par file, which is text")
    return text


def read_par(path: Path) -> TimingModel:
    """Raises InputError."""
    lines = _ParLines(path)
    if orbit := next((name for name in _ORBIT if name in lines), None):
        raise UnmodelledTerms(f"{path} is of a binary pulsar ({orbit} {lines.word(orbit)}), which scops does not model")
    if others := [name[:40] for name in lines.names if not _is_known(lines, name)]:
        named = ", ".join(others[:4]) + (", ..." if others[4:] else "")
        raise UnmodelledTerms(f"{path} has {named}, which scops does not model")
    # tempo2 writes EPHVER 5, and means TCB unless it says otherwise.
    units = lines.word("UNITS", "TCB" if lines.word("EPHVER", "") == "5" else "TDB").upper()
    if units not in ("TDB", "TCB", "SI"):
        raise InputError(f"{path} has UNITS {units}, and scops knows only TDB and TCB")
    rate = 0.0 if units == "TDB" else _TCB_RATE
    spin = Spin(*(value / (1 - rate) ** (order + 1) for order, value in enumerate(_derivatives(lines))))
    spin_epoch = lines.epoch("PEPOCH")
    epoch, position_epoch = (
        mjd - rate * (mjd - _TCB_ORIGIN) for mjd in (spin_epoch, lines.epoch("POSEPOCH", spin_epoch))
    )
    name = next((lines.word(key) for key in ("PSRJ", "PSR", "PSRB") if key in lines), path.stem)
    return TimingModel(name, _position(lines, position_epoch), spin, epoch)


class _ParLines:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: dict[str, list[str]] = {}
        for line in par_text(path).splitlines():
            name, value = [*line.partition("#")[0].split(), "", ""][:2]
            name = _ALIASES.get(name.upper(), name.upper())
            if name == "JUMP" and value.upper() == "MJD":  # unlike a receiver's jump, it applies to photons too
                name = "JUMP MJD"
            if name not in ("", "C") and not name.startswith("@"):  # comments, and the end of a catalogue's entry
                self.names.setdefault(name, []).append(value)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def word(self, name: str, default: str | None = None) -> str:
        values = list(dict.fromkeys(self.names.get(name, [] if default is None else [default])))
        if not values:
            raise InputError(f"{self.path} has no {name} line, which a .par file needs")
        if len(values) > 1:
            raise InputError(f"{self.path} gives {name} twice, as {values[0][:40]!r} and {values[1][:40]!r}")
        return values[0][:80]

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self:
            return default
        return parse_real(self.word(name), f"{name} in {self.path}")

    def epoch(self, name: str, default: float | None = None) -> float:
        if not _EPOCHS[0] <= (mjd := self.number(name, default)) <= _EPOCHS[1]:
            raise InputError(
                f"{self.path} has {name} {mjd:.15g}, which may be a year or a Julian date: write it as an MJD, "
                f"from {_EPOCHS[0]} to {_EPOCHS[1]}"
            )
        return mjd

    def rounding(self, name: str) -> float:
        """The value of a number's last digit."""
        decimals = re.search(r"[.,](\d*)", word := self.word(name))
        power = re.search(r"[ed]([-+]?\d+)", word.replace("\N{MINUS SIGN}", "-"), re.IGNORECASE)
        return float(f"1e{(int(power[1]) if power else 0) - (len(decimals[1]) if decimals else 0)}")

    def angle(self, name: str) -> float:
        """An angle in degrees. A plain number might be hours, degrees or radians."""
        if ":" not in (word := self.word(name)):
            raise InputError(f"{self.path} has {name} {word!r}: write it like 04:51:39.7")
        return (parse_ra if name == "RAJ" else parse_dec)(word, f"{name} in {self.path}")

    def contradiction(self, first: str, second: str) -> InputError:
        return InputError(f"{self.path} gives both {first} and {second}, and they disagree: remove one")


def _is_known(lines: _ParLines, name: str) -> bool:
    if _KNOWN.fullmatch(name):
        return True
    return bool(_HIGHER_DERIVATIVE.fullmatch(name)) and lines.number(name) == 0


def _derivatives(lines: _ParLines) -> tuple[float, float, float]:
    """F0, F1 and F2. The first two may be given by way of the period."""
    for name in ("F0", "P0"):
        if name in lines and lines.number(name) <= 0:
            raise InputError(f"{lines.path} has {name} {lines.number(name):g}, which must be positive")
    if abs(p1 := lines.number("P1", 0.0)) > _LARGEST_P1:
        raise InputError(
            f"{lines.path} has P1 {p1:g}, which may be in tempo's unit of 1e-15: write it in seconds per second"
        )
    f0 = lines.number("F0") if "P0" not in lines else _finer(lines, "F0", "P0", 1 / lines.number("P0"))
    f1 = lines.number("F1", 0.0) if p1 == 0 else _finer(lines, "F1", "P1", -p1 * f0 * f0)
    return f0, f1, lines.number("F2", 0.0)


def _finer(lines: _ParLines, name: str, of_period: str, converted: float) -> float:
    """The value of `name`, or the one converted from `of_period` if that has more digits. The two must agree."""
    if name not in lines:
        return converted
    own, other = lines.rounding(name), lines.rounding(of_period) * abs(converted / lines.number(of_period))
    if not math.isclose(lines.number(name), converted, rel_tol=_SAME_SPIN, abs_tol=own + other):
        raise lines.contradiction(name, of_period)
    return lines.number(name) if own <= other else converted


def _position(lines: _ParLines, epoch_mjd: float) -> Position:
    """The place and the proper motion may each be equatorial or ecliptic."""
    if (convention := lines.word("ECL", "DEFAULT").upper()) not in _OBLIQUITIES:
        raise InputError(f"{lines.path} has ECL {convention}, and scops knows only {', '.join(_OBLIQUITIES)}")
    tilt = math.radians(_OBLIQUITIES[convention] / 3600)
    to_equator = np.array([[1, 0, 0], [0, math.cos(tilt), -math.sin(tilt)], [0, math.sin(tilt), math.cos(tilt)]])
    if "ELONG" in lines or "ELAT" in lines:
        longitude, latitude = lines.number("ELONG"), lines.number("ELAT")
        if not (0 <= longitude <= 360 and -90 <= latitude <= 90):
            raise InputError(f"{lines.path} has ELONG {longitude:g} and ELAT {latitude:g}, which are no degrees")
        place = to_equator @ unit_vector(longitude, latitude)
        ra, dec = coordinates(place)
        if "RAJ" in lines or "DECJ" in lines:
            ra, dec = lines.angle("RAJ"), lines.angle("DECJ")
            if math.degrees(np.linalg.norm(unit_vector(ra, dec) - place)) > _SAME_PLACE:
                raise lines.contradiction("RAJ, DECJ", "ELONG, ELAT")
    else:
        ra, dec = lines.angle("RAJ"), lines.angle("DECJ")
    motion = np.array([lines.number("PMRA", 0.0), lines.number("PMDEC", 0.0)])
    if "PMELONG" in lines or "PMELAT" in lines:
        axes = east_and_north(*coordinates(unit_vector(ra, dec) @ to_equator))
        along_ecliptic = np.array([lines.number("PMELONG", 0.0), lines.number("PMELAT", 0.0)])
        converted = east_and_north(ra, dec) @ to_equator @ (along_ecliptic @ axes)
        if "PMRA" not in lines and "PMDEC" not in lines:
            motion = converted
        elif np.linalg.norm(converted - motion) > _SAME_MOTION:
            raise lines.contradiction("PMRA, PMDEC", "PMELONG, PMELAT")
    if not motion.any() and (unused := [name for name in ("PML", "PMB", "PMTOT") if lines.number(name, 0.0)]):
        raise InputError(
            f"{lines.path} gives its proper motion only as {', '.join(unused)}: "
            "write it as PMRA and PMDEC, or as PMELONG and PMELAT"
        )
    ra_motion, dec_motion = motion.tolist()
    return Position(ra, dec, ra_motion, dec_motion, epoch_mjd)
