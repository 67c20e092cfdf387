"""How the teams of one pass share a compute unit's registers and local memory."""

import math
from dataclasses import dataclass

from scops.runtime.limits import Limits

_MOST_REGISTERS = 255
_MOST_TEAMS = 16
_USUAL_REGISTER_FILE = 65536  # assumed where the device does not say
_SMALL_LOCAL_MEMORY = 48 * 1024  # a limit up to this is the API's, and the compute unit has twice as much or more
_RESERVED_LOCAL_MEMORY = 1024  # drivers take some for each group


@dataclass(frozen=True)
class TeamNeeds:
    size: int  # work-items
    registers: int  # that each needs to spill next to nothing
    in_group: int = 1  # teams


def teams_per_unit(team: TeamNeeds, limits: Limits) -> int:
    if limits.is_cpu:
        return 1
    wanted = min(_MOST_REGISTERS, team.registers)
    return next((n for n in range(_MOST_TEAMS, 0, -1) if _registers_for(n, team, limits) >= wanted), 1)


def register_shortage(team: TeamNeeds, limits: Limits) -> float:
    """The registers wanted over those that even a lone team can have, and at least 1."""
    return 1 if limits.is_cpu else max(1, min(_MOST_REGISTERS, team.registers) / _registers_for(1, team, limits))


def register_cap(team: TeamNeeds, limits: Limits) -> int | None:
    """Left alone, compilers take a few registers too many, and a whole team fewer fits a compute unit."""
    return _registers_for(teams_per_unit(team, limits), team, limits) if limits.registers else None


def local_memory_share(team: TeamNeeds, limits: Limits) -> int:
    """What one group may take without crowding others out."""
    if not limits.registers:  # uncapped, a group takes so many that few others would run beside it anyway
        return limits.local_memory
    in_unit = 2 * limits.local_memory if limits.local_memory <= _SMALL_LOCAL_MEMORY else limits.local_memory
    groups = teams_per_unit(team, limits) // team.in_group
    share = (in_unit + _RESERVED_LOCAL_MEMORY) // groups - _RESERVED_LOCAL_MEMORY
    return min(share, limits.local_memory)


def _registers_for(teams: int, team: TeamNeeds, limits: Limits) -> int:
    """Warps of 32 are dealt out to four schedulers, each with a quarter of the registers, in units of 8."""
    warps = teams * math.ceil(team.size / 32)
    each = (limits.registers or _USUAL_REGISTER_FILE) // (4 * 32 * math.ceil(warps / 4))
    return min(_MOST_REGISTERS, each // 8 * 8)
