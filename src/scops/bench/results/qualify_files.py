"""The file of `scops qualify` as a run with one row, so that `diff` and `report` take it like one of `scops bench`."""

from dataclasses import dataclass, field

from scops.bench.results.model import BenchResult, CardFacts, Interval, Run
from scops.science.fold.names import BUILT_IN

FORMAT, VERSION = "scops qualify", 1


class QualifyRun(Run):
    """A run of `scops qualify`. Its API was the best of its device, so it may be compared with any other."""


@dataclass(frozen=True)
class StoredScore:
    api: str
    valid: bool
    precision: str | None = None
    ns_per_day: float | None = None
    ci95: Interval | None = None
    watts: float | None = None
    throttling: list[str] | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class QualificationCheck:
    name: str
    passed: bool | None  # None if an earlier one failed
    detail: str


@dataclass(frozen=True)
class QualifyFile:
    """The keys that are read."""

    scops: str
    created: str
    host: str
    software: str
    device: str
    kind: str
    system: str
    atoms: int
    passed: bool
    results: list[StoredScore]
    checks: list[QualificationCheck]
    label: str = ""
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_run(self) -> QualifyRun:
        failures = "; ".join(check.detail for check in self.checks if check.passed is False)
        verdict = "The device passed scops qualify." if self.passed else f"The device FAILED scops qualify: {failures}."
        card = CardFacts(self.device, self.kind, {score.api: self.software for score in self.results}, self.skipped)
        rows, seconds = list(map(self._row, self.results)), sum(score.seconds or 0 for score in self.results)
        names = self.scops, self.created, self.label
        return QualifyRun(*names, False, seconds, self.host, card, rows, [], notes=[verdict, *self.notes])

    def _row(self, score: StoredScore) -> BenchResult:
        """The row that `scops bench fold` would have. A device that gave a wrong answer in any check has no speed."""
        system = self.system if self.system in BUILT_IN else f"{self.system} ({self.atoms:,} atoms)"
        wrong = [check.detail for check in self.checks if check.passed is False and check.name != "speed"]
        is_valid = score.valid and not wrong
        return BenchResult(
            "fold",
            score.api,
            "ns/day",
            is_valid,
            tests="Sustained molecular dynamics on OpenMM, by `scops qualify`.",
            group="science",
            arguments=f"{system}, {f'{score.precision} precision' if score.precision else 'CPU platform'}",
            host_bound=self.kind == "cpu",
            error="; ".join(wrong) or None,
            value=score.ns_per_day if is_valid else None,
            ci95=score.ci95 if is_valid else None,
            watts=score.watts,
            throttling=score.throttling,
        )
