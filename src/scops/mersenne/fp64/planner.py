"""Chooses transform lengths and shapes for an exponent, from a device's limits alone."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from scops.fft.cells import Packing
from scops.fft.chip import Staging
from scops.fft.digits import size
from scops.fft.generator import LARGEST_RADIX, MOST_STAGES
from scops.fft.transform import Transform
from scops.mersenne.fp64.occupancy import groups_per_unit, local_memory_share, registers_wanted
from scops.mersenne.fp64.plan import Plan
from scops.runtime.limits import Limits

# With these odd factors, neighbouring lengths are at most 12.5% apart.
LENGTHS = tuple(factor << shift for shift in range(5, 24) for factor in range(8, 16))
_POINTS = (4, 8, 16, 32)
_LONGEST_RUN = 16


def bits_per_word(words: int) -> float:
    """The most that a length carries safely: docs/mersenne.md has the measurements."""
    return 18.1 - 0.28 * math.log2(words / 7.5 / 2**20)


def largest_exponent(words: int) -> int:
    return int(bits_per_word(words) * words)


def smallest_exponent(words: int) -> int:
    """Below this, two words cannot absorb the carry at a seam."""
    return math.ceil(max(8, 0.5 * math.log2(words) + 1) * words)


def lengths_for(exponent: int) -> list[int]:
    return [words for words in LENGTHS if smallest_exponent(words) <= exponent <= largest_exponent(words)]


def plans(words: int, limits: Limits) -> Iterator[Plan]:
    """Every shape of this length that the device can run, the most promising first."""
    runnable = (plan for plan in _shapes(words) if _threads_fit(plan, limits))
    ranked = sorted((_scheduled(plan, limits) for plan in runnable), key=lambda plan: _cost(plan, limits))
    return filter(None, (_staged(plan, limits) for plan in ranked))


def _shapes(words: int) -> Iterator[Plan]:
    points = words // 2
    odd = points // (points & -points)
    radices = [odd << shift for shift in range(6) if 4 <= odd << shift <= LARGEST_RADIX]
    widths = [1 << shift for shift in range(3, 14) if points / 8 <= 1 << 2 * shift <= points * 8]
    for columns, radix, column_points, row_points, tile_columns in product(widths, radices, _POINTS, _POINTS, (2, 1)):
        rows = points // columns
        similar = radix <= 2 * column_points and (radix > column_points // 2)
        if similar and rows % radix == 0 and rows >= 2 * radix and columns >= row_points:
            yield Plan(rows, columns, radix, column_points, row_points, tile_columns, run=1)


def _threads_fit(plan: Plan, limits: Limits) -> bool:
    return all(
        transform.group_size <= limits.group_size
        and len(transform.stages) <= MOST_STAGES
        and transform.group_size * registers_wanted(transform) <= (limits.registers or math.inf)
        for transform in (plan.row_transform, plan.column_transform)
    )


def _staged(plan: Plan, limits: Limits) -> Plan | None:
    """The plan with the fastest use of local memory that fits."""
    row_room, column_room = (local_memory_share(t, limits) for t in (plan.row_transform, plan.column_transform))
    stagings = [Staging(packing) for packing in Packing]
    rows = (s for s in stagings if replace(plan, row_staging=s).row_local_memory <= row_room)
    columns = (s for s in stagings if replace(plan, column_staging=s).column_local_memory <= column_room)
    row_staging, column_staging = next(rows, None), next(columns, None)
    if row_staging is None or column_staging is None:
        return None
    return replace(plan, row_staging=row_staging, column_staging=column_staging)


def _scheduled(plan: Plan, limits: Limits) -> Plan:
    """Makes runs as long as they can be while all their groups fill the device once: fewer runs mean fewer seams."""
    tiles = plan.columns // plan.tile_columns
    resident = limits.compute_units * groups_per_unit(plan.column_transform, limits)
    longest = max(1, min(_LONGEST_RUN, tiles // 2, plan.columns // plan.row_points // plan.tile_columns // 2))
    return replace(plan, run=min(longest, 1 << (math.ceil(tiles / resident) - 1).bit_length()))


def _cost(plan: Plan, limits: Limits) -> float:
    """A rough time for one squaring, good only for ranking shapes of one length."""
    rows = _pass_cost(plan.row_transform, plan.pairs, 1, limits)
    columns = _pass_cost(plan.column_transform, plan.runs, plan.run + 0.5, limits)
    return (rows + columns) * (1.0 if plan.tile_columns > 1 else 1.15)


def _pass_cost(transform: Transform, groups: int, tiles_each: float, limits: Limits) -> float:
    together = groups_per_unit(transform, limits)
    per_unit = math.ceil(groups / limits.compute_units)
    stages = [(size(s.layout.threads), p) for s, p in zip(transform.stages, transform.points, strict=True)]
    busy = sum(-(-threads // 32) * points for threads, points in stages)  # what a tile takes from its compute unit
    waiting = sum(24 + 3 * points for _, points in stages) + 60  # what other groups can hide
    return tiles_each * (per_unit * busy + math.ceil(per_unit / together) * waiting)
