"""The plans that a device can run for an exponent. Nothing here compiles, or needs more of a device than its limits."""

from itertools import chain, islice

from scops.base.errors import InputError
from scops.fft.digits import odd_part
from scops.fft.fields import FP64, NTT, Field
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.engine import device_bytes, largest_array
from scops.mersenne.two_pass.plan import Plan, length_name
from scops.runtime.limits import Limits

ENGINES = (FP64.name, NTT.name)
_RIVAL_COST = 1.6  # the estimates are rough, so the other engine is worth timing up to this factor
_RIVAL_LENGTH = 1.13  # and one more length, whose shape may suit the device better, up to this one
_AWKWARD_FACTORS = {17: 1.07, 19: 1.07, 23: 1.2, 25: 1.2, 27: 1.2}  # the cost of long butterflies among few warps


def shortlist(exponent: int, limits: Limits, count: int, longer_than: int = 0) -> list[Plan]:
    """One to `count` plans of more than `longer_than` words, the most promising first.

    Raises InputError if there is none. Its message goes on from the device's name.
    """
    rivals: list[list[Plan]] = []
    obstacles = []
    for field, words in _lengths(exponent, limits):
        if words <= longer_than or (rivals and not _is_rival(field, words, rivals, limits)):
            continue
        plans = list(islice(planner.plans(field, words, limits), count))
        problems = [_memory_problem(plan, exponent, limits) for plan in plans]
        if fitting := [plan for plan, problem in zip(plans, problems, strict=True) if not problem]:
            rivals.append(fitting)
        obstacles += [problem for problem in problems if problem]
        if len(rivals) == count:
            break
    if not rivals:
        raise InputError(obstacles[0] if obstacles else _too_small(exponent, limits))
    ranked = sorted((rank, order, plan) for order, plans in enumerate(rivals) for rank, plan in enumerate(plans))
    return [plan for _, _, plan in ranked[:count]]


def named(name: str, exponent: int, limits: Limits) -> Plan:
    """The best plan whose name is `name`, or begins with its fields, as in "fp64" or "fp64:8M".

    Raises InputError if there is none. Its message goes on from the device's name.
    """
    wanted = name.strip().lower() + ":"
    engine, length, *_ = wanted.split(":")
    if engine == FP64.name and not limits.fp64_rate:
        raise InputError(f"has no double precision (FP64), which the plan {name!r} needs")
    lengths = [
        (field, words)
        for field, words in _lengths(exponent, limits)
        if engine == field.name and length in ("", length_name(words).lower())
    ]
    for plan in chain.from_iterable(planner.plans(field, words, limits) for field, words in lengths):
        if f"{plan}:".lower().startswith(wanted):
            if problem := _memory_problem(plan, exponent, limits):
                raise InputError(problem)
            return plan
    raise InputError(f"has no plan {name!r} for M{exponent}: one that it has is {shortlist(exponent, limits, 1)[0]}")


def _lengths(exponent: int, limits: Limits) -> list[tuple[Field, int]]:
    """The most promising first."""
    fields = [FP64, NTT] if limits.fp64_rate else [NTT]
    lengths = [(field, words) for field in fields for words in planner.lengths_for(field, exponent)]
    return sorted(lengths, key=lambda length: _cost(length[0], length[1], limits))


def _cost(field: Field, words: int, limits: Limits) -> float:
    """Picoseconds on an H100, were its FP64 rate this device's. At half of FP32's, arithmetic takes 5.4 of the 13."""
    if field is NTT:
        return 57 * words * (1 if odd_part(words) == 1 else 1.1)
    return max(13, 2.7 / limits.fp64_rate) * words * _AWKWARD_FACTORS.get(odd_part(words), 1)


def _is_rival(field: Field, words: int, rivals: list[list[Plan]], limits: Limits) -> bool:
    best = rivals[0][0]
    excess = _cost(field, words, limits) / _cost(best.field, best.words, limits)
    alike = sum(plans[0].field is field for plans in rivals)
    return (excess <= _RIVAL_LENGTH and alike < 2) if field is best.field else (excess <= _RIVAL_COST and not alike)


def _too_small(exponent: int, limits: Limits) -> str:
    return (
        f"allows {limits.group_size} work-items and {limits.local_memory} bytes of local memory in a group, "
        f"which is too little for M{exponent}"
    )


def _memory_problem(plan: Plan, exponent: int, limits: Limits) -> str | None:
    needed, largest = device_bytes(plan, exponent), largest_array(plan, exponent)
    if needed > limits.memory:
        return f"has {limits.memory >> 20:,} MB of memory, and M{exponent} needs {needed >> 20:,} MB"
    if largest > limits.largest_array:
        return f"allows {limits.largest_array >> 20:,} MB in one array, and M{exponent} needs {largest >> 20:,} MB"
    return None
