"""The plans that a device can run for an exponent. Nothing here compiles, or needs more of a device than its limits."""

from collections.abc import Iterator
from itertools import islice

from scops.base.errors import InputError
from scops.fft.cells import POINT_BYTES
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.engine import device_bytes
from scops.mersenne.two_pass.plan import Plan
from scops.runtime.limits import Limits

ENGINES = ("fp64",)


def shortlist(exponent: int, limits: Limits, count: int, longer_than: int = 0) -> list[Plan]:
    """One to `count` plans of more than `longer_than` words, the most promising first.

    Raises InputError if there is none. Its message goes on from the device's name.
    """
    if not limits.fp64_rate:
        raise InputError("has no double precision (FP64), which the test needs")
    plans = list(islice(_plans(exponent, limits, longer_than), count))
    if not plans:
        raise InputError(
            f"allows {limits.group_size} work-items and {limits.local_memory} bytes of local memory in a group, "
            f"which is too little for M{exponent}"
        )
    if fitting := [plan for plan in plans if not _memory_problem(plan, exponent, limits)]:
        return fitting
    raise InputError(_memory_problem(plans[0], exponent, limits))


def named(name: str, exponent: int, limits: Limits) -> Plan:
    """The best plan whose name is `name`, or begins with its fields, as in "fp64" or "fp64:8M".

    Raises InputError if there is none. Its message goes on from the device's name.
    """
    wanted = name.strip().lower() + ":"
    for plan in _plans(exponent, limits, 0):
        if f"{plan}:".lower().startswith(wanted):
            if problem := _memory_problem(plan, exponent, limits):
                raise InputError(problem)
            return plan
    raise InputError(f"has no plan {name!r} for M{exponent}: one that it has is {shortlist(exponent, limits, 1)[0]}")


def _plans(exponent: int, limits: Limits, longer_than: int) -> Iterator[Plan]:
    for words in planner.lengths_for(exponent):
        if words > longer_than:
            yield from planner.plans(words, limits)


def _memory_problem(plan: Plan, exponent: int, limits: Limits) -> str | None:
    needed, largest = device_bytes(plan, exponent), POINT_BYTES * plan.stored_points
    if needed > limits.memory:
        return f"has {limits.memory >> 20:,} MB of memory, and M{exponent} needs {needed >> 20:,} MB"
    if largest > limits.largest_array:
        return f"allows {limits.largest_array >> 20:,} MB in one array, and M{exponent} needs {largest >> 20:,} MB"
    return None
