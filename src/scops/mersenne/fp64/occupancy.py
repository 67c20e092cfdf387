"""How the groups of one pass share a compute unit's registers and local memory."""

from scops.fft.transform import Transform
from scops.runtime.limits import Limits

_MOST_REGISTERS = 255
_MOST_GROUPS = 16
_USUAL_REGISTER_FILE = 65536  # assumed where the device does not say
_SMALL_LOCAL_MEMORY = 48 * 1024  # a limit up to this is the API's, and the compute unit has several times as much
_RESERVED_LOCAL_MEMORY = 1024  # drivers take some for each group


def registers_wanted(transform: Transform) -> int:
    """What a work-item needs to spill next to nothing: four for each point, and its twiddles, carries and addresses."""
    return min(_MOST_REGISTERS, 48 + 5 * max(transform.points))


def groups_per_unit(transform: Transform, limits: Limits) -> int:
    if limits.is_cpu:
        return 1
    fitting = (limits.registers or _USUAL_REGISTER_FILE) // (registers_wanted(transform) * _lanes(transform))
    return max(1, min(_MOST_GROUPS, fitting))


def register_cap(transform: Transform, limits: Limits) -> int | None:
    """Left alone, compilers take a few registers too many, and a whole group fewer fits a compute unit."""
    if not limits.registers:
        return None
    return min(_MOST_REGISTERS, limits.registers // (groups_per_unit(transform, limits) * _lanes(transform)) // 8 * 8)


def local_memory_share(transform: Transform, limits: Limits) -> int:
    """What one group may take without crowding others out."""
    together = groups_per_unit(transform, limits)
    if together == 1 or limits.local_memory <= _SMALL_LOCAL_MEMORY:
        return limits.local_memory
    return limits.local_memory // together - _RESERVED_LOCAL_MEMORY


def _lanes(transform: Transform) -> int:
    return -(-transform.group_size // 32) * 32
