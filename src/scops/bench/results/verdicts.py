"""Which API wins a workload, if any does."""

import statistics
from collections.abc import Mapping, Sequence

from scops.bench.results import statistics as intervals
from scops.bench.results import why
from scops.bench.results.model import ApiVerdict, BenchResult


def judge(
    results: Sequence[BenchResult],
    rounds: Mapping[str, Sequence[float]],
    absent: Mapping[str, str],
    starts: Sequence[int] = (),
) -> ApiVerdict:
    """The verdict on one workload. By API, `rounds` has the times of equal work, and `absent` why it took no part.

    `starts` are the rounds at which new processes took over.
    """
    name, valid = results[0].workload, {result.api: result for result in results if result.valid}
    failures = [f"{result.api} is invalid: {result.error}" for result in results if not result.valid]
    if not valid:
        return ApiVerdict(name, "undecided", None, why.sentences("No API gave a valid result", *failures))
    if len(valid) == 1:
        (only,) = valid.values()
        return ApiVerdict(name, "only_api", None, why.alone(only, failures, absent))
    first, second = sorted(valid, key=lambda api: _relative_time(api, rounds, list(valid)))[:2]
    if intervals.ratio(rounds[second], rounds[first]).median < 1:
        first, second = second, first
    faster, slower, gap = valid[first], valid[second], intervals.ratio(rounds[second], rounds[first], starts)
    outcome = intervals.outcome(gap)
    if outcome == "winner" and not all(_beats(rounds[first], rounds[api], starts) for api in valid if api != first):
        outcome = "undecided"
    power = slower.watts / faster.watts if slower.watts and faster.watts else None
    return ApiVerdict(
        name,
        outcome,
        first if outcome == "winner" else None,
        why.between(faster, slower, outcome, gap, failures),
        faster=first,
        slower=second,
        time_ratio=gap.median,
        ci95=(gap.low, gap.high),
        power_ratio=power,
        energy_ratio=power and power * gap.median,
    )


def _relative_time(api: str, rounds: Mapping[str, Sequence[float]], apis: Sequence[str]) -> float:
    return statistics.geometric_mean(intervals.ratio(rounds[api], rounds[other]).median for other in apis)


def _beats(own: Sequence[float], others: Sequence[float], starts: Sequence[int]) -> bool:
    return intervals.outcome(intervals.ratio(others, own, starts)) == "winner"
