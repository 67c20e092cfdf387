"""Numbers and names as the commands show them."""

import math

from scops.base.progress import duration
from scops.base.text import printable


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def number(value: float) -> str:
    """The value with at least three digits."""
    if not 1e-4 <= value < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value * 1.0005)))}f}"


def time_taken(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds < 100 else duration(seconds)


def percent(fraction: float) -> str:
    return f"{fraction:,.1%}" if abs(fraction) < 0.0995 else f"{fraction:,.0%}"


def change(ratio: float) -> str:
    """A ratio as a change: 1.04 is +4.0%, and 3 is 3.00x."""
    if ratio >= 2:
        return f"{number(ratio)}x"
    return ("" if abs(ratio - 1) < 0.0005 else "+" if ratio > 1 else "-") + percent(abs(ratio - 1))


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 4) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
