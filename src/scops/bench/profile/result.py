"""What `scops profile` found, and its file. The fields are the keys of its JSON."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scops.base.errors import InputError
from scops.bench.explain.findings import Limit
from scops.bench.results import file as result_files
from scops.bench.results.model import Interval
from scops.runtime.tracing.trace import Split

FORMAT, VERSION = "scops profile", 1


@dataclass(frozen=True)
class ApiReplay:
    """One launch through one API. It has a time only if its answer `agrees` with the program's."""

    api: str
    agrees: bool | None  # None if it did not run
    seconds: float | None = None
    ci95: Interval | None = None
    problem: str | None = None


@dataclass(frozen=True)
class ProfiledKernel:
    name: str
    calls: int
    seconds: float  # of all calls
    limit: Limit | None = None  # only the heaviest are examined
    apis: list[ApiReplay] = field(default_factory=list)  # the program's own comes first
    verdict: str | None = None  # of the replay, or why there was none


@dataclass(frozen=True)
class CallTotals:
    calls: int = 0
    seconds: float = 0.0
    bytes: int = 0


@dataclass(frozen=True)
class Profile:
    scops: str
    created: str  # ISO 8601, in UTC
    program: str
    status: int | None  # None where scops did not run the program
    seconds: float | None
    device: str | None = None  # the busiest
    platform: str | None = None
    limit: Limit | None = None
    evidence: list[str] = field(default_factory=list)
    split: Split | None = None  # of the time from the first command to the last, without builds and captures
    idle_seconds: float = 0.0
    kernels: list[ProfiledKernel] = field(default_factory=list)  # the heaviest first
    transfers: CallTotals = CallTotals()
    moves: CallTotals = CallTotals()  # fills and copies within the device
    builds: CallTotals = CallTotals()
    time_ratios: dict[str, float] = field(
        default_factory=dict
    )  # by API, of the whole split if replayed kernels used it
    timeline: list[tuple[float, float]] = field(default_factory=list)  # kernels' and transfers' shares of equal parts
    timeline_seconds: float = 0.0
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION, **dataclasses.asdict(self)}


@dataclass(frozen=True)
class _Versioned:
    version: int


def parse_profile(text: str, path: Path) -> Profile | None:
    """None for another kind of result file. Raises InputError."""
    content = result_files.parse_json(text, path) if FORMAT in text else None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        return None
    try:
        if (version := result_files.convert(content, _Versioned).version) > VERSION:
            raise InputError(f"{path} has profile format {version} and this scops reads up to {VERSION}: upgrade scops")
        return result_files.convert(content, Profile)
    except result_files.UnfitContent as error:
        raise InputError(f"{path} is damaged: {error}") from None
