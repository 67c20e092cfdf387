"""What `scops fold` found. These fields are the keys of its JSON. None means "not available"."""

from dataclasses import dataclass

from scops.bench.results.model import ApiVerdict, Interval
from scops.science.fold.checks import Accuracy


@dataclass(frozen=True)
class Score:
    """One API's score. Unless it is `valid`, it has an `error` and no figures."""

    api: str
    platform: str  # OpenMM's
    precision: str | None
    valid: bool
    error: str | None = None
    ns_per_day: float | None = None
    ci95: Interval | None = None  # of that, from the laps
    scaled_score: float | None = None
    ppd_ratio: float | None = None  # over that of the slowest API
    watts: float | None = None
    joules_per_ns: float | None = None
    celsius: float | None = None  # the highest
    throttling: list[str] | None = None
    steps: int | None = None
    seconds: float | None = None
    accuracy: Accuracy | None = None


@dataclass(frozen=True)
class FoldResult:
    passed: bool
    device: str
    kind: str
    system: str
    description: str
    atoms: int
    openmm: str  # its version
    results: list[Score]
    verdict: ApiVerdict | None
    skipped: dict[str, str]  # by API, why OpenMM cannot use it
    notes: list[str]

    def failure(self) -> str | None:
        return "; ".join(f"{score.api}: {score.error}" for score in self.results if not score.valid) or None
