"""Puts the measurements and the rules' reasons into sentences."""

from collections.abc import Iterator

from scops.bench.explain import rules
from scops.bench.explain.findings import KernelFindings, Limit, StepFindings
from scops.bench.explain.mix import TYPES
from scops.runtime.tuning.timing import time_text

NAMES = {
    "memory": "memory",
    "cache": "cache and local memory",
    "fp32": "FP32",
    "fp64": "FP64",
    "integer": "integer",
    "logic": "integer logic",
    "products": "integer products",
    "special": "special functions",
    "arithmetic": "arithmetic",
    "transfers": "transfers",
    "launches": "launches",
    "host": "the host",
    "mixed": "kernels with no single limit",
}
_REASONS: dict[rules.Reason, str] = {
    "contention": "is limited by {limit}: that is the unit which it cannot share",
    "shared_unit": "is limited by {limit}: {rivals} work compete with it; of those its source has most {limit}",
    "reading": "is limited by memory: merely reading its arrays takes much of its time",
    "accesses": "is probably limited by memory: it does little between its accesses",
    "source": "is probably limited by {limit}: memory does not account for its time, and its source has mostly {limit}",
    "several": "has no single limit: it needs {rivals} about equally",
    "cache": "is held by the nearest cache or local memory, which no faster main memory would help",
    "special": "is held by special functions, such as sines, exponentials and roots",
    "latency": "keeps no unit busy: it waits, for scattered loads, barriers or its own last result",
    "few": "has too few work-items or groups to fill the device, so latency sets its time",
    "brief": "ends within microseconds, so its time is that of starting it",
    "unknown": "has a limit that these experiments cannot name",
}
ADVICE: dict[Limit, str] = {
    "memory": "faster memory, smaller types, or fewer passes over the data. A higher core clock would do little",
    "fp32": "a higher core clock, more compute units, or less arithmetic. Faster memory would do little",
    "fp64": "a device with more FP64 units, a higher core clock, or FP32 where it is precise enough",
    "integer": "a higher core clock, more compute units, or narrower integers. Faster memory would do little",
    "transfers": "keeping data on the device, fewer and larger copies, or pinned memory (device.pinned)",
    "launches": "fewer and larger launches, recording them (device.record), or fewer waits. A faster card would not",
    "host": "a faster or less busy CPU, less work between launches, or a second task on the device",
    "mixed": "no one change by much. Begin with the largest part above",
}


def evidence(findings: StepFindings, limit: Limit) -> list[str]:
    lines = list(_of_step(findings))
    for kernel in findings.kernels:
        lines += of_kernel(kernel, findings)
    if limit == "mixed":
        parts = sorted(rules.shares(findings).items(), key=lambda item: -item[1])
        if len(listed := [f"{NAMES[kind]} {share:.0%}" for kind, share in parts if share >= 0.1]) > 1:
            lines.append(f"No limit holds most of the step: {', '.join(listed)}.")
    return [*lines, f"What would help: {ADVICE[limit]}."]


def _of_step(findings: StepFindings) -> Iterator[str]:
    split, seconds = findings.split, findings.seconds
    yield (
        f"A step takes {time_text(seconds)}: {split.kernels / seconds:.0%} in kernels, "
        f"{split.transfers / seconds:.0%} in transfers, and {split.gaps / seconds:.0%} with the device idle."
    )
    if findings.disturbed_seconds >= 0.2 * seconds:
        yield f"Some took {time_text(findings.disturbed_seconds)} more than their work explains: is the device shared?"
    if not findings.submissions and not findings.copies:
        yield "The step queues no work on the device."
    elif split.gaps >= 0.1 * seconds:
        yield (
            f"The host spends {time_text(rules.own_seconds(findings))} of it in the workload's own code. "
            f"Launches: {findings.launches:,.0f}. Waits for the device: {findings.waits:,.0f}."
        )
    if split.transfers >= 0.1 * seconds:
        rate = findings.transferred_bytes / split.transfers / 1e9
        where = " These are copies within the host's memory, and cross no bus." if findings.is_cpu else ""
        yield f"It copies {size_text(findings.transferred_bytes)} to and from the device, at {rate:.3g} GB/s.{where}"
    if findings.moving_seconds >= 0.1 * seconds:
        yield f"Fills and copies in the device's memory take {findings.moving_seconds / seconds:.0%} of it."


def of_kernel(kernel: KernelFindings, findings: StepFindings, whole: str = "the step") -> Iterator[str]:
    limit, reason, rivals = rules.judge_kernel(kernel, findings)
    verdict = _REASONS[reason].format(limit=NAMES[limit], rivals=" and ".join(NAMES[rival] for rival in rivals))
    yield f"Kernel {kernel.name} ({kernel.seconds / findings.seconds:.0%} of {whole}) {verdict}."
    if reason in ("few", "brief"):
        yield f"It has {kernel.work_items:,} work-items in groups of {kernel.work_items // kernel.groups}."
        return
    if demands := rules.net_demands(kernel):
        listed = ", ".join(f"{NAMES[unit]} {demands[unit]:.0%}" for unit in sorted(demands, key=lambda u: -demands[u]))
        yield f"With extra work of one kind at a time, this much of its time could not overlap: {listed}."
    elif kernel.trials:
        yield "Extra work told nothing: it overlapped with none of the kernel, or the timing was upset."
    else:
        yield f"Extra work was not tried: {kernel.obstacle}."
    if kernel.reading_seconds:
        share = kernel.reading_seconds / kernel.seconds
        yield f"Reading its {size_text(kernel.array_bytes)} of arrays, and nothing else, takes {share:.0%} of its time."
    if limit == "memory" and kernel.array_bytes <= findings.cache_bytes / 2:
        yield "Its arrays fit the last cache, so it may be that cache's speed which counts."
    if reason != "contention" and (total := sum(kernel.mix.values())):
        listed = ", ".join(f"{NAMES[kind]} {kernel.mix[kind] / total:.0%}" for kind in TYPES if kind in kernel.mix)
        accesses = f"memory accesses {kernel.mix.get('access', 0) / total:.0%}"
        yield f"Its operations, as estimated from the source: {', '.join(filter(None, [listed, accesses]))}."


def size_text(nbytes: float) -> str:
    return f"{nbytes / 1e6:,.1f} MB" if nbytes >= 1e5 else f"{nbytes:,.0f} bytes"
