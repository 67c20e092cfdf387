"""From measurements to a limit. These are pure functions, so they can be tried on stored and simulated cards."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from scops.bench.explain.findings import KernelFindings, Limit, StepFindings

Reason = Literal[
    "contention",
    "shared_unit",
    "reading",
    "accesses",
    "source",
    "several",
    "cache",
    "special",
    "latency",
    "few",
    "brief",
    "unknown",
]

_DOMINANT, _CLEAR_LEAD = 0.6, 0.5  # shares of a step. The second does if it is twice the next.
_PACING = 0.8  # of a step: a host that is busy for so long sets the pace, whatever runs meanwhile
_STARVED = 0.15
_TRACING_SECONDS = 1.5e-6  # of a call, which the tracer cannot tell from the workload's own code

_BUSY = 0.55  # a unit with less demand than this is not the limit
_RIVAL = 0.85  # of the highest demand: a unit that is as busy shares the limit
_NO_OVERLAP = 0.7  # where even the idlest unit shows this, the loads have told nothing
_IMPOSSIBLE = 1.75  # arithmetic evicts nothing, so its demand is beyond 1 only where another program cut in
_DISTORTED = 1.5  # the instrumented kernel's time over the original's
_BRIEF_SECONDS = 3e-6  # of a launch: about what starting and ending one takes
_FEW_ITEMS = 128  # for each compute unit of a card: one sub-group for each of its schedulers
_SLIGHT_READING, _STREAMING, _PARTLY_USED = 0.1, 0.45, 2.5  # reading the arrays, over the kernel's time
_OPERATIONS_PER_ACCESS, _BEYOND_NEAR_CACHES = 6, 8 << 20
_MOST_OPERATIONS = 0.6
_ARITHMETIC: tuple[Limit, ...] = ("fp32", "fp64", "integer")


class Judgement(NamedTuple):
    limit: Limit
    reason: Reason
    rivals: tuple[str, ...] = ()  # the units or types that share the limit


def judge(findings: StepFindings) -> Limit:
    if is_paced_by_host(findings):
        return "host"
    (limit, first), (_, second), *_ = sorted(shares(findings).items(), key=lambda item: -item[1])
    return limit if first >= _DOMINANT or first >= max(_CLEAR_LEAD, 2 * second) else "mixed"


def shares(findings: StepFindings) -> dict[Limit, float]:
    """The part of a step that each limit accounts for. Kernels too short to examine are left out."""
    seconds: dict[Limit, float] = defaultdict(float)
    seconds["transfers"], seconds["memory"] = findings.split.transfers, findings.moving_seconds
    own, gaps = own_seconds(findings), findings.split.gaps
    # A host that never waits is busy all through the step, with its own code or with launching.
    busy = gaps if findings.waits or findings.copies else findings.seconds
    # The larger part takes all, unless there are waits: and waking from one is slower after a long pause.
    seconds["host"] = gaps if 2 * own >= busy else own if findings.waits else 0.0
    seconds["launches"] = gaps - seconds["host"]
    for kernel in findings.kernels:
        seconds[judge_kernel(kernel, findings).limit] += kernel.seconds
    return {limit: part / findings.seconds for limit, part in seconds.items()}


def own_seconds(findings: StepFindings) -> float:
    calls = findings.submissions + 4 * (findings.waits + findings.copies)
    return min(max(0.0, findings.own_seconds - _TRACING_SECONDS * calls), findings.seconds)


def is_paced_by_host(findings: StepFindings) -> bool:
    if not findings.submissions and not findings.copies:
        return True
    return own_seconds(findings) >= _PACING * findings.seconds and findings.split.gaps >= _STARVED * findings.seconds


def judge_kernel(kernel: KernelFindings, findings: StepFindings) -> Judgement:
    if is_brief(kernel):
        return Judgement("launches", "brief")
    if not findings.is_cpu and is_sparse(kernel, findings.compute_units):
        return Judgement("mixed", "few")
    demands = net_demands(kernel)
    return _by_contention(kernel, demands, findings.cache_bytes) if demands else _without_contention(kernel)


def is_brief(kernel: KernelFindings) -> bool:
    return kernel.seconds < _BRIEF_SECONDS * kernel.launches


def is_sparse(kernel: KernelFindings, compute_units: int) -> bool:
    return 2 * kernel.groups <= compute_units or kernel.work_items < _FEW_ITEMS * compute_units


def net_demands(kernel: KernelFindings) -> dict[str, float]:
    """The demands, less what even the idlest unit shows, as no overlap is perfect. Empty if they tell nothing."""
    demands = kernel.demands()
    floor = max(0.0, min(demands.values(), default=1.0))
    is_too_light = any(trial.alone < kernel.seconds for trial in kernel.trials.values())
    is_disturbed = any(demand > _IMPOSSIBLE for unit, demand in demands.items() if unit not in ("memory", "cache"))
    if floor >= _NO_OVERLAP or is_too_light or is_disturbed or kernel.grafted_seconds > _DISTORTED * kernel.seconds:
        return {}
    return {unit: min(max(0.0, (demand - floor) / (1 - floor)), 1.0) for unit, demand in demands.items()}


def _by_contention(kernel: KernelFindings, demands: Mapping[str, float], cache_bytes: int) -> Judgement:
    by_type = {"fp32": demands["fp32"], "fp64": demands.get("fp64", 0.0)}
    by_type["integer"] = max(demands["logic"], demands["products"])
    busy = {"arithmetic": max(by_type.values()), **{unit: demands[unit] for unit in ("memory", "cache", "special")}}
    reading = kernel.reading_seconds / kernel.seconds
    is_streaming = 1.5 * _STREAMING <= reading <= _PARTLY_USED
    # A memory load also evicts what a kernel keeps in the caches, and hides little behind few work-items. So a kernel
    # whose arrays are quickly read needs more to be called bound by memory.
    if reading < _SLIGHT_READING and (kernel.array_bytes <= cache_bytes or busy["arithmetic"] >= _BUSY):
        busy["memory"] = 0.0
    top = max(busy.values())
    if top < _BUSY:
        return Judgement("memory", "reading") if is_streaming else Judgement("mixed", "latency")
    rivals = [unit for unit, demand in busy.items() if demand >= _RIVAL * top]
    if "memory" in rivals:  # what comes from memory passes through the cache
        if "arithmetic" not in rivals or (is_streaming and busy["memory"] > busy["arithmetic"]):
            return Judgement("memory", "contention")
        return Judgement("mixed", "several", ("memory", "arithmetic"))
    if "arithmetic" not in rivals:
        return Judgement("mixed", "cache" if "cache" in rivals else "special")
    if "cache" in rivals and busy["cache"] > busy["arithmetic"]:
        return Judgement("mixed", "several", ("cache", "arithmetic"))
    return _type_of_arithmetic(kernel, by_type)


def _type_of_arithmetic(kernel: KernelFindings, demands: Mapping[str, float]) -> Judgement:
    """On many cards an FP32 load takes every slot for an instruction, so work of any type shows in it."""
    top = max(demands.values())
    rivals = [kind for kind in _ARITHMETIC if demands[kind] >= _RIVAL * top]
    half_busy = [kind for kind in _ARITHMETIC if demands[kind] >= top / 2] if demands["fp32"] == top else []
    for kinds in rivals, half_busy:  # the source is only an estimate, so it chooses among the busiest first
        if len(kinds) > 1 and (leader := _leader(kernel.mix, kinds)):
            return Judgement(leader, "shared_unit", tuple(kinds))
    if len(rivals) > 1:
        return Judgement("mixed", "several", tuple(rivals))
    if rivals == ["fp32"] and kernel.mix and not kernel.mix.get("fp32"):  # then it is other instructions that showed
        leader = _leader(kernel.mix, list(_ARITHMETIC))
        return Judgement(leader, "shared_unit", _ARITHMETIC) if leader else Judgement("mixed", "several", _ARITHMETIC)
    return Judgement(rivals[0], "contention")


def _without_contention(kernel: KernelFindings) -> Judgement:
    reading = kernel.reading_seconds / kernel.seconds
    if _STREAMING <= reading <= _PARTLY_USED:
        return Judgement("memory", "reading")
    operations, accesses = sum(kernel.mix.get(kind, 0) for kind in _ARITHMETIC), kernel.mix.get("access", 0)
    if accesses and operations <= _OPERATIONS_PER_ACCESS * accesses:
        if kernel.array_bytes >= _BEYOND_NEAR_CACHES or 2 * _SLIGHT_READING <= reading <= _PARTLY_USED:
            return Judgement("memory", "accesses")
        if operations <= 2 * accesses:
            return Judgement("mixed", "cache")
    if leader := _leader(kernel.mix, list(_ARITHMETIC)):
        return Judgement(leader, "source")
    present = tuple(kind for kind in _ARITHMETIC if kernel.mix.get(kind, 0) > operations / 5)
    return Judgement("mixed", "several", present) if operations else Judgement("mixed", "unknown")


def _leader(mix: Mapping[str, float], kinds: list[Limit]) -> Limit | None:
    leader, total = max(kinds, key=lambda kind: mix.get(kind, 0)), sum(mix.get(kind, 0) for kind in kinds)
    return leader if total and mix[leader] >= _MOST_OPERATIONS * total else None
