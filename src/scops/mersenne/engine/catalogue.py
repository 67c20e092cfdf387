"""The plans that a device can run for an exponent. Nothing here compiles, or needs more of a device than its limits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from typing import Any

from scops.base.errors import InputError
from scops.mersenne.engine.protocol import REGISTERS
from scops.mersenne.engine.two_pass.engine import device_bytes, largest_array
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.mixed import MIXED
from scops.mersenne.engine.two_pass.ntt import NTT
from scops.mersenne.engine.two_pass.occupancy import register_shortage, spills_much
from scops.mersenne.engine.two_pass.plan import Arithmetic, TwoPassPlan, length_name
from scops.runtime.limits import Limits

ARITHMETICS: dict[str, Arithmetic[Any]] = {each.name: each for each in (FP64, MIXED, NTT)}
_WITHOUT_FP64 = NTT.name  # as the whole of a name, it stands for the best plan of any arithmetic without FP64
_RIVAL_COST = 1.3  # the estimates are rough, so another arithmetic is worth timing up to this factor
_RIVAL_LENGTH = 1.13  # and one more length, whose shape may suit the device better, up to this one
_SPILL_COST = 1.5  # a length that does not spill comes first if it costs up to this factor more
_SPILLING_USE = 2.5  # 16 points then no longer fit a work-item's registers


def shortlist(exponent: int, limits: Limits, count: int, longer_than: int = 0) -> list[TwoPassPlan]:
    """One to `count` plans of more than `longer_than` words, the most promising first.

    Raises InputError if there is none. Its message continues the device's name.
    """
    rivals: list[list[TwoPassPlan]] = []
    spilling: list[TwoPassPlan] = []  # shapes that would lead but for their spills. They are timed, in second place
    obstacles: list[str] = []

    def fitting(plans: Iterable[TwoPassPlan]) -> list[TwoPassPlan]:
        problems = [(plan, _memory_problem(plan, exponent, limits)) for plan in islice(plans, count)]
        obstacles.extend(problem for _, problem in problems if problem)
        return [plan for plan, problem in problems if not problem]

    for arithmetic, words in _lengths(exponent, limits):
        if words <= longer_than or (rivals and not _is_rival(arithmetic, words, rivals, limits)):
            continue
        if obstacles and REGISTERS * _residue_bytes(arithmetic, words) > limits.memory:
            continue
        if spilling and not rivals and _excess(arithmetic, words, spilling[0], limits) > _SPILL_COST:
            break
        plans, same_plans = tee(_plans(arithmetic, words, limits))
        best = fitting(plans)
        if best and _spills(best[0], limits):
            spilling = spilling if spilling or rivals else best
            best = fitting(plan for plan in same_plans if not _spills(plan, limits))
        if best:
            rivals.append(best)
        if len(rivals) == count:
            break
    if spilling:
        rivals.insert(1, spilling)
    if not rivals:
        raise InputError(obstacles[0] if obstacles else _too_small(exponent, limits))
    ranked = sorted((rank, order, plan) for order, plans in enumerate(rivals) for rank, plan in enumerate(plans))
    return [plan for _, _, plan in ranked[:count]]


def lighter_shape(plan: TwoPassPlan, limits: Limits) -> TwoPassPlan | None:
    """The best shape of the same length that relieves the plan's most crowded pass, whose kernels have spilled."""
    strained = replace(limits, register_use=_SPILLING_USE * limits.register_use)

    def shortages(shape: TwoPassPlan) -> list[float]:
        return sorted((register_shortage(team, strained) for team in shape.teams), reverse=True)

    def is_lighter(shape: TwoPassPlan) -> bool:
        (worst, other), (old_worst, old_other) = shortages(shape), shortages(plan)
        return worst < old_worst or (worst == old_worst == old_other > other)

    return next(filter(is_lighter, _plans(plan.arithmetic, plan.words, strained)), None)


def named(name: str, exponent: int, limits: Limits) -> TwoPassPlan:
    """The best plan whose name is `name`, or begins with its fields, as in "fp64" or "fp64:8M".

    Raises InputError if there is none. Its message continues the device's name.
    """
    if name.strip().lower() == _WITHOUT_FP64:
        return shortlist(exponent, replace(limits, fp64_rate=0), 1)[0]
    return starting_with(name, exponent, limits)


