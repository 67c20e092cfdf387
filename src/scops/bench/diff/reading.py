"""From the words of a command line to the two sides."""

import os
import re
from dataclasses import replace
from pathlib import Path

from scops.base.errors import InputError
from scops.bench import references
from scops.bench.diff import phoronix
from scops.bench.diff.sides import LEAST_MHZ, MOST_MHZ, Side, name_of, side_of
from scops.bench.results import file as result_files
from scops.bench.sensitivity import parse_clocks
from scops.bench.wording import listed, one_line


def read_sides(a: str, b: str | None, core_clocks: str | None, memory_clocks: str | None) -> tuple[Side, Side]:
    """Without `b`, or where it equals `a`, a file of two systems gives both. Clocks are as typed: "1303,1266"."""
    core, memory = _parse_clocks(core_clocks, "--clock"), _parse_clocks(memory_clocks, "--memory-clock")
    systems = _systems(a)
    if b in (None, a) and len(systems) == 2:
        first, second = systems
    else:
        first = _only(systems, a)
        if b is None:
            raise InputError(f"{a} has the results of one system: give a second file to compare it with")
        second = _only(_systems(b), b)
    return _with_clocks(first, core[0], memory[0]), _with_clocks(second, core[1], memory[1])


def _parse_clocks(text: str | None, option: str) -> tuple[float, float] | tuple[None, None]:
    if text is None:
        return None, None
    clocks = parse_clocks(text, option)
    if not all(LEAST_MHZ <= clock <= MOST_MHZ for clock in clocks):
        raise InputError(
            f"{option} takes the clocks of A and of B in MHz, from {LEAST_MHZ} to {MOST_MHZ}, such as 1303,1266; "
            f"not {text.strip()[:80]!r}"
        )
    return clocks


def _with_clocks(side: Side, core: float | None, memory: float | None) -> Side:
    figures = [replace(f, core_mhz=core or f.core_mhz, memory_mhz=memory or f.memory_mhz) for f in side.figures]
    return replace(side, figures=figures)


def _systems(word: str) -> list[Side]:
    """`word` is FILE, or FILE:SYSTEM. Both parts may have colons of their own."""
    ends = (len(word), *(colon.start() for colon in re.finditer("(?<=..):", word)))  # C: is a drive
    end = next((end for end in ends if os.path.exists(word[:end])), len(word))  # noqa: PTH110
    systems, wanted = _read(references.locate(word[:end])), word[end + 1 :].strip()
    if not wanted:
        return systems
    by_name = [side for side in systems if side.name == wanted]
    by_name = by_name or [side for side in systems if side.name.casefold() == wanted.casefold()]
    if chosen := by_name or [side for place, side in enumerate(systems, 1) if str(place) == wanted]:
        return chosen
    raise InputError(f"{word[:end]} has no system {wanted!r}: it has {_choices(systems)}")


def _read(path: Path) -> list[Side]:
    if path.is_dir():  # as the Phoronix Test Suite saves a result
        path /= "composite.xml"
    if (text := result_files.read(path)).lstrip().startswith("<"):
        return phoronix.read_systems(text.lstrip(), path)
    run = result_files.parse(text, path)
    return [side_of(run, name_of(run, path))]


def _only(systems: list[Side], word: str) -> Side:
    if len(systems) > 1:
        raise InputError(
            f"{word} has {len(systems)} systems: {_choices(systems)}. Choose one by its name or number, as in {word}:1"
        )
    return systems[0]


def _choices(systems: list[Side]) -> str:
    return listed([f"{place} '{one_line(side.name[:80])}'" for place, side in enumerate(systems, 1)], most=20)
