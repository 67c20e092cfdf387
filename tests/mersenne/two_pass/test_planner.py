from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cards import GEFORCE, H100_CUDA, H100_OPENCL, PASCAL, RX7900, SMALL_CARD
from scops.base.errors import InputError
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.select import SMALLEST_ON_DEVICE
from scops.mersenne.engine.two_pass.engine import device_bytes
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.engine.two_pass.mixed import MIXED
from scops.mersenne.engine.two_pass.ntt import NTT
from scops.mersenne.engine.two_pass.occupancy import register_cap
from scops.mersenne.engine.two_pass.plan import smallest_exponent
from scops.mersenne.numbers.exponents import LARGEST_EXPONENT

EXPONENTS = st.floats(0, 1).map(lambda x: int(SMALLEST_ON_DEVICE * (LARGEST_EXPONENT / SMALLEST_ON_DEVICE) ** x))
CARDS = st.sampled_from([H100_CUDA, H100_OPENCL, GEFORCE, PASCAL, SMALL_CARD, replace(SMALL_CARD, fp64_rate=0)])


def test_mixed_lengths_are_at_most_an_eighth_apart_and_7_percent_from_60_to_200_million():
    for shorter, longer in pairwise(MIXED.lengths):
        is_current = MIXED.largest_exponent(longer) >= 60e6 and MIXED.largest_exponent(shorter) <= 200e6
        assert longer / shorter <= (1.07 if is_current else 1.125)
        assert not is_current or next(MIXED.plans(longer, SMALL_CARD))


@settings(max_examples=15)
@given(EXPONENTS, st.sampled_from([GEFORCE, PASCAL, RX7900]))
@example(SMALLEST_ON_DEVICE, GEFORCE)
@example(LARGEST_EXPONENT, GEFORCE)
def test_a_consumer_card_has_a_mixed_plan_for_every_exponent(exponent, limits):
    assert catalogue.named("mixed", exponent, limits).arithmetic == MIXED


def test_a_mixed_test_at_150_million_fits_a_card_of_2_gb_with_room_for_its_driver():
    assert device_bytes(catalogue.named("mixed", 150021293, PASCAL), 150021293) < 500e6


def test_lengths_are_at_most_15_percent_apart_and_8_percent_from_1m_words():
    for shorter, longer in pairwise(FP64.lengths):
        assert longer / shorter <= (1.08 if shorter >= 2**20 else 1.15)


@pytest.mark.parametrize("arithmetic", [FP64, MIXED, NTT], ids=lambda arithmetic: arithmetic.name)
@given(EXPONENTS)
@example(SMALLEST_ON_DEVICE)
@example(LARGEST_EXPONENT)
def test_each_engine_has_a_length_for_every_exponent(arithmetic, exponent):
    assert arithmetic.lengths_for(exponent)


@settings(max_examples=30)
@given(EXPONENTS, CARDS)
@example(SMALLEST_ON_DEVICE, SMALL_CARD)
@example(570_000_000, SMALL_CARD)
@example(LARGEST_EXPONENT, SMALL_CARD)
def test_every_exponent_has_plans_and_each_keeps_to_the_limits(exponent, limits):
    plans = catalogue.shortlist(exponent, limits, 8)
    assert len({str(plan) for plan in plans}) == len(plans)
    for plan in plans:
        assert smallest_exponent(plan.words) <= exponent <= plan.arithmetic.largest_exponent(plan.words)
        assert plan.local_memory <= limits.local_memory
        assert device_bytes(plan, exponent) <= limits.memory
        assert limits.fp64_rate or not plan.arithmetic.needs_fp64
        assert limits.coherent_groups or not plan.hand_over
        for team, count in zip(plan.teams, (plan.row_teams, plan.runs), strict=True):
            group_size = team.in_group * team.size
            assert group_size <= limits.group_size
            assert (register_cap(team, limits) or 0) * group_size <= limits.registers
            assert team.in_group == 1 or limits.partial_barriers
            assert count % team.in_group == 0
    assert catalogue.named(str(plans[-1]).upper(), exponent, limits) == plans[-1]


@pytest.mark.parametrize(("limits", "start"), [(H100_CUDA, "fp64:7.5M"), (GEFORCE, "mixed:4M"), (PASCAL, "mixed:4M")])
def test_a_card_with_slow_doubles_is_offered_the_mixed_arithmetic_first(limits, start):
    assert str(catalogue.shortlist(136279841, limits, 1)[0]).startswith(start)


@pytest.mark.parametrize(("cache", "names"), [(4 << 20, {"mixed", "ntt"}), (72 << 20, {"mixed"})])
def test_the_denser_arithmetic_is_timed_too_where_the_residue_outgrows_the_cache(cache, names):
    plans = catalogue.shortlist(136279841, replace(GEFORCE, cache=cache), 3)
    assert {plan.arithmetic.name for plan in plans} == names


def test_ntt_alone_names_the_best_plan_without_doubles_and_with_a_length_that_arithmetic():
    assert str(catalogue.named(" NTT", 136279841, H100_CUDA)).startswith("mixed:4M")
    assert str(catalogue.named("ntt:3.5M", 136279841, H100_CUDA)) == "ntt:3.5M:1792x1024:7-8-8:1"


@pytest.mark.parametrize("name", ["fp64:4M", "fp64:7.5M:1920x2048:15-16-16:9", "fp", "", "ntt:7.5M"])
def test_a_plan_that_cannot_work_is_refused_by_name(name):
    with pytest.raises(InputError, match=f"no plan {name!r}"):
        catalogue.named(name, 136279841, H100_CUDA)
