"""What the lines of a work file ask for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import gmpy2

from scops.base.errors import InputError
from scops.base.quantities import parse_bit_level, parse_bits, parse_exponent, parse_integer, parse_real
from scops.gimps.files import fields
from scops.gimps.files.fields import LineFields
from scops.gimps.files.fields import aid_of as aid_of
from scops.gimps.files.fields import without_keys as without_keys
from scops.mersenne.numbers import cofactor
from scops.mersenne.numbers.exponents import LARGEST_EXPONENT, check_exponent, file_stem
from scops.mersenne.pm1.state import check_bounds
from scops.mersenne.primality import cofactor_power, residue_types
from scops.mersenne.tf.request import TfRequest

_OTHER_WORK = {"pplus1": "P+1", "ecm": "ECM", "ecm2": "ECM"}
_DEEPEST_BITS = 99  # no trial factoring has come near it, and Prime95 writes it for a cofactor
_LARGEST_TRIAL_EXPONENT = 10**7  # beyond it, nobody means a B1 of three digits


@dataclass(frozen=True)
class Pm1:
    """What a line says of P-1."""

    b1: int | None = None  # None leaves the bound to scops
    b2: int | None = None
    bits: int | None = None  # trial factoring has reached 2^bits; None for the usual depth
    saved: float = 1.0  # the tests that a factor would save
    b2_start: int = 0  # an earlier search has covered the primes up to this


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
    is_double_check: bool = False
    residue_type: int = 0  # of a PRP test; 0 for the usual one, which is 1, or 5 with known factors

    @property
    def kind(self) -> str:
        """The kind of work, by which it is matched to a card. A test's P-1 counts as that test."""
        if (self.before or self.test) not in ("prp", "ll"):
            return self.test
        return "cofactor" if self.factors else "double-check" if self.is_double_check else "first-test"

    @property
    def is_ended_by_factor(self) -> bool:
        """Whether it is a test of the whole number, or P-1 whose only purpose is to spare one."""
        is_pfactor = self.test == "pm1" and self.pm1 and not self.pm1.b1
        return not self.factors and (self.test in ("prp", "ll") or bool(is_pfactor))

    @property
    def stem(self) -> str:
        """The start of its files' names. Tasks with the same stem use the same files, and so cannot run at once."""
        return file_stem(self.test, self.exponent)

    @property
    def is_cofactor_power(self) -> bool:
        """Whether it is the test of a cofactor for a residue type that plain squarings cannot give."""
        return self.test == "prp" and bool(self.factors and self.residue_type)

    @property
    def checkpoint_name(self) -> str:
        """What a test is called in its checkpoints."""
        return cofactor_power.checkpoint_name(self.factors) if self.is_cofactor_power else self.test

    @property
    def stems(self) -> list[str]:
        """Those of all steps of its line."""
        return [self.stem, *([file_stem("pm1", self.exponent)] if self.pm1 else [])]

    @property
    def pm1_first(self) -> "Task | None":
        """The P-1 that a test asks for. It needs a prime exponent, which the test of a cofactor does not."""
        asks = self.pm1 and self.test != "pm1" and gmpy2.is_prime(self.exponent)
        return replace(self, test="pm1", before=self.test) if asks else None

    @property
    def test_after(self) -> "Task | None":
        return replace(self, test=self.before, before=None) if self.before else None

    @property
    def work(self) -> tuple[object, ...]:
        """A key that is equal for two tasks if a result of the one is a result of the other."""
        bounds = (
            (self.pm1.b1, self.pm1.b2, self.pm1.b2_start) if self.pm1 and self.test == "pm1" and not self.before else ()
        )
        return self.test, self.exponent, self.factors, self.squarings, self.low, self.before, bounds, self.residue_type


