"""What a comparison needs of a result file, whichever program wrote it."""

from dataclasses import dataclass, field
from typing import Literal

Bound = Literal["card", "host", "unknown"]
LEAST_MHZ, MOST_MHZ = 10, 100_000


@dataclass(frozen=True)
class Figure:
    test: str  # its identity, without the version
    title: str
    version: str
    arguments: str
    unit: str
    higher_is_better: bool
    bound: Bound
    value: float | None
    problem: str = ""  # why there is no value
    api: str | None = None
    takes_any_api: bool = False  # as its partner's, since its own was the best of its device
    noise: float | None = None  # how far the value may be off, as a share of it, if that is known
    core_mhz: float | None = None
    memory_mhz: float | None = None


@dataclass(frozen=True)
class Side:
    name: str
    device: str | None
    figures: list[Figure]
    notes: list[str] = field(default_factory=list)  # what a reader of the figures should know
