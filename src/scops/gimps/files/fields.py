"""The grammar of a work line: `[B1=n,B2=n;]Keyword=[AID,]numbers[,"factors"]`, and then perhaps a comment."""

import re
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.base.quantities import parse_integer, parse_list

_LONGEST_LINE = 3000
_LINE = re.compile(
    r"(?P<bounds>(?:b[12]\s*=[^;]*;\s*)*)(?P<keyword>\w+)\s*="
    r'(?P<fields>[^"“”„]*)(?:["“”„](?P<factors>[^"“”„]*)["“”][\s,]*)?',
    re.IGNORECASE,
)
_COMMENT = re.compile(r"//|\\\\|#|^;")
_WORK = re.compile(r"(?<![a-z0-9])(?:b[12]|prp|prpdc|test|doublecheck|cert|p?factor|pminus1)\s*=\s*\w", re.IGNORECASE)
_AID = re.compile(r"[0-9a-f]{32}|n/a|0", re.IGNORECASE)
_FIRST_FIELD = re.compile(r"(?:b[12]\s*=[^;]*;\s*)*\w+\s*=\s*([0-9a-f]{32})\s*,", re.IGNORECASE)
_KEY = re.compile(r"((?:=|aid\W+)\s*[0-9a-f]{4})[0-9a-f]{28}(?![0-9a-f])", re.IGNORECASE)
_DAMAGED_AID = re.compile(r"[0-9a-f]{20}|[0-9a-f]{10}[^0-9a-f]{1,3}[0-9a-f]{10}", re.IGNORECASE)
_LABEL = re.compile(r"(?![mp][\W_]*[0-9]+$)[^\W\d].*|[0-9]+[a-df-z_].*", re.IGNORECASE)  # it cannot start a number
_HINT = re.compile(r"(fft2?|ext)\s*=.*", re.IGNORECASE)  # Prime95's
_DIGIT = re.compile("[0-9]")
_THOUSANDS = re.compile(r"(?<![\w.-])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![\w.])")
_PADDED = re.compile("0[0-9]{2}")


@dataclass(frozen=True)
class LineFields:
    line: str
    keyword: str  # in lower case
    aid: str | None
    spans: list[tuple[int, int]]  # of the values in the line
    factors: str
    bounds: str  # all that precedes the keyword

    @property
    def values(self) -> list[str]:
        return [self.line[start:end] for start, end in self.spans]

    @property
    def are_numbers(self) -> bool:
        return all(_DIGIT.search(value) and not _DAMAGED_AID.search(value) for value in self.values)

    def check_commas(self, is_odd: bool = False) -> None:
        """Refuses fields that may be one number with commas: if one is like 021, or the caller finds them odd."""
        values = self.values
        if not is_odd and not any(map(_PADDED.fullmatch, values[1:])):
            return
        has_k_and_b = values[1:2] == ["2"]
        if grouped := _THOUSANDS.search(",".join(values[2:] if has_k_and_b else values)):
            raise InputError(
                f"{grouped[0]} is ambiguous: it looks like one number, but a comma separates fields here. "
                f"If it is one, write {grouped[0].replace(',', '')}"
            )

    def known_factors(self) -> tuple[int, ...]:
        return tuple(sorted(parse_list(self.factors, "the list of factors", parse_integer))) if self.factors else ()

    def prefix_bounds(self) -> tuple[int | None, int | None]:
        """B1 and B2. Zero means that it is left open."""
        found: dict[str, int] = {}
        parts = re.split(r"(b[12])\s*=", self.bounds, flags=re.IGNORECASE)[1:]
        for name, value in zip(map(str.upper, parts[::2]), parts[1::2], strict=True):
            if name in found:
                raise InputError(f"it gives {name} twice")
            found[name] = parse_integer(value.strip(",; \t"), name)
        return found.get("B1") or None, found.get("B2") or None

    def with_value(self, position: int, value: int) -> str:
        """The line with that value replaced, and nothing else changed."""
        start, end = self.spans[position]
        return f"{self.line[:start]}{value}{self.line[end:]}"


def read(line: str) -> LineFields | None:
    """The line's fields, or None for a comment or a blank. Raises InputError."""
    bare = _COMMENT.split(line, maxsplit=1)[0].rstrip()
    if not line[:1].isalnum():
        # Mail, Markdown and Windows' echo leave such marks, but a person may also disable a line with one.
        if work := _WORK.search(bare[:_LONGEST_LINE]):
            raise InputError(
                f"it begins with {bare[: work.start()][:20]!r}: remove any quotes or marks around the line to run it, "
                "or begin it with # to make it a comment"
            )
        return None
    if len(bare) > _LONGEST_LINE:
        raise InputError(f"the line is longer than {_LONGEST_LINE:,} characters")
    if not (match := _LINE.fullmatch(bare)):
        raise InputError("it is not of the form Keyword=fields, with any known factors in one pair of quotes")
    keyword, spans, start, aid = match["keyword"].lower(), [], match.start("fields"), None
    for field in match["fields"].rstrip(", \t").split(","):
        spans.append((first := start + len(field) - len(field.lstrip()), first + len(field.strip())))
        start += len(field) + 1
    spans = [span for span in spans if not _HINT.fullmatch(line, *span)]
    if spans[1:] and (named := _AID.fullmatch(line, *spans[0])):
        aid = named[0].upper() if named[0].upper() != "N/A" and int(named[0], 16) else None
        del spans[0]
    elif keyword == "factor" and len(spans) >= 4 and _is_label(line[slice(*spans[0])]):
        del spans[0]
    return LineFields(line, keyword, aid, spans, match["factors"] or "", match["bounds"])


def aid_of(line: str) -> str | None:
    """The assignment's ID, even of a line that is wrong in other ways."""
    match = _FIRST_FIELD.match(line)
    return match[1].upper() if match and int(match[1], 16) else None


def without_keys(text: str) -> str:
    """The text with the IDs of work lines and results shortened. Whoever knows one can give that assignment back."""
    return _KEY.sub(r"\1...", text)


def _is_label(field: str) -> bool:
    """Whether it is a word in the AID's place, as mfaktc allows. A mistyped AID is none: it would lose its credit."""
    return bool(_LABEL.fullmatch(field)) and not _DAMAGED_AID.search(field)
