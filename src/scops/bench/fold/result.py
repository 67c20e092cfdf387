"""What `scops fold` found, and its text. The fields are the keys of its JSON. None means "not available"."""

from dataclasses import dataclass

from scops.bench.results.model import ApiVerdict, Interval
from scops.bench.results.text import NOT_AVAILABLE
from scops.bench.wording import time_taken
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
    frame_seconds: float | None = None  # for a hundredth of the unit
    unit_seconds: float | None = None  # if core.xml gives its length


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


def headline(run: FoldResult) -> str:
    described = f", {run.description}" if run.description else ""
    return f"{run.system} ({run.atoms:,} atoms{described}) on the {run.kind.upper()} {run.device}, OpenMM {run.openmm}"


def table(run: FoldResult) -> list[list[str]]:
    rows = [["api", "precision", "ns/day", "scaled score", "watts", "joules/ns", "PPD ratio"], *map(_row, run.results)]
    rows = rows if run.verdict else [row[:-1] for row in rows]
    if any(score.unit_seconds for score in run.results):
        rows[0] += ["frame", "unit"]
        for row, score in zip(rows[1:], run.results, strict=True):
            row += [time_taken(each) if each else "-" for each in (score.frame_seconds, score.unit_seconds)]
    return rows


def remarks(run: FoldResult) -> list[str]:
    lines = []
    for score in run.results:
        if seen := score.accuracy:
            energies = f"{seen.potential_energy:,.3f} kJ/mol against the reference's {seen.reference_energy:,.3f}"
            lines.append(f"{score.api} passed every check: {energies}, forces within {seen.force_error:.2g} kJ/mol/nm.")
        else:
            lines.append(f"{score.api} FAILED, and has no score.")
        if score.throttling and not run.verdict:
            lines.append(f"The card slowed itself down ({', '.join(score.throttling)}).")
    lines += [run.verdict.why] if run.verdict else []
    return [*lines, *(f"{api} took no part: {reason}" for api, reason in run.skipped.items()), *run.notes]


def _row(score: Score) -> list[str]:
    figures = score.ns_per_day, score.scaled_score, score.watts, score.joules_per_ns, score.ppd_ratio
    return [score.api, score.precision or "-", *(_figure(each) if score.valid else "-" for each in figures)]


def _figure(value: float | None) -> str:
    return NOT_AVAILABLE if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
