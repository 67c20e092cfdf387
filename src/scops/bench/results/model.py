"""What a run of `scops bench` found. These fields are the keys of its JSON. None means "not available"."""

from dataclasses import dataclass, field
from typing import Literal

from scops.runtime.tracing.trace import KernelUsage, Split

Interval = tuple[float, float]
VerdictKind = Literal["winner", "tie", "undecided", "only_api"]


@dataclass(frozen=True)
class BenchResult:
    """One workload through one API. Unless it is `valid`, it has an `error` and no figures."""

    workload: str
    api: str
    unit: str
    valid: bool
    tests: str = ""  # what it really tests
    group: str = "user"
    revision: int = 1
    arguments: str = ""
    host_bound: bool | None = None
    higher_is_better: bool = True
    error: str | None = None
    value: float | None = None
    ci95: Interval | None = None
    seconds: float | None = None  # of a step
    joules: float | None = None  # of a step
    watts: float | None = None
    core_mhz: float | None = None
    memory_mhz: float | None = None
    throttling: list[str] | None = None
    host_cores: float | None = None  # the host's CPU time over the time that passed
    flops: float | None = None  # of a step
    nbytes: float | None = None
    split: Split | None = None
    kernels: list[KernelUsage] = field(default_factory=list)
    processes: int = 1  # in which it was timed


@dataclass(frozen=True)
class ApiVerdict:
    """The ratios are of `slower` over `faster`, the two best APIs."""

    workload: str
    outcome: VerdictKind
    winner: str | None
    why: str
    faster: str | None = None
    slower: str | None = None
    time_ratio: float | None = None
    ci95: Interval | None = None
    power_ratio: float | None = None
    energy_ratio: float | None = None


@dataclass(frozen=True)
class CardFacts:
    name: str
    kind: str
    software: dict[str, str]  # by usable API
    unusable: dict[str, str] = field(default_factory=dict)  # the reason, by API
    compute_units: int | None = None
    memory_bytes: int | None = None
    limit_watts: float | None = None
    idle_watts: float | None = None


@dataclass(frozen=True)
class PowerSample:
    seconds: float  # since the run began
    watts: float
    workload: str | None
    api: str | None


@dataclass(frozen=True)
class Run:
    scops: str  # its version
    created: str  # ISO 8601, in UTC
    label: str
    quick: bool
    seconds: float
    host: str  # its processor and system
    device: CardFacts
    results: list[BenchResult]
    verdicts: list[ApiVerdict]
    skipped: dict[str, str] = field(default_factory=dict)  # why the device cannot have a workload at all
    power: list[PowerSample] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)  # by workload: a small PNG, in base 64
    notes: list[str] = field(default_factory=list)  # what a reader of the figures should know
