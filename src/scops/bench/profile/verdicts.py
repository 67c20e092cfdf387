"""Puts a profile's measurements into sentences, and says what another API would gain."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from scops.bench.explain import rules
from scops.bench.explain.evidence import ADVICE, NAMES, of_kernel, size_text
from scops.bench.explain.findings import Limit, StepFindings
from scops.bench.profile.kernels import HeavyKernel
from scops.bench.profile.result import ApiReplay, CallTotals
from scops.bench.results.statistics import MARGIN
from scops.bench.wording import counted, number, percent
from scops.runtime.tuning.timing import time_text

_WORTH_SAYING = 0.1  # of the time
_ADVICE: dict[Limit, str] = ADVICE | {
    "transfers": "a faster or wider PCIe link, a second task on the device, or fewer and larger copies",
    "launches": "a second task on the device, or fewer and larger launches. A faster card would not",
}


def evidence(findings: StepFindings, limit: Limit, builds: CallTotals, wall_seconds: float | None) -> Iterator[str]:
    split, seconds = findings.split, findings.seconds
    yield (
        f"From the first command to the last, {time_text(seconds)} pass: {split.kernels / seconds:.0%} in kernels, "
        f"{split.transfers / seconds:.0%} in transfers, and {split.gaps / seconds:.0%} with the device idle."
    )
    if wall_seconds and wall_seconds - seconds >= _WORTH_SAYING * wall_seconds:
        yield (
            f"The limit is for that time alone. The program ran for {time_text(wall_seconds)}, and "
            f"{counted(builds.calls, 'build')} took {time_text(builds.seconds)}."
        )
    if split.gaps >= _WORTH_SAYING * seconds:
        yield (
            f"The host spends {time_text(rules.own_seconds(findings))} in the program's own code. "
            f"Launches: {findings.launches:,.0f}. Waits for the device: {findings.waits:,.0f}."
        )
    if split.transfers >= _WORTH_SAYING * seconds:
        where = " These are copies within the host's memory, and cross no bus." if findings.is_cpu else ""
        yield f"It copies {size_text(findings.transferred_bytes)} to and from the device.{where}"
    if findings.moving_seconds >= _WORTH_SAYING * seconds:
        yield f"Fills and copies in the device's memory take {findings.moving_seconds / seconds:.0%} of the time."
    for kernel in findings.kernels:
        lines = list(of_kernel(kernel, findings, "the time"))
        yield from lines if kernel is findings.kernels[0] else lines[:1]
    if limit == "mixed":
        parts = sorted(rules.shares(findings).items(), key=lambda item: -item[1])
        if len(listed := [f"{NAMES[kind]} {share:.0%}" for kind, share in parts if share >= _WORTH_SAYING]) > 1:
            yield f"No limit holds most of the time: {', '.join(listed)}."
    yield f"What would help: {_ADVICE[limit]}."


def verdict(kernel: HeavyKernel) -> str:
    if kernel.left_out or not kernel.apis:
        return f"It was not replayed: {kernel.left_out or 'scops was stopped, or cannot reach the device'}."
    own, *others = kernel.apis
    if own.agrees is None:
        return f"It cannot be replayed through {own.api}: {own.problem}."
    if not own.agrees:
        return (
            f"No API can be checked, because even through {own.api} {own.problem}. Its answer may depend on the order "
            "of its work-items."
        )
    lines = [_against(own, other) for other in others] or [f"It agrees through {own.api}. No other API was tried."]
    lines += [f"Through {own.api} {own.problem}."] if own.problem else []
    caution = [] if kernel.is_typical else ["That launch was far shorter than usual, so it counts for no gain."]
    return " ".join(lines + caution)


def _against(own: ApiReplay, other: ApiReplay) -> str:
    if other.problem:
        return f"Through {other.api} {'it does not run: ' if other.agrees is None else ''}{other.problem}."
    if not (own.seconds and other.seconds):
        return f"Through {other.api} it agrees."
    if _is_faster(other, own):
        return f"Through {other.api} it agrees, and is {number(own.seconds / other.seconds)} times as fast."
    if _is_faster(own, other):
        return f"Through {other.api} it agrees, but takes {number(other.seconds / own.seconds)} times as long."
    return f"Through {other.api} it agrees, and is not clearly faster or slower."


def _is_faster(one: ApiReplay, other: ApiReplay) -> bool:
    return bool(one.ci95 and other.ci95 and one.ci95[1] * MARGIN < other.ci95[0])


def savings(kernels: Sequence[HeavyKernel]) -> dict[str, float]:
    """The seconds that each other API would save, over the kernels that agree through it. A loss is negative."""
    saved: dict[str, float] = defaultdict(float)
    for kernel in filter(lambda each: each.apis and each.is_typical, kernels):
        own, *others = kernel.apis
        for other in others:
            if own.seconds and other.seconds:
                is_clear = _is_faster(own, other) or _is_faster(other, own)
                # A replay leaves out the launch itself, which no API saves.
                times = min(kernel.findings.launches, kernel.findings.seconds / own.seconds)
                saved[other.api] += times * (own.seconds - other.seconds) if is_clear else 0.0
    return dict(saved)


def gains(kernels: Sequence[HeavyKernel], seconds: float) -> Iterator[str]:
    for api, saved in savings(kernels).items():
        compared = [k for k in kernels if any(row.seconds and row.api == api for row in k.apis) and k.apis[0].seconds]
        compared = [kernel for kernel in compared if kernel.is_typical]
        share = sum(kernel.findings.seconds for kernel in compared) / seconds
        effect = f"{'save' if saved > 0 else 'add'} {time_text(abs(saved))}, or {percent(abs(saved) / seconds)}"
        yield (
            f"Through {api}, the {counted(len(compared), 'kernel')} that could be compared ({share:.0%} of the time) "
            f"would {effect if saved else 'make no clear difference'}."
        )
