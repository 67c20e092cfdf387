"""Numbers, exponents, sizes, times, frequencies and angles as people type them. See docs/reference/input.md.

Each parser takes the text and the name of its option or field, which begins the message of any InputError.
A text with two plausible readings is refused, and the message gives both.
"""

import math
import re
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from fractions import Fraction
from typing import TypeVar

from scops.base.errors import InputError

_Value = TypeVar("_Value")

_LONGEST = 3000  # characters
_LARGEST_POWER = 1000
_MOST_PLAIN_GIGABYTES = 300  # no card has more, so a larger plain number may mean megabytes

_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014", "-")
    | dict.fromkeys("\u2018\u2019\u2032", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u00d7\u00b7\u22c5", "*")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060")
)
_PLAIN = re.compile(r"-?[0-9]{1,15}")  # most fields of a work file, which may have a million
_DIGITS = r"(?:[0-9]+(?:[.,_' ][0-9]+)*\.?|\.[0-9]+)"
_NUMBER = re.compile(
    rf"(?P<sign>[+-]?) ?(?:(?:(?P<factor>{_DIGITS}) ?[*x] ?)?(?P<base>2|10) ?\^ ?(?P<power>[+-]?[0-9]+|\([+-]?[0-9]+\))"
    rf"|(?P<digits>{_DIGITS})(?:[ed](?P<tens>[+-]?[0-9]+))?) ?(?P<unit>[a-z°][a-z/^2]*)?",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"(?P<whole>[1-9][0-9]{0,2}(?P<mark>[.,_' ])[0-9]{3}(?:(?P=mark)[0-9]{3})*)(?P<rest>[.,][0-9]+)?")
_MERSENNE = re.compile(r"(?:m[_ ]?|p ?= ?)(?P<named>.+)|2 ?\^ ?(?P<power>.+?) ?- ?1", re.IGNORECASE)
_BETWEEN = re.compile(r" ?(?::|\.\.\.?| to ) ?", re.IGNORECASE)
_DASH = re.compile(r"(?<=[0-9.zs]) ?- ?", re.IGNORECASE)  # not the sign of a number or of its power of ten
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?) ?(?P<first>[0-9]+) ?(?P<mark>[:hd° ]) ?"
    r"(?:(?P<minutes>[0-9]+) ?[:m' ] ?(?P<seconds>[0-9]+(?:[.,][0-9]*)?) ?(?:s|''|\")?"
    r"|(?P<only_minutes>[0-9]+(?:\.[0-9]*)?) ?[m']?)",
    re.IGNORECASE,
)


def _units(scales: Mapping[str, int | Fraction]) -> dict[str, Fraction]:
    return {name: Fraction(scale) for names, scale in scales.items() for name in names.split()}


