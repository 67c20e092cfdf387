"""Turns a transform into `stages.h`, the constants and index functions that transform.cl is written in terms of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.fft.cells import WARP
from scops.fft.chip import ROW_OF_BANKS, Chip
from scops.fft.code import enum, function, kernel_files
from scops.fft.digits import expression, log2, place_values, size

LARGEST_RADIX = 32
MOST_STAGES = 5


@dataclass(frozen=True)
class Generated:
    headers: dict[str, str]  # all that `#include "transform.cl"` needs
    twiddles: NDArray[Any]


def generate(chip: Chip, stored_points: int, subgroup_width: int) -> Generated:
    """`stored_points` is the length of the array that the transform loads from and stores to."""
    staging = chip.staging
    twist_lines, twiddles = _twists(chip)
    lines = [
        *_shape(chip),
        enum(TABLES_ON_CHIP=staging.tables_on_chip, PREFETCH=staging.prefetches, FACTORED=staging.factored),
        enum(
            TWIDDLES_AT=chip.twiddles_at,
            GATES_AT=chip.gates_at,
            OWN_TABLES_AT=chip.end,
            WARPS_ARE_SUBGROUPS=subgroup_width % WARP == 0,
        ),
        enum(TWIDDLES=twiddles.size, STORED_POINTS=stored_points, TEAMS=staging.teams, BUFFER=chip.buffer),
        *_exchanges(chip, subgroup_width),
        *_landing(chip),
        *twist_lines,
    ]
    headers = {"stages.h": "\n".join(lines), "chosen_field.h": f'#include "{chip.field.name}.cl"'}
    return Generated(kernel_files("scops.fft") | headers, twiddles)


def _by_stage(kind: str, name: str, values: Sequence[object], arguments: str = "") -> str:
    """A function of the stage. Callers pass a constant, so the choice folds away."""
    choices = "" if len(set(values)) == 1 else "".join(f"s == {s} ? {v} : " for s, v in enumerate(values[:-1]))
    return function(f"{kind} {name}(int s{arguments})", f"{choices}{values[-1]}")


def _shape(chip: Chip) -> list[str]:
    transform = chip.transform
    even = transform.even_radices
    odd = transform.radices[0] // even[0]
    entries = [len(chip.field.twist_powers(radix)) for radix in even]
    return [
        enum(LAST_STAGE=len(transform.stages) - 1, TEAM_SIZE=transform.team_size, POINTS=max(transform.points)),
        enum(FIRST_RADIX=transform.radices[0], FIRST_EVEN=even[0], FIRST_ODD=odd, LAST_RADIX=transform.radices[-1]),
        enum(LEVELS=max(log2(max(even)), 1), MOST_EVEN=max(*even, 2), TWIST=max(*entries, 1)),
        *chip.field.constants(odd),
        _by_stage("int", "radix", transform.radices),
        _by_stage("int", "points", transform.points),
        _by_stage("int", "twist_entries", entries),
        _by_stage("uint", "threads", [size(stage.layout.threads) for stage in transform.stages]),
    ]


def _exchanges(chip: Chip, subgroup_width: int) -> list[str]:
    cells, layouts = chip.cells, chip.cells.layouts
    local = [int(cells.stays_in_subgroup(stage, subgroup_width)) for stage in range(len(layouts) - 1)]
    turn = {cells.round_digit: 1} if cells.round_digit else {}
    rounds = [f"{expression('t', a.threads, turn)} + {expression('j', a.registers, turn)}" for a in layouts]
    return [
        enum(CELLS=cells.count, CELL_BYTES=chip.staging.packing.cell_bytes, PARTS=chip.parts, ROUNDS=size(turn)),
        _by_stage("uint", "thread_cell", [expression("t", a.threads, cells.weights) for a in layouts], ", uint t"),
        _by_stage("uint", "register_cell", [expression("j", a.registers, cells.weights) for a in layouts], ", uint j"),
        _by_stage("uint", "round_of", rounds, ", uint t, uint j"),
        _by_stage("bool", "stays_in_subgroup", local),
    ]


def _landing(chip: Chip) -> list[str]:
    """Where a work-item's first prefetched point lands. With teams, that is among the cells of its own warp."""
    if chip.staging.teams > 1:
        first_cell = expression(f"t / {WARP}", chip.dock_digits, chip.cells.weights)
        dock = f"({first_cell} + {ROW_OF_BANKS - 1}) / {ROW_OF_BANKS} * {ROW_OF_BANKS}"
        docked = WARP * size(chip.dock_digits)
    else:
        dock, docked = f"{chip.buffer} + t / {WARP} * {chip.dock_size}", chip.transform.team_size
    return [enum(WARP=WARP, DOCKED_THREADS=docked), function("uint landing_of(uint t)", f"{dock} + t % {WARP}")]


def _twists(chip: Chip) -> tuple[list[str], NDArray[Any]]:
    """Each twist is stored as [power][the digits it depends on], so that neighbouring work-items read neighbours."""
    transform = chip.transform
    lines = [_by_stage("bool", "is_twisted", [int(twist.exponents.any()) for twist in transform.forward_twists])]
    tables: list[NDArray[Any]] = []
    for name, twists in chip.twists.items():
        of_thread, of_entry = [], []
        for twist in twists:
            of_thread.append(expression("t", chip.cells.layouts[twist.stage].threads, place_values(twist.digits)))
            of_entry.append(f"{sum(part.size for part in tables)} + l * {twist.exponents.size}")
            exponents = np.outer(chip.field.twist_powers(twist.radix), twist.exponents)
            tables.append(chip.field.roots(exponents.astype(np.int64).ravel(), twist.order))
        lines.append(_by_stage("uint", f"{name}_of_thread", of_thread or [0], ", uint t"))
        lines.append(_by_stage("uint", f"{name}_of_entry", of_entry or [0], ", uint l"))
    return lines, np.concatenate(tables)