def starting_with(name: str, exponent: int, limits: Limits) -> TwoPassPlan:
    """The plan that `named` gives, except that "ntt" stands for that arithmetic alone."""
    wanted = name.strip().lower() + ":"
    kind, length, *_ = wanted.split(":")
    if kind in ARITHMETICS and ARITHMETICS[kind].needs_fp64 and not limits.fp64_rate:
        raise InputError(f"has no double precision (FP64), which the plan {name!r} needs")
    lengths = [
        (arithmetic, words)
        for arithmetic, words in _lengths(exponent, limits)
        if kind == arithmetic.name and length in ("", length_name(words).lower())
    ]
    plans: Iterable[TwoPassPlan] = chain.from_iterable(_plans(each, words, limits) for each, words in lengths)
    for plan in plans:
        if f"{plan}:".lower().startswith(wanted):
            if problem := _memory_problem(plan, exponent, limits):
                raise InputError(problem)
            return plan
    raise InputError(f"has no plan {name!r} for M{exponent}: one that it has is {shortlist(exponent, limits, 1)[0]}")


def _plans(arithmetic: Arithmetic[Any], words: int, limits: Limits) -> Iterator[TwoPassPlan]:
    """The kernels declare their groups' sizes, so AMD's OpenCL allows them more than its usual 256 work-items."""
    return arithmetic.plans(words, replace(limits, group_size=max(limits.group_size, limits.declared_group_size)))


def _lengths(exponent: int, limits: Limits) -> list[tuple[Arithmetic[Any], int]]:
    """Each arithmetic's lengths that can hold the exponent, the most promising first."""
    usable = [each for each in ARITHMETICS.values() if limits.fp64_rate or not each.needs_fp64]
    lengths = [(arithmetic, words) for arithmetic in usable for words in arithmetic.lengths_for(exponent)]
    return sorted(lengths, key=lambda length: length[0].cost(length[1], limits))


def _is_rival(arithmetic: Arithmetic[Any], words: int, rivals: list[list[TwoPassPlan]], limits: Limits) -> bool:
    """Whether a length is close enough to the best one to be worth timing."""
    best = rivals[0][0]
    excess = _excess(arithmetic, words, best, limits)
    alike = sum(plans[0].arithmetic == arithmetic for plans in rivals)
    if arithmetic == best.arithmetic:
        return excess <= _RIVAL_LENGTH and alike < 2
    # The estimates assume an H100's memory. Where FP64 is slow, memory often is too, and then the fewest bytes win.
    nbytes, best_bytes = _residue_bytes(arithmetic, words), _residue_bytes(best.arithmetic, best.words)
    is_denser = limits.cache < best_bytes > nbytes and not best.arithmetic.needs_fp64
    return not alike and (excess <= _RIVAL_COST or is_denser)


def _excess(arithmetic: Arithmetic[Any], words: int, best: TwoPassPlan, limits: Limits) -> float:
    return arithmetic.cost(words, limits) / best.arithmetic.cost(best.words, limits)


def _spills(plan: TwoPassPlan, limits: Limits) -> bool:
    return any(spills_much(team, limits) for team in plan.teams)


def _residue_bytes(arithmetic: Arithmetic[Any], words: int) -> int:
    return words // 2 * arithmetic.point_bytes


def _too_small(exponent: int, limits: Limits) -> str:
    return (
        f"allows {limits.group_size} work-items and {limits.local_memory} bytes of local memory in a group, "
        f"which is too little for M{exponent}"
    )


def _memory_problem(plan: TwoPassPlan, exponent: int, limits: Limits) -> str | None:
    needed, largest = device_bytes(plan, exponent), largest_array(plan, exponent)
    if needed > limits.memory:
        return f"has {limits.memory >> 20:,} MB of memory, and M{exponent} needs {needed >> 20:,} MB"
    if largest > limits.largest_array:
        return f"allows {limits.largest_array >> 20:,} MB in one array, and M{exponent} needs {largest >> 20:,} MB"
    return None
