"""A run as text for a terminal: the verdict, the table, and then the reasons."""

import collections
import math
import statistics
from collections.abc import Sequence

from scops.bench.results.model import ApiVerdict, BenchResult, Run
from scops.bench.results.why import absences, without_absences
from scops.bench.suite.builtin import WHOLE_JOBS
from scops.bench.wording import counted

NOT_AVAILABLE = "not available"
DRAWS = {"tie": "tied", "undecided": "too close to call"}
_FEW = 8  # workloads, for which every reason is shown
_VARIANTS = {"julia-readback": "julia"}


def applications(run: Run) -> set[str]:
    """The workloads that are whole jobs. A variant of another one does not count a second time."""
    names = {result.workload for result in run.results if result.group in (*WHOLE_JOBS, "user")}
    return {name for name in names if _VARIANTS.get(name) not in names}


def counted_verdicts(run: Run, compared: Sequence[ApiVerdict]) -> tuple[list[ApiVerdict], str]:
    """The verdicts that a headline counts, and their name. Other tests count only if there is no application."""
    names = applications(run)
    chosen = [verdict for verdict in compared if verdict.workload in names]
    return (chosen, "application") if 0 < len(chosen) < len(compared) else (list(compared), "")


def headline(run: Run) -> str:
    compared, noun = counted_verdicts(run, [verdict for verdict in run.verdicts if verdict.time_ratio])
    wins = collections.Counter(verdict.winner for verdict in compared if verdict.winner)
    outcomes = collections.Counter[str](verdict.outcome for verdict in compared)
    parts = [f"{api} wins {count}" for api, count in wins.most_common()]
    parts += [f"{outcomes[key]} {words}" for key, words in DRAWS.items() if outcomes[key]]
    said = [f"Of {counted(len(compared), noun or 'workload')}, {', '.join(parts)}."] if compared else []
    if len(apis := list(run.device.software)) == 1:
        said.append(f"Only {apis[0]} ran, so there is nothing to compare.")
    elif len(apis) == 2 and len(ratios := _application_ratios(compared, run.results, apis[0])) > 1:
        mean = statistics.geometric_mean(ratios)
        faster, slower = apis if mean >= 1 else apis[::-1]
        said.append(f"On the applications, {slower} takes {max(mean, 1 / mean):.2f} times as long as {faster}.")
    if invalid := sum(not result.valid for result in run.results):
        said.append(f"{counted(invalid, 'result')} {'is' if invalid == 1 else 'are'} INVALID.")
    return f"{run.device.name}: {' '.join(said) or 'Nothing could be compared.'}"


def table(run: Run) -> list[list[str]]:
    apis = list(run.device.software)
    results = {(result.workload, result.api): result for result in run.results}
    rows = [["workload", "verdict", "unit", *apis, "watts"]]
    for verdict in run.verdicts:
        own = [results.get((verdict.workload, api)) for api in apis]
        known = [result for result in own if result]
        unit = next((result.unit for result in known if result.valid), known[0].unit)
        watts = [f"{result.watts:.0f}" if result and result.watts else "-" for result in own]
        power = NOT_AVAILABLE if set(watts) == {"-"} else " / ".join(watts)
        rows.append([verdict.workload, _outcome(verdict, known), unit, *map(_figure, own), power])
    has_watts = any(result.watts for result in run.results)
    return rows if has_watts else [row[:-1] for row in rows]


def reasons(run: Run) -> list[str]:
    """The lines below the table. A long run shows only the reasons that say more than the table does."""
    invalid = {result.workload for result in run.results if not result.valid}
    groups = {result.workload: result.group for result in run.results}
    lines = absences(run.device.unusable) if any(verdict.outcome == "only_api" for verdict in run.verdicts) else []
    lines += [
        f"{verdict.workload}: {without_absences(verdict.why, run.device.unusable)}"
        for verdict in run.verdicts
        if len(run.verdicts) <= _FEW
        or verdict.workload in invalid
        or groups[verdict.workload] in (*WHOLE_JOBS, "user")
        or (verdict.winner and groups[verdict.workload] == "card")
    ]
    lines += [f"{name}: skipped: {reason}" for name, reason in run.skipped.items()]
    if run.device.kind == "cpu" and "transfers" in groups.values():
        lines.append("On a CPU, transfers are copies within the host's memory, and not the speed of a bus.")
    if run.results and not any(result.watts for result in run.results):
        lines.append(f"Watts and joules: {NOT_AVAILABLE}.")
    return lines + run.notes


def _application_ratios(compared: Sequence[ApiVerdict], results: Sequence[BenchResult], first: str) -> list[float]:
    """The other API's time over that of `first`."""
    names = {result.workload for result in results if result.group in WHOLE_JOBS}
    return [(v.time_ratio or 1) ** (1 if v.faster == first else -1) for v in compared if v.workload in names]


def _outcome(verdict: ApiVerdict, results: Sequence[BenchResult]) -> str:
    valid = [result.api for result in results if result.valid]
    if verdict.winner:
        return f"{verdict.winner} {verdict.time_ratio:.2f}x"
    if len(valid) < 2:
        return f"only {valid[0]}" if valid else "none valid"
    return "tie" if verdict.outcome == "tie" else "too close"


def _figure(result: BenchResult | None) -> str:
    if not result:
        return NOT_AVAILABLE
    if not result.value or not result.ci95:
        return "INVALID"
    value, (low, high) = result.value, result.ci95
    decimals = max(0, 3 - math.floor(math.log10(value)))
    number = f"{value:,.{decimals}f}" if 1e-4 <= value < 1e9 else f"{value:.3e}"
    return f"{number} ±{max(value - low, high - value) / value:.1%}"
