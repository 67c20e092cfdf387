"""A run of molecular dynamics as text for a terminal."""

from scops.bench.fold.result import FoldResult, Score
from scops.bench.results.text import NOT_AVAILABLE


def headline(run: FoldResult) -> str:
    described = f", {run.description}" if run.description else ""
    return f"{run.system} ({run.atoms:,} atoms{described}) on the {run.kind.upper()} {run.device}, OpenMM {run.openmm}"


def table(run: FoldResult) -> list[list[str]]:
    rows = [["api", "precision", "ns/day", "scaled score", "watts", "joules/ns", "PPD ratio"], *map(_row, run.results)]
    return rows if run.verdict else [row[:-1] for row in rows]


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
