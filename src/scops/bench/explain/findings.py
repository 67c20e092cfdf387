"""What the experiments measure, and what the rules make of it. All of it is plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scops.runtime.tracing.trace import Split

Limit = Literal["memory", "fp32", "fp64", "integer", "transfers", "launches", "host", "mixed"]
UNITS = ("memory", "cache", "fp32", "fp64", "logic", "products", "special")  # in the order of contention.cl


@dataclass(frozen=True)
class ContentionTrial:
    """Seconds in a step, for one kernel and the load on one unit."""

    alone: float  # of the load without the kernel
    added: float  # what it adds to the kernel


@dataclass(frozen=True)
class KernelFindings:
    name: str
    seconds: float  # of all its launches in a step
    launches: float  # in a step
    work_items: int
    groups: int
    array_bytes: int
    reading_seconds: float  # that as many readings of its arrays take
    mix: Mapping[str, float]  # estimated operations of a work-item: fp32, fp64, integer and access
    trials: Mapping[str, ContentionTrial] = field(default_factory=dict)  # by unit
    grafted_seconds: float = 0.0  # of the instrumented kernel, with no load; the name is a stored JSON key
    obstacle: str | None = None  # why there are no trials

    def demands(self) -> dict[str, float]:
        """The share of the kernel's time that did not overlap with a load that filled a unit, for each unit."""
        return {unit: 1 + (trial.added - trial.alone) / self.grafted_seconds for unit, trial in self.trials.items()}


@dataclass(frozen=True)
class StepFindings:
    """The measurements of one step."""

    seconds: float
    split: Split
    own_seconds: float  # in the workload's own code on the host
    launches: float
    submissions: float  # calls that queue work: a batch is one
    waits: float
    copies: float  # to and from the host
    transferred_bytes: float
    moving_seconds: float  # in fills and copies on the device, which `split.kernels` includes
    compute_units: int
    cache_bytes: int
    is_cpu: bool
    kernels: list[KernelFindings] = field(default_factory=list)  # those that matter, the longest first
    disturbed_seconds: float = 0.0  # more than `seconds` that a step was seen to take, for no reason of its own


@dataclass(frozen=True)
class KernelLimit:
    name: str
    share: float  # of the step
    limit: Limit


@dataclass(frozen=True)
class Explanation:
    """The answer of `scops explain`. These fields are the keys of the JSON."""

    workload: str
    device: str
    api: str
    limit: Limit
    evidence: list[str]
    seconds: float  # of a step
    split: Split | None  # None where the kernels are another library's
    kernels: list[KernelLimit]
