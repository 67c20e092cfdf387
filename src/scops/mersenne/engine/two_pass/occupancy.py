"""How the teams of one pass share a compute unit's registers and local memory."""

import math
from dataclasses import dataclass

from scops.runtime.limits import Limits

_MOST_REGISTERS = 255
_MOST_TEAMS = 16
_WORST_SHORTAGE = 1.4  # of registers: only the very longest transforms have no better shape
_TOLERATED_SHORTAGE = 1.12  # up to which AMD's compiler finds room. Beyond it, it may spill hundreds of bytes
_RESERVED_LOCAL_MEMORY = 1024  # drivers take some for each group


@dataclass(frozen=True)
class TeamNeeds:
    size: int  # work-items
    registers: int  # that each needs to spill next to nothing, under NVIDIA's compiler
    in_group: int = 1  # teams


def teams_per_unit(team: TeamNeeds, limits: Limits) -> int:
    if limits.is_cpu:
        return 1
    wanted = min(limits.item_registers, _wanted(team, limits))
    return next((n for n in range(_MOST_TEAMS, 0, -1) if _registers_for(n, team, limits) >= wanted), 1)


def register_shortage(team: TeamNeeds, limits: Limits) -> float:
    """The registers wanted over those that even a lone team can have, and at least 1."""
    return 1 if limits.is_cpu else max(1, _wanted(team, limits) / _registers_for(1, team, limits))


def spill_cost(team: TeamNeeds, limits: Limits) -> int:
    """A factor on a pass's time. Beyond the worst shortage that a team's size may cause, kilobytes are spilled."""
    shortage = register_shortage(team, limits)
    return 1 if shortage == 1 else 2 if shortage <= _WORST_SHORTAGE else round(2 * shortage**2)


def spills_much(team: TeamNeeds, limits: Limits) -> bool:
    """Only a compiler that takes more registers than NVIDIA's does. That one copes with a shortage far better."""
    return limits.register_use > 1 and register_shortage(team, limits) > _TOLERATED_SHORTAGE


def is_too_crowded(team: TeamNeeds, limits: Limits) -> bool:
    """Whether its own size leaves a team far too few registers. On some chips even the smallest must spill."""
    wanted = min(limits.item_registers, _wanted(team, limits))
    return not limits.is_cpu and wanted / _registers_for(1, team, limits) > _WORST_SHORTAGE


def register_cap(team: TeamNeeds, limits: Limits) -> int | None:
    """Left alone, NVIDIA's compiler takes a few registers too many, and a whole team fewer fits a compute unit.

    AMD's spills heavily under such a cap, so it is told the group's size instead.
    """
    is_capped = limits.registers and not limits.declared_group_size
    return _registers_for(teams_per_unit(team, limits), team, limits) if is_capped else None


def local_memory_share(team: TeamNeeds, limits: Limits) -> int:
    """What one group may take without crowding others out."""
    if not (limits.registers or limits.largest_groups):  # nothing is known of how many would run beside it
        return limits.local_memory
    groups = teams_per_unit(team, limits) // team.in_group
    share = (limits.unit_local_memory + _RESERVED_LOCAL_MEMORY) // groups - _RESERVED_LOCAL_MEMORY
    return min(share, limits.local_memory)


def _wanted(team: TeamNeeds, limits: Limits) -> float:
    return min(_MOST_REGISTERS, team.registers) * limits.register_use


def _registers_for(teams: int, team: TeamNeeds, limits: Limits) -> int:
    """Warps of 32 are dealt out to four schedulers, each with a quarter of the registers, in units of 8."""
    warps = teams * math.ceil(team.size / 32)
    each = limits.unit_registers // (4 * 32 * math.ceil(warps / 4))
    return min(limits.item_registers, each // 8 * 8)
