"""Turns a transform into `stages.h`, the constants and index functions that transform.cl is written in terms of."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.fft.code import by_stage, enum, function, kernel_files
from scops.fft.digits import expression, log2, place_values, size
from scops.fft.exchange_buffer import WARP
from scops.fft.local_layout import ROW_OF_BANKS, LocalLayout

LARGEST_RADIX = 32
MOST_STAGES = 5


@dataclass(frozen=True)
class Generated:
    headers: dict[str, str]  # all that `#include "transform.cl"` needs
    twiddles: NDArray[Any]


def generate(local: LocalLayout, stored_points: int, subgroup_width: int) -> Generated:
    """`stored_points` is the length of the array that the transform loads from and stores to."""
    staging = local.staging
    twist_lines, twiddles = _twists(local)
    lines = [
        *_shape(local),
        # Whether twiddles are copied to local memory, tiles are prefetched, and the last twist is a product.
        enum(LOCAL_TABLES=staging.local_tables, PREFETCH=staging.prefetches, FACTORED=staging.factored),
        # Where each part of local memory begins, in entries, and whether sync_subgroup() joins a whole warp.
        enum(
            TWIDDLES_AT=local.twiddles_at,
            MBARRIERS_AT=local.mbarriers_at,
            OWN_TABLES_AT=local.end,
            WARPS_ARE_SUBGROUPS=subgroup_width % WARP == 0,
        ),
        # The entries of `twiddles`, the points of `data`, a group's teams, and the entries of an exchange buffer.
        enum(TWIDDLES=twiddles.size, STORED_POINTS=stored_points, TEAMS=staging.teams, BUFFER=local.buffer),
        *_exchanges(local, subgroup_width),
        *_prefetch_slots(local),
        *twist_lines,
    ]
    headers = {"stages.h": "\n".join(lines), "chosen_field.h": f'#include "{local.field.name}.cl"'}
    return Generated(kernel_files("scops.fft") | headers, twiddles)


def _shape(local: LocalLayout) -> list[str]:
    transform = local.transform
    even = transform.even_radices
    odd = transform.radices[0] // even[0]
    entries = [len(local.field.twist_powers(radix)) for radix in even]
    return [
        # The stages are numbered from 0. POINTS is the most that a work-item holds in any.
        enum(LAST_STAGE=len(transform.stages) - 1, TEAM_SIZE=transform.team_size, POINTS=max(transform.points)),
        # The first radix is FIRST_EVEN, a power of two, times FIRST_ODD.
        enum(FIRST_RADIX=transform.radices[0], FIRST_EVEN=even[0], FIRST_ODD=odd, LAST_RADIX=transform.radices[-1]),
        # The largest power of two in any radix is MOST_EVEN = 2^LEVELS, and its twist has TWIST entries.
        enum(LEVELS=max(log2(max(even)), 1), MOST_EVEN=max(*even, 2), TWIST=max(*entries, 1)),
        *local.field.constants(odd),
        # For stage s: its radix, a work-item's points, the entries of its twist, and the work-items that take part.
        by_stage("int", "radix", transform.radices),
        by_stage("int", "points", transform.points),
        by_stage("int", "twist_entries", entries),
        by_stage("uint", "threads", [size(stage.layout.threads) for stage in transform.stages]),
    ]


def _exchanges(local: LocalLayout, subgroup_width: int) -> list[str]:
    buffer, layouts = local.exchange_buffer, local.exchange_buffer.layouts
    within = [int(buffer.stays_in_subgroup(stage, subgroup_width)) for stage in range(len(layouts) - 1)]
    turn = {buffer.round_digit: 1} if buffer.round_digit else {}
    rounds = [f"{expression('t', a.threads, turn)} + {expression('j', a.registers, turn)}" for a in layouts]
    return [
        # The buffer's elements and their size. A point passes in PARTS, and the points take turns in ROUNDS.
        enum(
            ELEMENTS=buffer.count,
            ELEMENT_BYTES=local.staging.packing.element_bytes,
            PARTS=local.parts,
            ROUNDS=size(turn),
        ),
        # In stage s, register j of work-item t has the element at the sum of these two, in this round.
        by_stage("uint", "thread_element", [expression("t", a.threads, buffer.weights) for a in layouts], ", uint t"),
        by_stage(
            "uint", "register_element", [expression("j", a.registers, buffer.weights) for a in layouts], ", uint j"
        ),
        by_stage("uint", "round_of", rounds, ", uint t, uint j"),
        # Whether the exchange after stage s needs no barrier.
        by_stage("bool", "stays_in_subgroup", within),
    ]


def _prefetch_slots(local: LocalLayout) -> list[str]:
    """Where a work-item's first prefetched point is copied to. With two teams, that is in its warp buffer.

    The first PREFETCHING_THREADS work-items have such slots.
    """
    if local.staging.teams > 1:
        first_element = expression(f"t / {WARP}", local.warp_digits, local.exchange_buffer.weights)
        start = f"({first_element} + {ROW_OF_BANKS - 1}) / {ROW_OF_BANKS} * {ROW_OF_BANKS}"
        prefetching = WARP * size(local.warp_digits)
    else:
        start, prefetching = f"{local.buffer} + t / {WARP} * {local.warp_buffer_size}", local.transform.team_size
    return [
        enum(WARP=WARP, PREFETCHING_THREADS=prefetching),
        function("uint first_prefetch_slot(uint t)", f"{start} + t % {WARP}"),
    ]


def _twists(local: LocalLayout) -> tuple[list[str], NDArray[Any]]:
    """Each twist is stored as [power][the digits it depends on], so that neighbouring work-items read neighbours.

    Entry l of work-item t's twist in stage s is at NAME_of_thread(s, t) + NAME_of_entry(s, l), for each table's NAME.
    """
    transform = local.transform
    lines = [by_stage("bool", "is_twisted", [int(twist.exponents.any()) for twist in transform.forward_twists])]
    tables: list[NDArray[Any]] = []
    for name, twists in local.twists.items():
        of_thread, of_entry = [], []
        for twist in twists:
            of_thread.append(
                expression("t", local.exchange_buffer.layouts[twist.stage].threads, place_values(twist.digits))
            )
            of_entry.append(f"{sum(part.size for part in tables)} + l * {twist.exponents.size}")
            exponents = np.outer(local.field.twist_powers(twist.radix), twist.exponents)
            tables.append(local.field.roots(exponents.astype(np.int64).ravel(), twist.order))
        lines.append(by_stage("uint", f"{name}_of_thread", of_thread or [0], ", uint t"))
        lines.append(by_stage("uint", f"{name}_of_entry", of_entry or [0], ", uint l"))
    return lines, np.concatenate(tables)
