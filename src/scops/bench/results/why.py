"""A verdict's reasons, in words for someone who has never written a kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from scops.bench.results.evidence import evidence
from scops.bench.results.model import BenchResult, VerdictKind
from scops.bench.results.statistics import MARGIN, Estimate
from scops.runtime.tuning.timing import time_text

_CAUSES = ("its kernels run longer", "the device idles longer between launches", "its transfers take longer")
_MAIN_SHARE = 2 / 3  # of the lost time, for one cause to be named alone
_SMALLEST_GAP = 1.03  # that a split is fine enough to place
_SAME_POWER = 1.05  # what the sensors can tell apart
_CLOCK_GAP = 1.02


def between(
    faster: BenchResult, slower: BenchResult, outcome: VerdictKind, gap: Estimate, failures: Sequence[str]
) -> str:
    pair, bounds = f"{faster.api} and {slower.api}", f"{gap.low:.3f} to {gap.high:.3f}"
    if outcome == "tie":
        said = [f"{pair} are equally fast, to within {MARGIN - 1:.0%}"]
    elif outcome == "undecided":
        said = [f"Too close to call between {pair}: {slower.api} takes {bounds} times as long"]
    else:
        lead = f"{slower.api} takes {gap.median:.2f} times as long as {faster.api} ({bounds})"
        said = [lead, _cause(faster, slower, gap), *evidence(faster, slower), _clocks(faster, slower)]
    if faster.processes > 1:
        said.insert(1, f"That covers {faster.processes} processes of each")
    return sentences(*said, _energy(faster, slower, gap.median, outcome), _throttling([faster, slower]), *failures)


def alone(only: BenchResult, failures: Sequence[str], absent: Mapping[str, str]) -> str:
    reasons = [*failures, *absences(absent)]
    said = [f"Only {only.api} has a result", *(reasons or ["This device has no other API"])]
    if only.split and only.seconds:
        said.append(f"The device idles between launches for {only.split.gaps / only.seconds:.0%} of the time")
    said.append(f"It draws {only.watts:.0f} W" if only.watts else "Power is not available")
    return sentences(*said, _throttling([only]))


def absences(absent: Mapping[str, str]) -> list[str]:
    return [sentences(f"{api} took no part: {reason}") for api, reason in absent.items()]


def without_absences(text: str, absent: Mapping[str, str]) -> str:
    """Each verdict is complete in itself, but a list of them needs the card's reasons only once."""
    for absence in absences(absent):
        text = text.replace(f" {absence}", "")
    return text


def sentences(*parts: str) -> str:
    return " ".join(f"{part.rstrip('.')}." for part in parts if part)


def _cause(faster: BenchResult, slower: BenchResult, gap: Estimate) -> str:
    if not (faster.split and slower.split):
        if slower.host_bound:
            return "The driver and the host decide this figure, not the kernels"
        return "Where the time goes is not available"
    lost = [more - less for more, less in zip(astuple(slower.split), astuple(faster.split), strict=True)]
    kernels, gaps, transfers = (("+" if part >= 1e-9 else "") + time_text(part) for part in lost)
    parts = f"in a step, kernels {kernels}, gaps {gaps}, transfers {transfers}"
    if gap.median < _SMALLEST_GAP or max(lost) <= 0:
        return f"The gap is too small to trace to one part: {parts}"
    if max(lost) < _MAIN_SHARE * sum(part for part in lost if part > 0):
        return f"The cause is mixed: {parts}"
    is_steady = gap.high / gap.low < gap.median  # or else the noise is as large as the gap
    opening = "That is because" if is_steady else "The timings are unsteady, but it seems that"
    return f"{opening} {_CAUSES[lost.index(max(lost))]}: {parts}"


def _clocks(faster: BenchResult, slower: BenchResult) -> str:
    if faster.core_mhz and slower.core_mhz and faster.core_mhz > _CLOCK_GAP * slower.core_mhz:
        return f"The core ran at {slower.core_mhz:.0f} MHz against {faster.core_mhz:.0f}"
    return ""


def _energy(faster: BenchResult, slower: BenchResult, time_ratio: float, outcome: VerdictKind) -> str:
    if not (faster.watts and slower.watts):
        return ""
    power = slower.watts / faster.watts
    split = (
        f"{slower.api} uses {time_ratio * power:.2f} times the energy: {time_ratio:.2f} times the time at "
        f"{power:.2f} times the power ({slower.watts:.0f} W against {faster.watts:.0f} W)"
    )
    if outcome != "winner" or time_ratio < _SAME_POWER:
        return split
    paid = (time_ratio * power - 1) / (time_ratio - 1)  # the share of the extra time that costs full power
    if paid < 1 - _MAIN_SHARE:
        return f"{split}, so the loss is idle hardware rather than wasted power"
    if _waits_longer(faster, slower):
        return f"{split}, so the loss is idle hardware, which draws power all the same"
    if paid > _MAIN_SHARE:
        return f"{split}, so the loss is wasted power rather than idle hardware"
    return f"{split}, so the loss is partly idle hardware and partly wasted power"


def _waits_longer(faster: BenchResult, slower: BenchResult) -> bool:
    if not (faster.split and slower.split):
        return bool(slower.host_bound)
    lost = sum(astuple(slower.split)) - sum(astuple(faster.split))
    return slower.split.gaps - faster.split.gaps > _MAIN_SHARE * lost > 0


def _throttling(results: Sequence[BenchResult]) -> str:
    reasons = dict.fromkeys(reason for result in results for reason in result.throttling or ())
    return f"The card slowed itself down ({', '.join(reasons)})" if reasons else ""
