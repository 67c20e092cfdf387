from dataclasses import replace
from itertools import pairwise

import pytest
from cards import GEFORCE, H100_CUDA, H100_OPENCL, PASCAL, SMALL_CARD
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.fft.fields import FP64, NTT
from scops.mersenne import catalogue
from scops.mersenne.choice import SMALLEST_ON_DEVICE
from scops.mersenne.primality import LARGEST_EXPONENT
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.engine import device_bytes
from scops.mersenne.two_pass.occupancy import register_cap

EXPONENTS = st.floats(0, 1).map(lambda x: int(SMALLEST_ON_DEVICE * (LARGEST_EXPONENT / SMALLEST_ON_DEVICE) ** x))
CARDS = st.sampled_from([H100_CUDA, H100_OPENCL, GEFORCE, PASCAL, SMALL_CARD, replace(SMALL_CARD, fp64_rate=0)])


def test_lengths_are_at_most_15_percent_apart_and_8_percent_from_1m_words():
    for shorter, longer in pairwise(planner.LENGTHS):
        assert longer / shorter <= (1.08 if shorter >= 2**20 else 1.15)


@pytest.mark.parametrize("field", [FP64, NTT], ids=lambda field: field.name)
@given(EXPONENTS)
@example(SMALLEST_ON_DEVICE)
@example(LARGEST_EXPONENT)
def test_each_engine_has_a_length_for_every_exponent(field, exponent):
    assert planner.lengths_for(field, exponent)


@settings(max_examples=30)
@given(EXPONENTS, CARDS)
@example(SMALLEST_ON_DEVICE, SMALL_CARD)
@example(570_000_000, SMALL_CARD)
@example(LARGEST_EXPONENT, SMALL_CARD)
def test_every_exponent_has_plans_and_each_keeps_to_the_limits(exponent, limits):
    plans = catalogue.shortlist(exponent, limits, 8)
    assert len({str(plan) for plan in plans}) == len(plans)
    for plan in plans:
        assert planner.smallest_exponent(plan.words) <= exponent <= planner.largest_exponent(plan.field, plan.words)
        assert max(plan.row_local_memory, plan.column_local_memory) <= limits.local_memory
        assert device_bytes(plan, exponent) <= limits.memory
        assert plan.field is NTT or limits.fp64_rate
        assert limits.coherent_groups or not plan.hand_over
        for chip in (plan.row_chip, plan.column_chip):
            group_size = chip.staging.teams * chip.transform.team_size
            assert group_size <= limits.group_size
            assert (register_cap(chip, limits) or 0) * group_size <= limits.registers
            assert chip.staging.teams == 1 or limits.partial_barriers
        assert plan.row_teams % plan.row_staging.teams == plan.runs % plan.column_staging.teams == 0
    assert catalogue.named(str(plans[-1]).upper(), exponent, limits) == plans[-1]


@pytest.mark.parametrize(("limits", "engine"), [(H100_CUDA, "fp64:7.5M"), (GEFORCE, "ntt:3.5M"), (PASCAL, "ntt:3.5M")])
def test_a_card_with_slow_doubles_is_offered_the_integer_engine_first(limits, engine):
    assert str(catalogue.shortlist(136279841, limits, 1)[0]).startswith(engine)


@pytest.mark.parametrize("name", ["fp64:4M", "fp64:7.5M:1920x2048:15-16-16:9", "fp", "", "ntt:7.5M"])
def test_a_plan_that_cannot_work_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"no plan {name!r}"):
        catalogue.named(name, 136279841, H100_CUDA)
