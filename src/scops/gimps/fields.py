"""The grammar of a work line: `[B1=n,B2=n;]Keyword=[AID,]numbers[,"factors"]`, and then perhaps a comment."""

import re
from dataclasses import dataclass

from scops.base.errors import InputError

_LONGEST_LINE = 3000
_LINE = re.compile(
    r'(?:(?P<bounds>b[12]\s*=[^;]*);\s*)?(?P<keyword>\w+)\s*=(?P<fields>[^"]*)(?:"(?P<factors>[^"]*)"[\s,]*)?',
    re.IGNORECASE,
)
_COMMENT = re.compile(r"//|\\\\|#")
_AID = re.compile(r"[0-9a-f]{32}|n/a|0", re.IGNORECASE)
_HINT = re.compile(r"(fft2?|ext)\s*=.*", re.IGNORECASE)  # Prime95's
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")


@dataclass(frozen=True)
class Fields:
    line: str
    keyword: str  # in lower case
    aid: str | None
    spans: list[tuple[int, int]]  # of the values in the line
    factors: str
    bounds: str

    @property
    def values(self) -> list[str]:
        """Without the M that mfaktc allows before an exponent."""
        values = [self.line[start:end] for start, end in self.spans]
        return [re.sub("^[Mm]", "", values[0]), *values[1:]] if self.keyword == "factor" and values else values

    @property
    def are_numbers(self) -> bool:
        return all(map(_NUMBER.fullmatch, self.values))

    def known_factors(self) -> tuple[int, ...]:
        return tuple(sorted(whole(factor.strip()) for factor in self.factors.split(","))) if self.factors else ()

    def prefix_bounds(self) -> tuple[int | None, int | None]:
        """B1 and B2. Zero means that it is left open."""
        parts = [re.fullmatch(r"\s*b([12])\s*=\s*([0-9]+)\s*", part) for part in self.bounds.lower().split(",")]
        if self.bounds and not all(parts):
            raise InputError("its bounds are not of the form B1=500000,B2=15000000;")
        found = {part[1]: int(part[2]) for part in parts if part}
        return found.get("1") or None, found.get("2") or None

    def with_value(self, position: int, value: int) -> str:
        """The line, in which nothing else changes."""
        start, end = self.spans[position]
        return f"{self.line[:start]}{value}{self.line[end:]}"


def read(line: str) -> Fields | None:
    """None for a comment or a blank. Raises InputError."""
    if re.match(r"""['"]\w+=""", line):  # as Windows' echo leaves it
        raise InputError("the whole line is in quotes: remove them")
    if not line[:1].isalnum():
        return None
    if len(bare := _COMMENT.split(line)[0].rstrip()) > _LONGEST_LINE:
        raise InputError(f"the line is longer than {_LONGEST_LINE:,} characters")
    if not (match := _LINE.fullmatch(bare)):
        raise InputError("it is not of the form Keyword=fields, with any known factors in one pair of plain quotes")
    spans, start, aid = [], match.start("fields"), None
    for field in re.sub(r"[\s,]+$", "", match["fields"]).split(","):
        spans.append((first := start + len(field) - len(field.lstrip()), first + len(field.strip())))
        start += len(field) + 1
    if spans[1:] and (named := _AID.fullmatch(line, *spans[0])):
        aid = named[0].upper() if named[0].upper() != "N/A" and int(named[0], 16) else None
        del spans[0]
    spans = [span for span in spans if not _HINT.fullmatch(line, *span)]
    return Fields(line, match["keyword"].lower(), aid, spans, match["factors"] or "", match["bounds"] or "")


def whole(value: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", value):
        raise InputError(f"{value[:40]!r} is not a whole number")
    return int(value)