_MULTIPLES = _units({"k thousand": 10**3, "m million": 10**6, "g billion": 10**9, "t": 10**12})
_BYTES = _units(
    {"b byte bytes": 1, "k kb": 10**3, "m mb": 10**6, "g gb": 10**9, "t tb": 10**12}
    | {"ki kib": 2**10, "mi mib": 2**20, "gi gib": 2**30, "ti tib": 2**40}
)
_SECONDS = _units(
    {"s sec secs second seconds": 1, "m min mins minute minutes": 60, "h hr hrs hour hours": 3600}
    | {"d day days": 86400, "w week weeks": 7 * 86400}
) | {"ms": Fraction(1, 1000)}
_HERTZ = _units({"hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9})
_DEGREES = _units(
    {"d ° deg degree degrees": Fraction(1), "arcmin": Fraction(1, 60), "arcsec": Fraction(1, 3600)}
    | {"rad radian radians": 180 / Fraction(math.pi)}
)


class _Typed:
    """A text without its typography and enclosing quotes, and the words for refusing it."""

    def __init__(self, text: str, name: str, wanted: str) -> None:
        self._name, self._wanted, self._shown = name, wanted, repr(text.strip()[:80])
        if len(text) > _LONGEST:
            raise self.refusal()
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text.replace("º", "°")))
        text = " ".join(text.translate(_TYPOGRAPHY).replace("**", "^").split())
        self.text = re.sub(r"""^(['"`])(.*)\1$""", r"\2", text).strip()

    def refusal(self) -> InputError:
        return InputError(f"{self._name} takes {self._wanted}, not {self._shown}")

    def doubt(self, readings: str) -> InputError:
        return InputError(f"{self._name} {self._shown} is ambiguous: {readings}")

    def amount(self, text: str, is_count: bool = False) -> tuple[Fraction, str]:
        """The exact number in `text`, and the unit after it."""
        if not (match := _NUMBER.fullmatch(text)):
            raise self.refusal()
        power, unit = int((match["power"] or match["tens"] or "0").strip("()")), match["unit"] or ""
        if abs(power) > _LARGEST_POWER:
            raise self.refusal()
        is_whole = is_count and not (unit or match["tens"] or match["base"])
        digits = self._decimal(match["digits"] or match["factor"] or "1", is_whole)
        number = digits * Fraction(match["base"] or 10) ** power
        return -number if match["sign"] == "-" else number, unit

    def measure(self, text: str, units: Mapping[str, Fraction], default: str = "", is_count: bool = False) -> Fraction:
        number, unit = self.amount(text, is_count)
        if (unit := (unit or default).lower()) and unit not in units:
            raise self.refusal()
        return number * units.get(unit, 1)

    def refuse_point_for_thousands(self, text: str) -> None:
        """Hardly anybody writes 8 MB as 8.000MB, and some write 8000 MB so."""
        if match := re.fullmatch(r"([1-9][0-9]{0,2})\.000 ?[a-z]+", text, re.IGNORECASE):
            raise self.doubt(f"{match[1]}.000 may mean {match[1]}000 or {match[1]}, so write one of those")

    def whole(self, text: str) -> int:
        self.refuse_point_for_thousands(text)
        if (number := self.measure(text, _MULTIPLES, is_count=True)).denominator != 1:
            raise self.refusal()
        return int(number)

    def rounded(self, number: Fraction) -> float:
        try:
            return float(number)
        except OverflowError:
            raise self.refusal() from None

    def _decimal(self, digits: str, is_whole: bool) -> Fraction:
        """A lone point or comma before three digits marks thousands in some countries, and decimals in others."""
        if (grouped := _GROUPED.fullmatch(digits)) and (grouped["rest"] or "x")[0] != grouped["mark"]:
            plain = grouped["whole"].replace(grouped["mark"], "")
            is_lone = len(digits) == len(plain) + 1
            if is_lone and grouped["mark"] == ("." if is_whole else ","):
                decimal = digits.replace(",", ".").rstrip("0").rstrip(".")
                raise self.doubt(f"{digits} may mean {plain} or {decimal}, so write one of those")
            if not (is_lone and grouped["mark"] == "."):
                return Fraction(plain + (grouped["rest"] or "").replace(",", "."))
        if not re.fullmatch(r"[0-9_]*\.?[0-9_]*" if is_whole else r"[0-9_]*[.,]?[0-9_]*", digits):
            raise self.refusal()
        return Fraction(digits.replace(",", ".").replace("_", ""))


def parse_integer(text: str, name: str) -> int:
    """A whole number, as in 1000, 1,000, 1e3, 1k and 2^10."""
    if _PLAIN.fullmatch(text):
        return int(text)
    typed = _Typed(text, name, "a whole number such as 500000, 5e5 or 500k")
    return typed.whole(typed.text)


def parse_real(text: str, name: str, unit: str = "") -> float:
    """A finite number, which `unit`, such as "Hz/s", may follow."""
    if _PLAIN.fullmatch(text):
        return float(text)
    typed = _Typed(text, name, "a number such as 2.5 or -1e-10")
    return typed.rounded(typed.measure(typed.text, {unit.lower(): Fraction(1)}))


