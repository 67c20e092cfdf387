"""What tracing finds. It is plain data that needs no device, so a trace from any source can be judged alike."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class TracedLaunch(NamedTuple):
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    seconds: float | None = None  # on the device, if the launch was timed alone


@dataclass
class Trace:
    """Totals over a run of steps."""

    steps: int
    kernels: float = 0.0  # seconds in launches, fills and copies on the device
    transfers: float = 0.0  # seconds in copies to and from the host
    own: float = 0.0  # seconds that the host spent in the step's own code
    launches: list[TracedLaunch] = field(default_factory=list)
    submissions: int = 0  # of single launches, batches, fills and copies on the device
    waits: int = 0
    copies: int = 0  # to and from the host
    transferred_bytes: int = 0
    moved_bytes: int = 0  # by fills and copies on the device
    has_work: bool = False  # some thread queued work, though perhaps not the one that was traced


@dataclass(frozen=True)
class Split:
    """The seconds of a step, by where they go."""

    kernels: float
    gaps: float  # in which the device waits for the host
    transfers: float


@dataclass(frozen=True)
class KernelUsage:
    """The resources that a launch of a kernel takes. None means that the driver does not tell."""

    name: str
    registers: int | None = None  # of a work-item
    spilled_bytes: int | None = None
    local_bytes: int | None = None
    occupancy: float | None = None  # the share of a compute unit's work-items that can be resident
    local_limit: int | None = None  # the most local memory that the API allows a group
    instructions: dict[str, int] | None = field(default=None, hash=False)  # by kind, in NVIDIA's PTX


def split_of(traces: Sequence[Trace], seconds: float) -> Split:
    """The parts add up to `seconds`, the time of a step."""
    kernels = statistics.median(trace.kernels / trace.steps for trace in traces)
    transfers = statistics.median(trace.transfers / trace.steps for trace in traces)
    scale = seconds / (kernels + transfers) if kernels + transfers > seconds else 1.0
    return Split(kernels * scale, max(0.0, seconds - kernels - transfers), transfers * scale)
