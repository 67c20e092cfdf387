"""What a comparison needs of a result file, whichever program wrote it, and how scops's own files give that."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from scops.bench.results.model import BenchResult, Run
from scops.bench.results.qualify_files import QualifyRun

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


def name_of(run: Run, path: Path) -> str:
    """A label that only repeats the device's name cannot tell two runs apart."""
    return run.label if run.label.strip() not in ("", run.device.name) else path.stem


def side_of(run: Run, name: str) -> Side:
    return Side(name, run.device.name, [_figure(row, run) for row in run.results], run.notes)


def arguments_of(row: BenchResult, run: Run) -> str:
    """A workload that does not state its sizes may still choose smaller ones for a quick run."""
    return row.arguments or ("--quick" if run.quick and row.group == "user" else "")


def _figure(row: BenchResult, run: Run) -> Figure:
    return Figure(
        test=row.workload,
        title=row.workload,
        version=str(row.revision),
        arguments=arguments_of(row, run),
        unit=row.unit,
        higher_is_better=row.higher_is_better,
        bound="unknown" if row.host_bound is None else "host" if row.host_bound else "card",
        value=row.value,
        problem="" if row.valid else f"invalid ({row.error})" if row.error else "invalid",
        api=row.api,
        takes_any_api=isinstance(run, QualifyRun),
        noise=(row.ci95[1] - row.ci95[0]) / 2 / row.value if row.ci95 and row.value else None,
        core_mhz=_plausible(row.core_mhz),
        memory_mhz=_plausible(row.memory_mhz),
    )


def _plausible(mhz: float | None) -> float | None:
    return mhz if mhz and LEAST_MHZ <= mhz <= MOST_MHZ else None