def parse_exponent(text: str, name: str = "the exponent") -> int:
    """The p of a Mersenne number. Takes 1279, M1279, M(1279) and 2^1279-1."""
    if _PLAIN.fullmatch(text):
        return int(text)
    typed = _Typed(text, name, "a whole number such as 136279841, M136279841 or 2^136279841-1")
    match = _MERSENNE.fullmatch(_unbracketed(typed.text))
    digits = _unbracketed(match["named"] or match["power"]) if match else typed.text
    if "^" in digits:
        raise typed.doubt("give the p of 2^p-1 in digits, or write 2^p-1 in full. scops tests no other numbers")
    return typed.whole(digits)


def parse_bit_level(text: str, name: str) -> float:
    """A number of bits, as in 77, 77.5 and 2^77."""
    if _PLAIN.fullmatch(text):
        return float(text)
    typed = _Typed(text, name, "a number of bits such as 77 or 2^77")
    return typed.rounded(typed.measure(re.sub(r"^2 ?\^ ?", "", typed.text), _units({"bit bits": 1})))


def parse_bits(text: str, name: str) -> tuple[int, int]:
    """Two bit levels, in the order given. Takes 76:77, 76-77, 76..77, 76,77, "76 77" and 2^76:2^77."""
    typed = _Typed(text, name, "two bit levels as LO:HI, such as 76:77")
    level = r"(?:2 ?\^ ?)?(-?[0-9]{1,30})"
    if not (match := re.fullmatch(rf"{level} ?(?:[-:, ]|\.\.|to) ?{level}(?: ?bits)?", typed.text, re.IGNORECASE)):
        raise typed.refusal()
    return int(match[1]), int(match[2])


def parse_size(text: str, name: str, unit: str = "GB") -> int:
    """A size in bytes. A plain number is in `unit`. A GB has 10^9 bytes, and a GiB 2^30."""
    typed = _Typed(text, name, "a size such as 7.5GB or 8000MB")
    typed.refuse_point_for_thousands(typed.text)
    number, given = typed.amount(typed.text)
    if not given and unit == "GB" and number > _MOST_PLAIN_GIGABYTES:
        raise typed.doubt("a plain number is in GB, and no card has so many. Give the unit, as in 8000MB or 8GB")
    return round(typed.measure(typed.text, _BYTES, unit))


def parse_duration(text: str, name: str, unit: str = "s", takes_m_ss: bool = False) -> float:
    """A time in seconds. Takes 30m, 8m30s, "2 hours" and H:MM:SS. A plain number is in `unit`.

    1:30 may be minutes or hours, so it is refused unless the option says that it `takes_m_ss`.
    """
    typed = _Typed(text, name, "a time such as 90s, 8m30s or 1:30:00")
    if match := re.fullmatch(r"([0-9]+):([0-5]?[0-9]):([0-5]?[0-9](?:\.[0-9]+)?)", typed.text):
        return typed.rounded(_base_sixty(match.groups()) * 3600)
    if match := re.fullmatch(r"([0-9]+):([0-5]?[0-9](?:\.[0-9]+)?)", typed.text):
        if takes_m_ss:
            return typed.rounded(_base_sixty(match.groups()) * 60)
        raise typed.doubt("write 1h30m for hours and minutes, or 1m30s for minutes and seconds")
    parts = re.split(r"(?<=[a-df-z]) ?(?=[0-9])", typed.text.lower())
    total, last = Fraction(0), None
    for part in parts:
        number, given = typed.amount(part)
        if last is None:
            scale = _SECONDS.get(given or unit)
        elif given:
            scale = _SECONDS.get(given)
        else:  # as in 1h30
            scale = last / 60 if last in (60, 3600) else None
        if scale is None or (last is not None and scale >= last) or (parts[1:] and part.startswith("-")):
            raise typed.refusal()
        total, last = total + number * scale, scale
    return typed.rounded(total)


