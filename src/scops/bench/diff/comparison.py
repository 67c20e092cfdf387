"""B against A, and the cause of each difference. These fields are the keys of `scops diff --json`."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

from scops.bench.diff.sides import Bound, Figure, Side
from scops.bench.sensitivity import Sensitivity, can_tell, sensitivity

Cause = Literal["none", "clock", "card", "host", "unknown"]
Clocks = tuple[float, float]

_LEAST_DIFFERENCE = 0.01
_CLOCK_SLACK = 0.02  # a card's real clock strays this far from the one that is stated
_MOST_DRIFT = 0.25  # of one clock, over the change in the other: a slower memory leaves the core more power


@dataclass(frozen=True)
class Difference:
    test: str
    api: str | None
    unit: str
    a: float
    b: float
    ratio: float  # of B's speed over A's, also where lower is better
    noise: float  # of the ratio, as a share of it
    has_scatter: bool  # on both sides, so that `noise` is all of it
    bound: Bound
    cause: Cause
    core_mhz: Clocks | None
    memory_mhz: Clocks | None
    scaled_by: str | None  # the clock, "core" or "memory", whose change is nearest to the ratio
    per_clock: float | None  # the ratio over that change
    changed_clock: str | None  # the one that `sensitivity` is about
    sensitivity: Sensitivity | None


@dataclass(frozen=True)
class NotCompared:
    test: str
    api: str | None
    reason: str


@dataclass(frozen=True)
class ComparedRun:
    name: str
    device: str | None
    notes: list[str]


@dataclass(frozen=True)
class Comparison:
    a: ComparedRun
    b: ComparedRun
    same_model: bool  # also where a file names no card
    compared: list[Difference]
    not_compared: list[NotCompared]


def compare(a: Side, b: Side) -> Comparison:
    pairs, rest = _pair(a, b)
    same_model = not (a.device and b.device) or a.device.casefold() == b.device.casefold()
    compared = [_difference(first, second, same_model) for first, second in pairs]
    return Comparison(
        ComparedRun(a.name, a.device, a.notes), ComparedRun(b.name, b.device, b.notes), same_model, compared, rest
    )


def _difference(a: Figure, b: Figure, same_model: bool) -> Difference:
    assert a.value
    assert b.value
    ratio = b.value / a.value if a.higher_is_better else a.value / b.value
    noise, has_scatter = math.hypot(a.noise or 0, b.noise or 0), None not in (a.noise, b.noise)
    bound: Bound = "host" if "host" in (a.bound, b.bound) else a.bound if a.bound == b.bound else "unknown"
    given = {"core": (a.core_mhz, b.core_mhz), "memory": (a.memory_mhz, b.memory_mhz)}
    known = {name: (first, second) for name, (first, second) in given.items() if first and second}
    clocks = {} if bound == "host" else known
    per_clock = {name: ratio * first / second for name, (first, second) in clocks.items()}
    nearest = min(per_clock, key=lambda name: _distance(per_clock[name]), default=None)
    changed = {name: both for name, both in clocks.items() if can_tell(both)}
    lone_clock = _lone_clock(changed, noise) if same_model else None

    cause: Cause = bound
    if _distance(ratio) <= max(_LEAST_DIFFERENCE, math.log1p(noise)):
        cause = "none"
    elif any(_explains(second / first, ratio, noise, same_model) for first, second in changed.values()):
        cause = "clock"
    found = None
    if lone_clock and 1e-9 < ratio < 1e9:
        found = sensitivity(changed[lone_clock], (1, 1 / ratio), noise if has_scatter else None)
    if found and found.dependence == "other_cause" and cause in ("none", "clock"):
        found = None  # the clock changed so little that the slack decides the figure
    return Difference(
        test=a.title,
        api=a.api if a.api == b.api else f"{a.api} / {b.api}",
        unit=a.unit,
        a=a.value,
        b=b.value,
        ratio=ratio,
        noise=noise,
        has_scatter=has_scatter,
        bound=bound,
        cause=cause,
        core_mhz=known.get("core"),
        memory_mhz=known.get("memory"),
        scaled_by=nearest,
        per_clock=per_clock[nearest] if nearest else None,
        changed_clock=lone_clock if found else None,
        sensitivity=found,
    )


def _distance(ratio: float) -> float:
    return abs(math.log(ratio))


def _explains(clock_ratio: float, ratio: float, noise: float, same_model: bool) -> bool:
    """On one model a test may follow a clock in part. Between two, only a full match means anything."""
    low, high = sorted((1, clock_ratio))
    expected = min(max(ratio, low), high) if same_model else clock_ratio
    return _distance(ratio / expected) <= min(_CLOCK_SLACK + noise, _distance(ratio) / 2)


def _lone_clock(changed: dict[str, Clocks], noise: float) -> str | None:
    """A sensitivity needs one clock to have changed by more than the noise, and by far more than the other."""
    sizes = {name: _distance(second / first) for name, (first, second) in changed.items()}
    for name, size in sizes.items():
        if size > noise and sum(sizes.values()) - size <= size * _MOST_DRIFT:
            return name
    return None


def _family(figure: Figure) -> str:
    """The API without its driver: opencl for opencl:rusticl."""
    return (figure.api or "").partition(":")[0]


def _settings(figure: Figure) -> Hashable:
    return figure.version, figure.arguments, figure.unit.casefold(), figure.higher_is_better


# From the best match to the worst that still deserves a reason.
_KEYS: list[Callable[[Figure], Hashable]] = [
    lambda figure: (figure.test, figure.api, _settings(figure)),
    lambda figure: (figure.test, _family(figure), _settings(figure)),
    lambda figure: (figure.test, _family(figure), figure.unit.casefold()),
    lambda figure: (figure.test, _family(figure)),
]


def _pair(a: Side, b: Side) -> tuple[list[tuple[Figure, Figure]], list[NotCompared]]:
    """The pairs, in the order of `a`, and the figures without one. Both figures of a pair have a value."""
    partners: dict[int, Figure] = {}
    free = dict(enumerate(b.figures))
    takes_any_api = any(figure.takes_any_api for figure in (*a.figures, *b.figures))
    for key in [*_KEYS, lambda figure: figure.test] if takes_any_api else _KEYS:
        waiting: dict[Hashable, list[int]] = {}
        for place in reversed(free):
            waiting.setdefault(key(free[place]), []).append(place)
        for place, figure in enumerate(a.figures):
            if place not in partners and (places := waiting.get(key(figure))):
                partners[place] = free.pop(places.pop())

    pairs, rest = [], []
    for place, figure in enumerate(a.figures):
        if place not in partners:
            rest.append(NotCompared(figure.title, figure.api, "only in A"))
        elif reason := _obstacle(figure, partners[place]):
            rest.append(NotCompared(figure.title, figure.api, reason))
        else:
            pairs.append((figure, partners[place]))
    return pairs, rest + [NotCompared(figure.title, figure.api, "only in B") for figure in free.values()]


def _obstacle(a: Figure, b: Figure) -> str | None:
    if a.problem and a.problem == b.problem:
        return f"each is {a.problem}"
    if a.problem or b.problem:
        return "; ".join(f"{name} is {figure.problem}" for name, figure in (("A", a), ("B", b)) if figure.problem)
    for what, first, second in (("versions", a.version, b.version), ("arguments", a.arguments, b.arguments)):
        if first != second:
            return f"the {what} differ: {first or 'none'} against {second or 'none'}"
    if a.unit.casefold() != b.unit.casefold():
        return f"the units differ: {a.unit or 'none'} against {b.unit or 'none'}"
    return None if a.higher_is_better == b.higher_is_better else "higher is better in one, and lower in the other"
