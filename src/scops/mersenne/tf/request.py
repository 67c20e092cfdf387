"""What to search, and whether that can be done."""

from dataclasses import dataclass

from scops.base.errors import InputError
from scops.mersenne.numbers.exponents import check_exponent, whole_number
from scops.mersenne.tf.classes import CLASSES, LARGEST_BITS, LARGEST_EXPONENT, Level

STOPS = ("never", "level", "class")  # in the order of mfaktc's StopAfterFactor


@dataclass(frozen=True)
class TfRequest:
    """The factors between 2^low and 2^high. Making one that cannot be met raises InputError."""

    exponent: int
    low: int
    high: int
    only_class: int | None = None
    stop_after_factor: str = "never"

    def __post_init__(self) -> None:
        for name in ("exponent", "low", "high", *(() if self.only_class is None else ("only_class",))):
            object.__setattr__(self, name, whole_number(getattr(self, name), name))
        if self.stop_after_factor not in STOPS:
            raise InputError(f"stop_after_factor takes never, level or class, not {self.stop_after_factor!r}")
        check_exponent(self.exponent, most=LARGEST_EXPONENT)
        self._check_range()
        if self.only_class is not None:
            self._check_class(self.only_class)

    @property
    def levels(self) -> range:
        """The bit lengths of the factors."""
        return range(self.low + 1, self.high + 1)

    def classes(self, level: Level) -> list[int]:
        return [number for number in level.classes if self.only_class in (None, number)]

    def _check_range(self) -> None:
        named = f"the bit range {self.low}:{self.high}"
        if self.low > self.high:
            raise InputError(f"{named} is reversed: the lower end comes first")
        if self.low < 0:
            raise InputError(f"{named} begins below 0")
        if self.high > LARGEST_BITS:
            raise InputError(f"{named} is too high: scops finds factors up to 2^{LARGEST_BITS}")
        if self.low == self.high:
            raise InputError(f"{named} is empty: factors of {self.high} bits are in {self.high - 1}:{self.high}")

    def _check_class(self, number: int) -> None:
        if not 0 <= number < CLASSES:
            raise InputError(f"there is no class {number}: a class is k mod {CLASSES}, so 0 to {CLASSES - 1}")
        if not any(self.classes(Level(self.exponent, bits)) for bits in reversed(self.levels)):
            others = Level(self.exponent, self.high).classes
            hint = f": the nearest that can is {min(others, key=lambda other: abs(other - number))}" if others else ""
            where = f"of M{self.exponent} between 2^{self.low} and 2^{self.high}"
            raise InputError(f"class {number} cannot hold a factor {where}{hint}")