def parse(line: str) -> Task | None:
    """The line's task, or None for a comment or a blank. Raises InputError for a line that scops cannot run."""
    if not (found := fields.read(line)):
        return None
    if found.keyword not in _KINDS:
        known = _OTHER_WORK.get(found.keyword)
        raise InputError(f"scops does no {known}" if known else "that is no kind of work that scops knows")
    form, counts, reader = _KINDS[found.keyword]
    factors = found.known_factors()
    if found.are_numbers:
        found.check_commas(is_odd=len(found.spans) not in counts)
    if len(found.spans) not in counts or not found.are_numbers or (factors and "factors" not in form):
        raise InputError(f"its fields are not [AID,]{form}, where an AID has 32 hex digits")
    if found.bounds and found.keyword in ("cert", "factor", "pminus1"):
        raise InputError("bounds such as B1=500000; go only in front of a test or Pfactor")
    is_double_check = found.keyword in ("prpdc", "doublecheck")
    check(task := replace(reader(found), factors=factors, aid=found.aid, is_double_check=is_double_check))
    return task


def why_not(line: str) -> str | None:
    """The reason why scops cannot run the line, or None if it can."""
    try:
        return None if parse(line) else "it is no work line"
    except InputError as error:
        return str(error)


def check(task: Task) -> None:
    if task.test == "tf":
        TfRequest(task.exponent, task.low, task.high)
        return
    check_exponent(task.exponent, odd_composite=bool(task.factors and task.test == "prp") or task.test == "cert")
    if task.exponent == 2:
        raise InputError("neither test applies to M2, which is 3")
    if task.test == "cert" and not 1 <= task.squarings <= LARGEST_EXPONENT:
        raise InputError(f"a Cert has 1 to {LARGEST_EXPONENT:,} squarings, not {task.squarings}")
    if task.pm1:
        check_bounds(task.pm1.b1, task.pm1.b2 or 2 * task.pm1.b2_start or None)
    cofactor.check_factors(task.exponent, task.factors)


def with_low(line: str, low: int) -> str:
    """A line of trial factoring, changed to start at 2^low."""
    found = fields.read(line)
    assert found
    return found.with_value(1, low)


def with_pm1_done(line: str) -> str:
    """The line of a test that asks for P-1 first, changed to say that it is done."""
    found = fields.read(line)
    assert found
    position, done = (5, 0) if found.keyword.startswith("prp") else (2, 1)
    return found.with_value(position, done) if position < len(found.spans) else line.removeprefix(found.bounds)


def has_unused_bounds(line: str, task: Task) -> bool:
    """Whether the line of a test begins with bounds, though its fields say that P-1 is done."""
    return not task.pm1 and bool((found := fields.read(line)) and found.bounds)


def _prp(found: LineFields) -> Task:
    values = found.values
    exponent = parse_exponent(values[0]) if len(values) == 1 else _mersenne_exponent(found)
    if not values[4:]:
        return Task("prp", exponent, pm1=_pm1_of_prefix(found))
    pm1 = _pm1(found, _bits(found, 4), parse_real(values[5], "the field for tests saved"))
    return Task("prp", exponent, pm1=pm1, residue_type=_residue_type(values[6:], bool(found.known_factors())))


def _ll(found: LineFields) -> Task:
    exponent, *rest = found.values
    bits, saved = _bits(found, 1) if rest else None, 2 if found.keyword == "test" else 1
    if not rest[1:]:
        return Task("ll", parse_exponent(exponent), pm1=_pm1_of_prefix(found, bits, saved))
    is_done = parse_real(rest[1], "the field for P-1 done")
    return Task("ll", parse_exponent(exponent), pm1=_pm1(found, bits, 0 if is_done else saved))


def _cert(found: LineFields) -> Task:
    return Task("cert", _mersenne_exponent(found), squarings=parse_integer(found.values[4], "the field for squarings"))


def _factor(found: LineFields) -> Task:
    exponent, *levels = found.values
    low, high = parse_bits(":".join(levels), "the bit range")
    found.check_commas(is_odd=max(low, high) > _DEEPEST_BITS)
    return Task("tf", parse_exponent(exponent), low=low, high=high)


