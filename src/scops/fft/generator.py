"""Turns a Transform into `stages.h`, the constants and index functions that transform.cl is written in terms of."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scops.fft.cells import Cells, stays_in_subgroup
from scops.fft.chip import Chip
from scops.fft.digits import expression, log2, place_values, size
from scops.fft.roots import unit_roots
from scops.fft.transform import Transform

LARGEST_RADIX = 32
MOST_STAGES = 5


@dataclass(frozen=True)
class Generated:
    headers: dict[str, str]  # all that `#include "transform.cl"` needs
    twiddles: NDArray[np.complex128]


def kernel_files(package: str) -> dict[str, str]:
    """The text of each file in a package's `kernels` folder."""
    folder = resources.files(package) / "kernels"
    return {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".cl")}


def function(signature: str, value: str) -> str:
    return f"FUNCTION {signature} {{ return {value}; }}"


def table(name: str, values: Iterable[float]) -> str:
    return f"constant double {name}[] = {{{', '.join(float(value).hex() for value in values)}}};"


def enum(**constants: int) -> str:
    return f"enum {{ {', '.join(f'{name} = {int(value)}' for name, value in constants.items())} }};"


def generate(chip: Chip, subgroup_width: int) -> Generated:
    transform, staging = chip.transform, chip.staging
    twist_lines, twiddles = _twists(chip)
    lines = [
        *_shape(transform),
        enum(TABLES_ON_CHIP=staging.tables_on_chip, PREFETCH=staging.prefetched > 0, FACTORED=staging.factored),
        enum(LANDING_AT=chip.landing_at, TWIDDLES_AT=chip.twiddles_at, OWN_TABLES_AT=chip.end, TWIDDLES=twiddles.size),
        *_exchanges(transform, chip.cells, subgroup_width),
        *twist_lines,
    ]
    return Generated(kernel_files("scops.fft") | {"stages.h": "\n".join(lines) + "\n"}, twiddles)


def _by_stage(kind: str, name: str, values: Sequence[object], arguments: str = "") -> str:
    """A function of the stage. Callers pass a constant, so the choice folds away."""
    choices = "" if len(set(values)) == 1 else "".join(f"s == {s} ? {v} : " for s, v in enumerate(values[:-1]))
    return function(f"{kind} {name}(int s{arguments})", f"{choices}{values[-1]}")


def _shape(transform: Transform) -> list[str]:
    even = [radix & -radix for radix in transform.radices]
    odd = transform.radices[0] // even[0]
    triple = 3 if odd % 3 == 0 and math.gcd(3, odd // 3) == 1 else 1
    roots = unit_roots(np.arange(odd // triple), odd // triple)
    return [
        enum(LAST_STAGE=len(transform.stages) - 1, GROUP_SIZE=transform.group_size, POINTS=max(transform.points)),
        enum(LEVELS=max(log2(max(even)), 1), FIRST_EVEN=even[0], FIRST_TRIPLE=triple, FIRST_OTHER=odd // triple),
        table("OTHER_COS", roots.real),
        table("OTHER_SIN", -roots.imag),
        _by_stage("int", "radix", transform.radices),
        _by_stage("int", "points", transform.points),
        _by_stage("uint", "threads", [size(stage.layout.threads) for stage in transform.stages]),
    ]


def _exchanges(transform: Transform, cells: Cells, subgroup_width: int) -> list[str]:
    layouts = [stage.layout for stage in transform.stages]
    local = [int(stays_in_subgroup(a, b, cells, subgroup_width)) for a, b in pairwise(layouts)]
    turn = {cells.round_digit: 1} if cells.round_digit else {}
    rounds = [f"{expression('t', a.threads, turn)} + {expression('j', a.registers, turn)}" for a in layouts]
    return [
        enum(PARTS=cells.parts, ROUNDS=size(turn)),
        _by_stage("uint", "thread_cell", [expression("t", a.threads, cells.weights) for a in layouts], ", uint t"),
        _by_stage("uint", "register_cell", [expression("j", a.registers, cells.weights) for a in layouts], ", uint j"),
        _by_stage("uint", "round_of", rounds, ", uint t, uint j"),
        _by_stage("bool", "stays_in_subgroup", local or [0]),
    ]


def _twists(chip: Chip) -> tuple[list[str], NDArray[np.complex128]]:
    """Each twist is stored as [level][the digits it depends on], so that neighbouring work-items read neighbours."""
    transform = chip.transform
    lines = [_by_stage("bool", "is_twisted", [int(twist.exponents.any()) for twist in transform.forward_twists])]
    tables: list[NDArray[np.complex128]] = []
    for name, twists in chip.twists.items():
        of_thread, of_level = [], []
        for twist in twists:
            of_thread.append(expression("t", transform.stages[twist.stage].layout.threads, place_values(twist.digits)))
            of_level.append(f"{sum(part.size for part in tables)} + l * {twist.exponents.size}")
            tables.append(unit_roots(twist.exponents << np.arange(twist.levels)[:, None], twist.order).ravel())
        lines.append(_by_stage("uint", f"{name}_of_thread", of_thread or [0], ", uint t"))
        lines.append(_by_stage("uint", f"{name}_of_level", of_level or [0], ", uint l"))
    return lines, np.concatenate(tables)
