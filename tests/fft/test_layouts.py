from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cards import H100_CUDA
from scops.fft.digits import Digit, evaluate, expression
from scops.fft.exchange_buffer import Packing
from scops.fft.generator import generate
from scops.fft.local_layout import Staging
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.interleaved.plan import InterleavedPlan

RECORD_SIZE = InterleavedPlan(FP64, 1920, 2048, 15, 16, 16, 2, 4)
FOUR_STAGES = InterleavedPlan(FP64, 2048, 1024, 8, 8, 8, 2, 4)
layouts_of_plans = pytest.mark.parametrize(
    "local", [local for plan in (RECORD_SIZE, FOUR_STAGES) for local in (plan.row_layout, plan.column_layout)]
)


@st.composite
def any_layout(draw):
    plans = FP64.plans(draw(st.sampled_from(FP64.lengths[:140])), H100_CUDA)
    *_, plan = islice(plans, draw(st.integers(1, 100)))
    return draw(st.sampled_from([plan.row_layout, plan.column_layout]))


@given(st.lists(st.tuples(st.integers(1, 5), st.sampled_from([0, 1, 2, 4, 6, 17])), max_size=5))
def test_an_index_expression_is_the_weighted_sum_of_its_digits(sizes_and_weights):
    weights = {Digit(f"d{place}", size): weight for place, (size, weight) in enumerate(sizes_and_weights)}
    text = expression("t", tuple(weights), weights).replace("/", "//")
    spelled = np.ndindex(*[digit.size for digit in reversed(weights)])
    expected = [
        sum(value * weight for value, weight in zip(values[::-1], weights.values(), strict=True)) for values in spelled
    ]
    assert [eval(text, {"t": t}) for t in range(len(expected))] == expected
    assert evaluate(tuple(weights), weights).tolist() == expected


def elements_of(layout, buffer):
    """As [work-item][register]."""
    return evaluate(layout.threads, buffer.weights)[:, None] + evaluate(layout.registers, buffer.weights)


@layouts_of_plans
@pytest.mark.parametrize("packing", Packing)
def test_three_stages_have_no_bank_conflicts_and_four_have_few(local, packing):
    buffer, banks = replace(local, staging=Staging(packing)).exchange_buffer, 128 // packing.element_bytes
    extra_accesses = sum(
        max(
            np.bincount(np.unique(together) % banks).max() - 1
            for together in elements_of(layout, buffer)[:, 0].reshape(-1, banks)
        )
        for layout in buffer.layouts
    )
    assert extra_accesses <= (0 if len(buffer.layouts) == 3 or packing is Packing.WHOLE else 2)


@settings(max_examples=60)
@given(any_layout(), st.sampled_from(Packing))
def test_an_exchange_skips_the_barrier_only_if_no_cell_passes_between_warps(local, packing):
    buffer = replace(local, staging=Staging(packing)).exchange_buffer
    for stage in range(len(buffer.layouts) - 1):
        pair = buffer.layouts[stage : stage + 2]
        users = {
            (element, t // 32)
            for layout in pair
            for t, own in enumerate(elements_of(layout, buffer))
            for element in own
        }
        assert len(users) == len({element for element, _ in users}) or not buffer.stays_in_subgroup(stage, 32)


@layouts_of_plans
def test_the_last_exchange_needs_no_barrier(local):
    assert local.exchange_buffer.stays_in_subgroup(len(local.exchange_buffer.layouts) - 2, 32)


@settings(max_examples=30)
@given(any_layout())
def test_with_two_teams_a_tile_is_prefetched_into_no_element_that_another_warp_reads_last(local):
    assume(local.has_whole_warp_buffers)
    local = replace(local, staging=Staging(Packing.WHOLE, local_tables=True, prefetches=True, teams=2))
    first = (
        generate(local, 1, 32)
        .headers["stages.h"]
        .partition("first_prefetch_slot(uint t) { return ")[2]
        .partition(";")[0]
    )
    own = elements_of(local.exchange_buffer.layouts[local.loading_stage], local.exchange_buffer)
    slots = np.array([eval(first.replace("/", "//"), {"t": t}) for t in range(len(own))])[:, None]
    slots = slots + 32 * np.arange(own.shape[1])
    assert np.unique(slots).size == slots.size
    assert slots.max() < local.buffer
    users = {(element, t // 32) for places in (own, slots) for t, buffer in enumerate(places) for element in buffer}
    assert len(users) == len({element for element, _ in users})
