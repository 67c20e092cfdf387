"""Which figures of two sides may be divided by each other, and why the rest may not."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from scops.bench.diff.sides import Figure, Side


@dataclass(frozen=True)
class NotCompared:
    test: str
    api: str | None
    reason: str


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


def pair(a: Side, b: Side) -> tuple[list[tuple[Figure, Figure]], list[NotCompared]]:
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