def _pfactor(found: LineFields) -> Task:
    values = found.values
    if len(values) == 3:  # Prime95's old form, whose last field says whether a double check is all that is left
        saved = 1 if parse_real(values[2], "the field for a double check") else 2
        return Task("pm1", parse_exponent(values[0]), pm1=_pm1(found, _bits(found, 1), saved))
    exponent, bits = _mersenne_exponent(found), _bits(found, 4)
    pm1 = _pm1(found, bits, parse_real(values[5], "the field for tests saved")) or _pm1_of_prefix(found, bits)
    if not pm1:
        raise InputError("it says that a factor saves no test, so no bounds are worth their cost")
    return Task("pm1", exponent, pm1=pm1)


def _pminus1(found: LineFields) -> Task:
    values, exponent = found.values, _mersenne_exponent(found)
    b1, b2 = parse_integer(values[4], "B1"), parse_integer(values[5], "B2")
    found.check_commas(is_odd=0 < b2 < b1 or (b1 < 1000 and exponent > _LARGEST_TRIAL_EXPONENT))
    start = parse_integer(values[7], "B2_start") if values[7:] else 0
    if start > b1 and 0 < b2 <= start:
        raise InputError(f"its B2 = {b2:,} is not above its B2_start = {start:,}")
    bits = _bits(found, 6) if values[6:] else None
    return Task("pm1", exponent, pm1=Pm1(b1, b2 or None, bits, b2_start=start if start > b1 else 0))


def _pm1(found: LineFields, bits: int | None, saved: float) -> Pm1 | None:
    return Pm1(*found.prefix_bounds(), bits, saved) if saved > 0 else None


def _pm1_of_prefix(found: LineFields, bits: int | None = None, saved: float = 1.0) -> Pm1 | None:
    """Bounds ask for P-1, where the line has no field that says it is done."""
    return _pm1(found, bits, saved) if any(found.prefix_bounds()) else None


def _bits(found: LineFields, position: int) -> int:
    """A depth that nobody has reached is more likely a known factor, or a part of the number before it."""
    bits = int(parse_bit_level(found.values[position], "the field for bits"))
    if bits > _DEEPEST_BITS:
        if position == 4:  # it follows the -1
            raise InputError(f"nobody has factored to {bits} bits. Known factors go at the end, in one pair of quotes")
        found.check_commas(is_odd=True)
        raise InputError(f"it is ambiguous: nobody has factored to {bits} bits, so a field is misplaced or split")
    return bits


def _mersenne_exponent(found: LineFields) -> int:
    k, b, n, c = found.values[:4]
    if (form := (parse_real(k, "k"), parse_real(b, "b"), parse_real(c, "c"))) != (1, 2, -1):
        found.check_commas(is_odd=True)
        raise InputError(f"{k}*{b}^{n}{form[2]:+g} is not a Mersenne number")
    return parse_exponent(n)


def _residue_type(values: list[str], has_factors: bool) -> int:
    """Reads the base and the residue type. Zero means the usual one. Without factors, type 5 is type 1."""
    base, residue_type = [*map(parse_integer, values, ("the base", "the residue type")), 0, 0][:2]
    if base not in (0, 3):
        raise InputError(f"it asks for base {base}, and scops tests to base 3 only")
    if residue_type and residue_type not in residue_types.TYPES:
        raise InputError(f"it asks for residue type {residue_type}, and there are only types 1 to 5")
    return 0 if residue_type in (5, residue_types.usual(has_factors)) else residue_type


# By keyword: the form of the fields, how many there may be, and what reads them.
_KINDS: dict[str, tuple[str, tuple[int, ...], Callable[[LineFields], Task]]] = {
    **dict.fromkeys(("prp", "prpdc"), ('1,2,p,-1[,bits,saved[,base,type]][,"factors"]', (1, 4, 6, 8), _prp)),
    **dict.fromkeys(("test", "doublecheck"), ("p[,bits,pm1_done]", (1, 2, 3), _ll)),
    "cert": ("1,2,p,-1,squarings", (5,), _cert),
    "factor": ("p,bitlo,bithi", (3,), _factor),
    "pfactor": ('1,2,p,-1,bits,saved[,"factors"]', (3, 6), _pfactor),
    "pminus1": ('1,2,p,-1,B1,B2[,bits[,B2_start]][,"factors"]', (6, 7, 8), _pminus1),
}
