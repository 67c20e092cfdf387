"""The lines of a work file."""

import re
from dataclasses import dataclass, replace

from scops.base.errors import InputError
from scops.mersenne import checkpoints, cofactor
from scops.mersenne.exponents import LARGEST_EXPONENT, check_exponent

_LONGEST_LINE = 3000
_TESTS = {"prp": "prp", "prpdc": "prp", "test": "ll", "doublecheck": "ll", "cert": "cert"}
_OTHER_WORK = {"factor": "trial factoring", "pfactor": "P-1", "pminus1": "P-1", "pplus1": "P+1"}
_OTHER_WORK |= {"ecm": "ECM", "ecm2": "ECM"}
_FORMS = {
    "prp": '[AID,]1,2,p,-1[,bits,saved[,base,type]][,"factors"]',
    "ll": "[AID,]p[,bits,pm1_done]",
    "cert": "[AID,]1,2,p,-1,squarings",
}
_FIELD_COUNTS = {"prp": (1, 4, 6, 8), "ll": (1, 2, 3), "cert": (5,)}
_LINE = re.compile(r'(?:b[12]\s*=[^;]*;\s*)?(?P<keyword>\w+)\s*=(?P<fields>[^"]*)(?:"(?P<factors>[^"]*)"[\s,]*)?')
_COMMENT = re.compile(r"//|\\\\|#")
_HINT = re.compile(r"(fft2?|ext)\s*=.*")  # Prime95's
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")


@dataclass(frozen=True)
class Task:
    test: str  # "prp", "ll" or "cert"
    exponent: int
    factors: tuple[int, ...] = ()  # known ones, ascending
    squarings: int = 0  # of a Cert
    aid: str | None = None  # the assignment's ID

    @property
    def stem(self) -> str:
        """Tasks with the same stem use the same files, and so cannot run at once."""
        return checkpoints.stem(self.test, self.exponent)

    def is_same_work(self, other: "Task") -> bool:
        return replace(self, aid=other.aid) == other


def parse(line: str) -> Task | None:
    """None for a comment or a blank. Raises InputError, with the reason, for a line that scops cannot run."""
    if re.match(r"""['"]\w+=""", line):  # as Windows' echo leaves it
        raise InputError("the whole line is in quotes: remove them")
    if not line[:1].isalnum():
        return None
    if len(line := _COMMENT.split(line)[0].strip()) > _LONGEST_LINE:
        raise InputError(f"the line is longer than {_LONGEST_LINE:,} characters")
    if not (match := _LINE.fullmatch(line.lower())):
        raise InputError("it is not of the form Keyword=fields, with any known factors in one pair of plain quotes")
    if (keyword := match["keyword"]) not in _TESTS:
        known = keyword in _OTHER_WORK
        raise InputError(
            f"scops does no {_OTHER_WORK[keyword]}" if known else "that is no kind of work that scops knows"
        )
    test, (aid, fields) = _TESTS[keyword], _split(match["fields"])
    factors = (
        tuple(sorted(_whole(factor.strip()) for factor in match["factors"].split(","))) if match["factors"] else ()
    )
    are_numbers = all(map(_NUMBER.fullmatch, fields))
    if len(fields) not in _FIELD_COUNTS[test] or not are_numbers or (factors and test != "prp"):
        raise InputError(f"its fields are not {_FORMS[test]}, where an AID has 32 hex digits")
    exponent = _whole(fields[0]) if test == "ll" or len(fields) == 1 else _mersenne_exponent(fields)
    if test == "prp":
        _check_variant(fields[6:], factors)
    task = Task(test, exponent, factors, _whole(fields[4]) if test == "cert" else 0, aid)
    check(task)
    return task


def check(task: Task) -> None:
    check_exponent(task.exponent, odd_composite=bool(task.factors) or task.test == "cert")
    if task.exponent == 2:
        raise InputError("neither test applies to M2, which is 3")
    if task.test == "cert" and not 1 <= task.squarings <= LARGEST_EXPONENT:
        raise InputError(f"a Cert has 1 to {LARGEST_EXPONENT:,} squarings, not {task.squarings}")
    cofactor.check_factors(task.exponent, task.factors)


def _split(text: str) -> tuple[str | None, list[str]]:
    fields = [field.strip() for field in re.sub(r"[\s,]+$", "", text).split(",")]
    aid = None
    if re.fullmatch(r"[0-9a-f]{32}|n/a|0", fields[0]) and fields[1:]:
        first = fields.pop(0)
        aid = first.upper() if first != "n/a" and int(first, 16) else None
    return aid, [field for field in fields if not _HINT.fullmatch(field)]


def _whole(field: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", field):
        raise InputError(f"{field[:40]!r} is not a whole number")
    return int(field)


def _mersenne_exponent(fields: list[str]) -> int:
    k, b, n, c = fields[:4]
    if (float(k), float(b), float(c)) != (1, 2, -1):
        raise InputError(f"{k}*{b}^{n}{float(c):+g} is not a Mersenne number")
    return _whole(n)


def _check_variant(fields: list[str], factors: tuple[int, ...]) -> None:
    """Zero means the default. Without factors, type 5 is type 1."""
    base, residue_type = [*map(_whole, fields), 0, 0][:2]
    if base not in (0, 3):
        raise InputError(f"it asks for base {base}, and scops tests to base 3 only")
    if residue_type not in ((0, 5) if factors else (0, 1, 5)):
        raise InputError(f"it asks for residue type {residue_type}, and scops gives type 1, or 5 with known factors")
