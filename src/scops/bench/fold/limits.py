"""From the measurements of `scops explain fold` to a limit and its evidence. These are pure functions."""

from collections.abc import Iterator
from dataclasses import dataclass

from scops.bench.explain.findings import Limit
from scops.runtime.sensors import Reading
from scops.runtime.tuning.timing import time_text

_DOMINANT = 0.6  # of a step
_STARVED_LOAD, _BUSY_HOST = 0.4, 0.8
_BUSY_MEMORY, _IDLE_MEMORY = 0.6, 0.3  # as for `scops watch`
_CONCLUSIONS: dict[Limit, str] = {
    "launches": "Most of a step does not grow with the system. What would help: a larger system, a second task on the "
    "card, or an API with cheaper launches. A faster card would do little.",
    "host": "The card mostly idles while the host works on something that grows with the system. What would help: a "
    "faster or less busy CPU.",
    "fp64": "Most of a step goes to mixed precision's FP64. What would help: more FP64 units, or single precision.",
    "memory": "It is probably limited by memory, whose controller is busy. What would help: faster memory.",
    "fp32": "It is probably limited by FP32 arithmetic, which the forces between near pairs mostly are. What would "
    "help: a higher core clock or more compute units.",
    "mixed": "These experiments find no limit that holds most of a step. Begin with the largest part above.",
}


@dataclass(frozen=True)
class FoldFindings:
    """What the experiments measured. Times are those of one step of dynamics."""

    atoms: int
    seconds: float
    no_pme_seconds: float  # with a reaction field in its place
    host_cores: float
    reading: Reading
    other_size: tuple[int, float] | None = None  # the atoms and the time of a like system; None on a CPU
    single_seconds: float | None = None  # in single precision, if the run was in mixed

    @property
    def fixed(self) -> float:
        """The share of a step that is left where the line through both sizes meets no atoms."""
        atoms, seconds = self.other_size or (0, 0.0)
        return self._share(self.seconds - self.atoms * (seconds - self.seconds) / (atoms - self.atoms))

    @property
    def pme(self) -> float:
        return self._share(self.seconds - self.no_pme_seconds)

    @property
    def fp64(self) -> float:
        return self._share(self.seconds - (self.single_seconds or self.seconds))

    @property
    def pairs(self) -> float:
        """What no experiment took away. The others overlap, so this is a lower bound."""
        return max(0.0, 1 - self.fixed - self.pme - self.fp64)

    def _share(self, seconds: float) -> float:
        return min(max(seconds / self.seconds, 0.0), 1.0)


def judge(findings: FoldFindings) -> Limit:
    load, memory_load = findings.reading.load, findings.reading.memory_load or 0
    if findings.fixed >= _DOMINANT:
        return "launches"
    if load is not None and load <= _STARVED_LOAD:  # a busy host alone means nothing: drivers spin while they wait
        return "host" if findings.host_cores >= _BUSY_HOST else "mixed"
    if findings.fp64 >= _DOMINANT:
        return "fp64"
    if memory_load >= _BUSY_MEMORY:
        return "memory"
    return "fp32" if findings.pairs >= _DOMINANT and memory_load <= _IDLE_MEMORY else "mixed"


def evidence(findings: FoldFindings) -> list[str]:
    return [*_experiments(findings), *_sensors(findings), _CONCLUSIONS[judge(findings)]]


def _experiments(findings: FoldFindings) -> Iterator[str]:
    yield (
        f"A step of {findings.atoms:,} atoms takes {time_text(findings.seconds)}. The kernels are OpenMM's, which "
        "scops cannot look into, so it changes one thing at a time."
    )
    if findings.other_size:
        atoms, seconds = findings.other_size
        yield (
            f"With {atoms:,} atoms it takes {time_text(seconds)}, so {findings.fixed:.0%} of it does not grow with the "
            "system: launches, waits, and kernels too small to fill the card."
        )
    else:
        yield "This is OpenMM's own CPU platform, which uses no OpenCL driver and launches nothing."
    without = time_text(findings.no_pme_seconds)
    yield f"With a reaction field in place of PME it takes {without}: PME costs {findings.pme:.0%}."
    if findings.single_seconds:
        yield f"In single precision it takes {time_text(findings.single_seconds)}: FP64 costs {findings.fp64:.0%}."
    yield f"That leaves at least {findings.pairs:.0%} for the forces between near pairs, bonds and constraints."


def _sensors(findings: FoldFindings) -> Iterator[str]:
    reading = findings.reading
    yield f"The process keeps {findings.host_cores:.2f} of the host's cores busy."
    if reading.load is not None:
        memory = "" if reading.memory_load is None else f", and its memory controller for {reading.memory_load:.0%}"
        yield f"The card has work for {reading.load:.0%} of the time{memory}."
    elif findings.other_size:
        yield "The card has no load sensor, so a limit in its memory or in the host would not show."
    if reading.watts and reading.limit_watts:
        yield f"It draws {reading.watts:.0f} W of the {reading.limit_watts:.0f} W that it may."
    if reading.throttling:
        yield f"It slowed itself down ({', '.join(reading.throttling)})."