def parse_moment(text: str, name: str) -> float:
    """A Unix time. Takes 2026-03-01 14:30, 14:30, "yesterday 14:30", "2h ago" and Unix seconds.

    A time without a zone is local.
    """
    typed = _Typed(text, name, 'a time such as "2026-03-01 14:30", 2026-03-01T14:30Z, 14:30 or "2h ago"')
    if re.fullmatch(r"@?[0-9]{9,10}(\.[0-9]*)?", words := typed.text.upper()):
        return float(words.lstrip("@"))
    if words.endswith("AGO"):
        if not 0 <= (seconds := parse_duration(typed.text[:-3], name)) < time.time():
            raise typed.refusal()
        return time.time() - seconds
    if re.match(r"[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2,4}", words):
        raise typed.doubt("the day or the month may come first. Begin with the year, as in 2026-03-01 14:30")
    year = r"(?P<year>19[7-9][0-9]|2[0-9]{3})"
    day = rf"(?:{year}[./-](?P<month>[0-9][0-9]?)[./-](?P<day>[0-9][0-9]?)|(?P<word>TODAY|YESTERDAY))"
    hour = r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?P<half>[AP]M)?"
    zone = r"(?P<utc>Z|UTC|GMT)?(?P<offset>[+-][0-9]{2}(?::?[0-9]{2})?)?"
    if not (match := re.fullmatch(rf"(?=.*[0-9Y]){day}?(?:,? |T|_)?(?:{hour} ?{zone})?", words)):
        raise typed.refusal()
    if match["half"] and not 1 <= int(match["hour"]) <= 12:
        raise typed.refusal()
    hours = int(match["hour"]) % 12 + 12 * (match["half"] == "PM") if match["half"] else int(match["hour"] or 0)
    try:
        offset = match["offset"] or ("Z" if match["utc"] else "")
        clock = datetime.fromisoformat(
            f"2000-01-01T{hours:02}:{match['minute'] or '00'}:{match['second'] or '00'}{offset}"
        )
        if match["year"]:
            chosen = date(int(match["year"]), int(match["month"]), int(match["day"]))
        else:
            chosen = datetime.now(clock.tzinfo).date() - timedelta(days=match["word"] == "YESTERDAY")
        return datetime.combine(chosen, clock.timetz()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise typed.refusal() from None


def parse_frequency(text: str, name: str, unit: str = "Hz") -> float:
    """A frequency in Hz. A plain number is in `unit`."""
    typed = _Typed(text, name, f"a frequency in {unit}, or with a unit as in 1.4GHz")
    number, given = typed.amount(typed.text)
    if unit == "Hz" and given == "mHz":
        return typed.rounded(number / 1000)
    if unit == "Hz" and given.lower() == "mhz" and given != "MHz":
        raise typed.doubt("write mHz for millihertz or MHz for megahertz")
    return typed.rounded(typed.measure(typed.text, _HERTZ, unit))


def parse_energy(text: str, name: str) -> float:
    """An energy in MeV, which is also the unit of a plain number."""
    typed = _Typed(text, name, "an energy in MeV, or with a unit as in 1.5GeV")
    return typed.rounded(typed.measure(typed.text, _units({"mev": 1, "gev": 10**3, "tev": 10**6})))


def parse_angle(text: str, name: str) -> float:
    """An angle in degrees, which are also the unit of a plain number. Takes 1.5deg, 90arcmin, 0.02rad and 1d30m."""
    return _angle(_Typed(text, name, "an angle in degrees, such as 1.5"), has_hours=False)


def parse_arcseconds(text: str, name: str) -> float:
    """An angle in arcseconds, which are also the unit of a plain number. Takes 2arcmin, 2' and 0.1deg."""
    typed = _Typed(text, name, "an angle in arcseconds, or with a unit as in 2arcmin")
    marked = re.sub("'$", "arcmin", re.sub("(''|\")$", "arcsec", typed.text))
    return typed.rounded(3600 * typed.measure(marked, _DEGREES, "arcsec"))


def parse_ra(text: str, name: str) -> float:
    """A right ascension in degrees. A plain number is in degrees, and 05:34:31.97 is in hours."""
    typed = _Typed(text, name, "0 to 360 degrees, or hours as in 05:34:31.97 or 5h34m31.97s")
    if not 0 <= (degrees := _angle(typed, has_hours=True)) <= 360:
        raise typed.refusal()
    return degrees


def parse_dec(text: str, name: str) -> float:
    """A declination in degrees."""
    typed = _Typed(text, name, "-90 to 90 degrees, as in 22.0145, +22:00:52.1 or 22d00m52.1s")
    if re.fullmatch(r"[0-9][^m]*[0-9.] ?s|[0-9][^M]*[0-9.] ?S", typed.text):  # with an m, the s is for seconds
        raise typed.doubt("the S may mean south or seconds. Write a sign in front, as in -22:00:52.1")
    if not -90 <= (degrees := _angle(typed, has_hours=False)) <= 90:
        raise typed.refusal()
    return degrees


def parse_range(text: str, name: str, parse: Callable[[str, str], float] = parse_real) -> tuple[float, float]:
    """The low end and the high end, from one value, from LO-HI, or from LO:HI or LO..HI in either order."""
    typed = _Typed(text, name, "a number or LO:HI")
    between = _BETWEEN if _BETWEEN.search(typed.text) else _DASH
    ends = between.split(typed.text)
    if len(ends) > 2 or not all(ends):
        raise typed.refusal()
    if len(ends) == 1 and re.search("[0-9][, ]+[-+0-9]", typed.text):
        raise typed.doubt("write one number with a decimal point and no other mark, or two as LO:HI")
    values = _each(typed, ends, name, parse)
    if between is _DASH and 0 <= values[-1] < values[0]:
        raise typed.doubt("the second end may be shortened. Write both in full, as LO:HI")
    return min(values), max(values)


def parse_list(text: str, name: str, parse: Callable[[str, str], _Value]) -> list[_Value]:
    """Values with commas, spaces or semicolons between them. With semicolons, a comma is part of a value."""
    typed = _Typed(text, name, "values with commas between them")
    between = ";" if ";" in typed.text else ",|(?<=[0-9]) (?=[0-9])"
    items = [item.strip() for item in re.split(between, typed.text) if item.strip()]
    if ";" not in typed.text and re.search("[0-9][, ]0[0-9]{2}(?![0-9])", typed.text):
        raise typed.doubt("a comma or a space separates two values here, so write each without a mark for thousands")
    return _each(typed, items, name, parse)


def _each(typed: _Typed, items: Sequence[str], name: str, parse: Callable[[str, str], _Value]) -> list[_Value]:
    """In 1.2:1.4GHz the unit may belong to both numbers."""
    values = [parse(item, name) for item in items]
    if items and (last := _NUMBER.fullmatch(items[-1])) and last["unit"]:
        for item, value in zip(items, values, strict=True):
            match = _NUMBER.fullmatch(item)
            if match and not match["unit"] and parse(item + last["unit"], name) != value:
                raise typed.doubt(f"{item} has no unit, so give one with each number")
    return values


def _angle(typed: _Typed, has_hours: bool) -> float:
    # Astronomers put the mark for seconds before the decimals, as in 31s.97.
    text = re.sub(r"""(s|''|")(\.[0-9]+)$""", r"\2", typed.text)
    if re.fullmatch(r"[+-]?[0-9]+[dD]0?[12]", text):
        raise typed.doubt("the d may mean degrees or a power of ten. Give decimal degrees")
    if not (match := _SEXAGESIMAL.fullmatch(text)):
        return typed.rounded(typed.measure(text, _DEGREES | _units({"h hr hour hours": 15} if has_hours else {})))
    parts = [match["first"], match["minutes"] or match["only_minutes"], (match["seconds"] or "0").replace(",", ".")]
    mark = match["mark"].lower()
    if any(Fraction(part) >= 60 for part in parts[1:]) or (mark == "h" and not has_hours):
        raise typed.refusal()
    size = _base_sixty(parts) * (15 if has_hours and mark not in "d°" else 1)
    return typed.rounded(-size if match["sign"] == "-" else size)


def _base_sixty(parts: Sequence[str]) -> Fraction:
    return sum((Fraction(part) / 60**place for place, part in enumerate(parts)), Fraction(0))


def _unbracketed(text: str) -> str:
    return text[1:-1].strip() if text[:1] + text[-1:] in ("()", "{}", "[]") else text
