"""What the lines of a work file ask for."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import gmpy2

from scops.base.errors import InputError
from scops.gimps import fields
from scops.gimps.fields import Fields, whole
from scops.mersenne import checkpoints, cofactor
from scops.mersenne.exponents import LARGEST_EXPONENT, check_exponent
from scops.mersenne.pm1.state import check_bounds
from scops.mersenne.tf.request import Request

_OTHER_WORK = {"pplus1": "P+1", "ecm": "ECM", "ecm2": "ECM"}
_REMEMBERED_LINES = 50_000  # a queue of trial factoring can have thousands, and is read again after each


@dataclass(frozen=True)
class Pm1:
    """What a line says of P-1."""

    b1: int | None = None  # None leaves the bound to scops
    b2: int | None = None
    bits: int | None = None  # trial factoring has reached 2^bits; None for the usual depth
    saved: float = 1.0  # the tests that a factor would save


@dataclass(frozen=True)
class Task:
    test: str  # "prp", "ll", "cert", "tf" or "pm1"
    exponent: int
    factors: tuple[int, ...] = ()  # known ones, ascending
    squarings: int = 0  # of a Cert
    aid: str | None = None  # the assignment's ID
    low: int = 0  # trial factoring goes from 2^low to 2^high
    high: int = 0
    pm1: Pm1 | None = None  # of P-1, and of a test that asks for P-1 first
    before: str | None = None  # of the P-1 that a test asks for: that test

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Task":
        pm1 = Pm1(**stored["pm1"]) if stored.get("pm1") else None
        return Task(**{**stored, "factors": tuple(stored["factors"]), "pm1": pm1})

    @property
    def stem(self) -> str:
        """Tasks with the same stem use the same files, and so cannot run at once."""
        return checkpoints.stem(self.test, self.exponent)

    @property
    def pm1_first(self) -> "Task | None":
        """The P-1 that a test asks for. It needs a prime exponent, which the test of a cofactor does not."""
        asks = self.pm1 and self.test != "pm1" and gmpy2.is_prime(self.exponent)
        return replace(self, test="pm1", before=self.test) if asks else None

    @property
    def test_after(self) -> "Task | None":
        return replace(self, test=self.before, before=None) if self.before else None

    def is_same_work(self, other: "Task") -> bool:
        """Whether a result of the one is a result of the other."""
        return self._work == other._work

    @property
    def _work(self) -> tuple[object, ...]:
        bounds = (self.pm1.b1, self.pm1.b2) if self.pm1 and self.test == "pm1" and not self.before else ()
        return self.test, self.exponent, self.factors, self.squarings, self.low, self.before, bounds


@functools.lru_cache(_REMEMBERED_LINES)
def parse(line: str) -> Task | None:
    """None for a comment or a blank. Raises InputError, with the reason, for a line that scops cannot run."""
    if not (found := fields.read(line)):
        return None
    if found.keyword not in _KINDS:
        known = _OTHER_WORK.get(found.keyword)
        raise InputError(f"scops does no {known}" if known else "that is no kind of work that scops knows")
    form, counts, reader = _KINDS[found.keyword]
    factors = found.known_factors()
    if len(found.spans) not in counts or not found.are_numbers or (factors and "factors" not in form):
        raise InputError(f"its fields are not [AID,]{form}, where an AID has 32 hex digits")
    check(task := replace(reader(found), factors=factors, aid=found.aid))
    return task


def check(task: Task) -> None:
    if task.test == "tf":
        Request(task.exponent, task.low, task.high)
        return
    check_exponent(task.exponent, odd_composite=bool(task.factors and task.test == "prp") or task.test == "cert")
    if task.exponent == 2:
        raise InputError("neither test applies to M2, which is 3")
    if task.test == "cert" and not 1 <= task.squarings <= LARGEST_EXPONENT:
        raise InputError(f"a Cert has 1 to {LARGEST_EXPONENT:,} squarings, not {task.squarings}")
    if task.pm1:
        check_bounds(task.pm1.b1, task.pm1.b2)
    cofactor.check_factors(task.exponent, task.factors)


def with_low(line: str, low: int) -> str:
    """For a line of trial factoring."""
    found = fields.read(line)
    assert found
    return found.with_value(1, low)


def with_pm1_done(line: str) -> str:
    """For the line of a test that asks for P-1 first."""
    found = fields.read(line)
    assert found
    return found.with_value(5, 0) if found.keyword.startswith("prp") else found.with_value(2, 1)


def _prp(found: Fields) -> Task:
    values = found.values
    exponent = whole(values[0]) if len(values) == 1 else _mersenne_exponent(values)
    _check_variant(values[6:], found.known_factors())
    return Task("prp", exponent, pm1=_pm1(found, values[4], float(values[5])) if values[4:] else None)


def _ll(found: Fields) -> Task:
    exponent, *rest = found.values
    saved = 0 if len(rest) < 2 or float(rest[1]) else 2 if found.keyword == "test" else 1
    return Task("ll", whole(exponent), pm1=_pm1(found, rest[0], saved) if rest else None)


def _cert(found: Fields) -> Task:
    return Task("cert", _mersenne_exponent(found.values), squarings=whole(found.values[4]))


def _factor(found: Fields) -> Task:
    exponent, low, high = map(whole, found.values)
    return Task("tf", exponent, low=low, high=high)


def _pfactor(found: Fields) -> Task:
    values = found.values
    if len(values) == 3:  # Prime95's old form, whose last field says whether a double check is all that is left
        return Task("pm1", whole(values[0]), pm1=_pm1(found, values[1], 1 if float(values[2]) else 2))
    if not (pm1 := _pm1(found, values[4], float(values[5]))):
        raise InputError("it says that a factor saves no test, so no bounds are worth their cost")
    return Task("pm1", _mersenne_exponent(values), pm1=pm1)


def _pminus1(found: Fields) -> Task:
    """Stage 2 always starts at B1, which covers any `B2_start`."""
    values = found.values
    bits = _bits(values[6]) if values[6:] else None
    return Task("pm1", _mersenne_exponent(values), pm1=Pm1(whole(values[4]), whole(values[5]) or None, bits))


def _pm1(found: Fields, bits: str, saved: float) -> Pm1 | None:
    return Pm1(*found.prefix_bounds(), _bits(bits), saved) if saved > 0 else None


def _bits(value: str) -> int:
    return whole(value.partition(".")[0])


def _mersenne_exponent(values: list[str]) -> int:
    k, b, n, c = values[:4]
    if (float(k), float(b), float(c)) != (1, 2, -1):
        raise InputError(f"{k}*{b}^{n}{float(c):+g} is not a Mersenne number")
    return whole(n)


def _check_variant(values: list[str], factors: tuple[int, ...]) -> None:
    """Zero means the default. Without factors, type 5 is type 1."""
    base, residue_type = [*map(whole, values), 0, 0][:2]
    if base not in (0, 3):
        raise InputError(f"it asks for base {base}, and scops tests to base 3 only")
    if residue_type not in ((0, 5) if factors else (0, 1, 5)):
        raise InputError(f"it asks for residue type {residue_type}, and scops gives type 1, or 5 with known factors")


# By keyword: the form of the fields, how many there may be, and what reads them.
_KINDS: dict[str, tuple[str, tuple[int, ...], Callable[[Fields], Task]]] = {
    **dict.fromkeys(("prp", "prpdc"), ('1,2,p,-1[,bits,saved[,base,type]][,"factors"]', (1, 4, 6, 8), _prp)),
    **dict.fromkeys(("test", "doublecheck"), ("p[,bits,pm1_done]", (1, 2, 3), _ll)),
    "cert": ("1,2,p,-1,squarings", (5,), _cert),
    "factor": ("p,bitlo,bithi", (3,), _factor),
    "pfactor": ('1,2,p,-1,bits,saved[,"factors"]', (3, 6), _pfactor),
    "pminus1": ('1,2,p,-1,B1,B2[,bits[,B2_start]][,"factors"]', (6, 7, 8), _pminus1),
}
