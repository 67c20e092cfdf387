"""Chooses the shapes of a planar transform, from a device's limits alone."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from scops.fft.digits import log2
from scops.fft.exchange_buffer import WARP
from scops.fft.planar.stages import PLANES, POINT_BYTES, PlanarStages
from scops.mersenne.engine.two_pass.occupancy import (
    TeamNeeds,
    is_too_crowded,
    local_memory_share,
    register_shortage,
    teams_per_unit,
)
from scops.mersenne.engine.two_pass.plan import Arithmetic
from scops.mersenne.engine.two_pass.planar.plan import PlanarPlan, column_team, row_team
from scops.mersenne.engine.two_pass.programs import HAND_OVER_BYTES
from scops.runtime.limits import Limits

_LARGEST_RADIX, _MOST_STAGES = 16, 4
_LONGEST_RUN = 16
# Clocks for each point of a work-item, summed over the planes and both directions: of each prime factor of a radix, of
# the twiddles and the exchange between two stages, of the carries and weights, and of the pointwise square.
_FACTOR_CLOCKS = {2: 22, 3: 62, 5: 130, 7: 190, 11: 270, 13: 320}
_STAGE_CLOCKS, _CARRY_CLOCKS, _SQUARE_CLOCKS = 128, 190, 140
_NARROW_TILE_COST = {8: 1.0, 4: 1.0, 2: 1.5, 1: 2.2}  # a tile has pieces of 8 bytes for each column
# By the teams on a compute unit, which hide each other's waits. Only the column pass loads ahead.
_FEW_ROW_TEAMS_COST, _FEW_COLUMN_TEAMS_COST = {1: 1.45, 2: 1.05}, {1: 1.05}
_LONG_CARRY_COST = 1.3  # three planes of more than 12 points crowd any compiler's registers
_FOURTH_STAGE_COST = 1.05  # for its barriers
_GLOBAL_TWIDDLES_COST = 0.11  # if none is in local memory. Those of FP32 cost a tenth of it
_CACHE_HOLDS = 0.7  # the share of the cache that stays between passes


def plans(arithmetic: Arithmetic[Any], words: int, limits: Limits) -> Iterator[PlanarPlan]:
    """Every shape of this length that the device can run, the most promising first."""
    fitting = (plan for plan in _shapes(arithmetic, words, limits) if _fits(plan, limits))
    return iter(sorted((_scheduled(plan, limits) for plan in fitting), key=lambda plan: _cost(plan, limits)))


def _shapes(arithmetic: Arithmetic[Any], words: int, limits: Limits) -> Iterator[PlanarPlan]:
    points = words // 2
    widths = [1 << shift for shift in range(3, 14) if points / 4 <= 1 << 2 * shift <= points * 32]
    for columns, row_points, tile in product(widths, (16, 8, 4), _NARROW_TILE_COST):
        if points % columns == 0 and row_points < columns <= row_points**_MOST_STAGES:
            for radices in _radices(points // columns):
                if points // columns // radices[0] * tile <= limits.group_size:
                    yield PlanarPlan(arithmetic, radices, columns, row_points, tile)


@functools.cache
def _radices(rows: int) -> list[tuple[int, ...]]:
    """The ways to cut a column into as few stages as can be, or one more that are not short. The last is even."""

    def cuts(length: int, stages: int) -> Iterator[tuple[int, ...]]:
        for radix in range(2, _LARGEST_RADIX + 1):
            if stages == 1 and radix == length and radix % 2 == 0:
                yield (radix,)
            elif stages > 1 and length % radix == 0:
                yield from ((radix, *rest) for rest in cuts(length // radix, stages - 1))

    by_stages = ([cut for cut in cuts(rows, n) if cut[0] >= 4] for n in range(2, _MOST_STAGES + 1))
    fewest, *more = [each for each in by_stages if each] or [[]]
    return fewest + [cut for each in more[:1] for cut in each if min(cut) >= 4 and (len(cut) < 4 or cut[0] >= 8)]


def _fits(plan: PlanarPlan, limits: Limits) -> bool:
    return plan.local_memory + HAND_OVER_BYTES <= limits.local_memory and all(
        team.size <= limits.group_size and not is_too_crowded(team, limits) for team in plan.teams
    )


def _scheduled(plan: PlanarPlan, limits: Limits) -> PlanarPlan:
    """Adds the length of the runs, and the best use of local memory and the cache."""
    room = local_memory_share(column_team(plan), limits) - HAND_OVER_BYTES
    # Both primes share their code. Of FP32's tables, the last is read well ahead of its use, so it is missed least.
    of_plane = sum(plan.column_twiddles)
    counts = PLANES * of_plane, PLANES * of_plane - plan.column_twiddles[-1], 2 * of_plane
    local_twiddles = next((n for n in counts if replace(plan, local_twiddles=n).column_local_memory <= room), 0)
    tiles, resident = plan.columns // plan.tile_columns, limits.compute_units * _column_teams(plan, limits)
    runs = [1 << shift for shift in range(log2(max(1, min(_LONGEST_RUN, plan.columns // 16))) + 1)]
    run = min(runs, key=lambda run: math.ceil(tiles / run / resident) * _tiles_worth(run))
    plane = POINT_BYTES * plan.stored_points
    streams = PLANES * plane > _CACHE_HOLDS * limits.cache and not limits.is_cpu
    ahead = limits.compute_units * teams_per_unit(row_team(plan), limits)
    has_room = 2 * ahead * plane / plan.pairs <= _CACHE_HOLDS * limits.cache
    waves, last_wave = divmod(plan.row_teams, ahead)
    is_last_wave_thin = waves > 0 and last_wave < min(limits.compute_units, plan.pairs) and not limits.is_cpu
    # Of two teams on a compute unit the older has priority, and is half as fast again. They should end together.
    is_shared = _column_teams(plan, limits) == 2 and limits.compute_units < tiles // run <= resident
    return replace(
        plan,
        run=run,
        skew=run // 4 if is_shared and replace(plan, run=run).can_skew else 0,
        hand_over=limits.coherent_groups and run > 1,
        local_twiddles=local_twiddles,
        streams=streams,
        groups_ahead=ahead if streams and has_room else 0,
        leading_groups=last_wave if is_last_wave_thin else 0,
    )


def _column_teams(plan: PlanarPlan, limits: Limits) -> int:
    return _resident(column_team(plan), plan.column_local_memory, limits)


def _resident(team: TeamNeeds, local_memory: int, limits: Limits) -> int:
    """The teams that run side by side on a compute unit."""
    by_registers = teams_per_unit(team, limits)
    return max(1, min(by_registers, by_registers * local_memory_share(team, limits) // local_memory))


def _cost(plan: PlanarPlan, limits: Limits) -> float:
    """A rough time for one squaring, good only for ranking shapes of one length. Its factors are an H100's."""
    teams = _resident(row_team(plan), plan.row_local_memory, limits)
    rows = _pass_cost(plan.row_stages, row_team(plan), 2 * plan.pairs, teams, _SQUARE_CLOCKS, limits)
    # The FP32 teams come last, and partly fill the gaps that those of the primes leave.
    share = 2 * plan.pairs / limits.compute_units
    rows *= (1 + share / math.ceil(share)) / 2 * _FEW_ROW_TEAMS_COST.get(teams, 1)
    teams = _column_teams(plan, limits)
    columns = _pass_cost(plan.column_stages, column_team(plan), plan.runs, teams, _CARRY_CLOCKS, limits)
    columns *= _tiles_worth(plan.run) * _NARROW_TILE_COST[plan.tile_columns] * _FEW_COLUMN_TEAMS_COST.get(teams, 1)
    columns *= _LONG_CARRY_COST if plan.carry_radix > 12 else 1
    global_share = 1 - plan.local_twiddles / (PLANES * sum(plan.column_twiddles))
    return rows + columns * (1 + _GLOBAL_TWIDDLES_COST * global_share**2)


