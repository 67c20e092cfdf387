"""What a search is asked for, and how far it has come. A state is plain numbers, so it resumes on any device."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gmpy2 import mpz

from scops.base.errors import InputError
from scops.mersenne.numbers.cofactor import check_factors
from scops.mersenne.numbers.exponents import check_exponent, whole_number

SMALLEST_B1, LARGEST_B1, LARGEST_B2 = 3, 10**8, 10**12


@dataclass(frozen=True)
class Stakes:
    """What decides how much work a factor is worth."""

    trial_factored_bits: float
    tests_saved: float


@dataclass(frozen=True)
class Pm1Task:
    """An exponent and its bounds. Raises InputError for bad ones. With b2 = b1 there is no stage 2."""

    exponent: int
    b1: int
    b2: int
    b2_start: int = 0  # stage 2 leaves out the primes up to this, which an earlier search has covered
    known_factors: tuple[int, ...] = ()
    # Whether a new factor from stage 1 ends the search. It should not where a person has asked for this very B2.
    ends_at_factor: bool = True
    stakes: Stakes | None = None  # with these, stage 2 goes beyond b2 on a device where that pays

    def __post_init__(self) -> None:
        check_exponent(self.exponent)
        check_bounds(self.b1, self.b2)
        if not 0 <= self.b2_start <= self.b2:
            raise InputError(f"stage 2 cannot start at {self.b2_start:,} and end at B2 = {self.b2:,}")
        check_factors(self.exponent, self.known_factors)

    def new(self, factors: Iterable[int]) -> list[int]:
        return sorted(factor for factor in factors if all(known % factor for known in self.known_factors))


def check_bounds(b1: object, b2: object) -> None:
    """Raises InputError for a bound that is out of range. Either may be None."""
    first, second = (None if bound is None else whole_number(bound, name) for bound, name in ((b1, "B1"), (b2, "B2")))
    if first is not None and not SMALLEST_B1 <= first <= LARGEST_B1:
        raise InputError(f"B1 must lie between {SMALLEST_B1} and {LARGEST_B1:,}, not {first:,}")
    if first is not None and second is not None and second < first:
        raise InputError(f"B2 = {second:,} is below B1 = {first:,}: make them equal for stage 1 alone")
    if second is not None and not SMALLEST_B1 <= second <= LARGEST_B2:
        raise InputError(f"B2 must lie between {SMALLEST_B1} and {LARGEST_B2:,}, not {second:,}")


@dataclass(frozen=True)
class EngineInfo:
    """The engine that did the last of the work."""

    device: str = ""
    api: str = ""
    plan: str = ""
    words: int = 0  # in the transform; 0 for GMP


@dataclass(frozen=True)
class Pm1State:
    """A search's progress, which has passed its stage's checks."""

    bits_left: int  # the low bits of stage 1's exponent that `residue` still lacks
    residue: mpz
    factors: tuple[int, ...] | None = None  # all that stage 1's GCD gave, known or not; None until it is taken
    product: mpz | None = None  # of stage 2, over the primes above `b2_start` and up to `covered`
    b2_start: int = 0
    covered: int = 0
    errors: Mapping[str, int] = field(default_factory=dict)  # found and undone so far, by the check that found them
    round_off: float = 0.0  # the largest that was accepted
    engine: EngineInfo = EngineInfo()
    goal: int = 0  # the B2 that was chosen for the last device

    def is_cut_short(self, task: Pm1Task) -> bool:
        """Whether a factor from stage 1 ends the search."""
        return task.ends_at_factor and bool(task.new(self.factors or ()))

    def stage_2_from(self, task: Pm1Task) -> int:
        """The bound up to which the primes need no more work."""
        start = max(task.b1, task.b2_start)
        return max(start, self.covered) if self.b2_start <= start else start

    def stage_2_to(self, task: Pm1Task) -> int:
        return max(task.b2, self.goal) if task.stakes else task.b2

    def is_complete(self, task: Pm1Task) -> bool:
        """Whether the device has nothing left to do."""
        return not self.bits_left and (self.is_cut_short(task) or self.stage_2_from(task) >= self.stage_2_to(task))

    def place(self, task: Pm1Task) -> str:
        if self.bits_left:
            return f"in stage 1 with {self.bits_left:,} squarings left"
        return "before the GCD" if self.is_complete(task) else f"in stage 2 at {self.stage_2_from(task):,}"