def _tiles_worth(run: int) -> float:
    """A run's start and its boundary cost a third of a tile. A run of one needs a kernel for the fix-up too."""
    return run + (0.35 if run > 1 else 0.6)


def _pass_cost(stages: PlanarStages, team: TeamNeeds, groups: int, together: int, extra: int, limits: Limits) -> float:
    """A compute unit has four schedulers, and the one with the most warps in a stage decides."""
    per_unit = math.ceil(groups / limits.compute_units)
    together, clocks = min(together, per_unit), 0.0
    for stage, radix in enumerate(stages.radices):
        warps = math.ceil(stages.length // radix * stages.lanes / WARP)
        each = dft_clocks(radix) + (_STAGE_CLOCKS if stage else extra)
        few_warps = max(1, 16 / (together * min(warps, math.ceil(team.size / WARP)))) ** 0.4
        clocks += radix * each * math.ceil(warps * together / 4) / together * few_warps
    clocks *= _FOURTH_STAGE_COST if len(stages.radices) > 3 else 1
    return clocks * per_unit * register_shortage(team, limits)


@functools.cache
def dft_clocks(points: int) -> int:
    """The clocks that a DFT of so many points takes for each point."""
    factor = next((factor for factor in _FACTOR_CLOCKS if points % factor == 0), None)
    return _FACTOR_CLOCKS[factor] + dft_clocks(points // factor) if factor else 0
