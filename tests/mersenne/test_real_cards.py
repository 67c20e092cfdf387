"""What eleven consumer cards get through each API. The tests of builds compile the same plans for their chips."""

from dataclasses import replace
from types import SimpleNamespace

import gmpy2
import pytest

from real_cards import CARDS, H100, MB, ROUTES
from scops.base.worker import CALLER
from scops.bench.suite.card.sizes import Sizes
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.select import SquaringTunable
from scops.mersenne.engine.two_pass.engine import TwoPassEngine, device_bytes, passes_of
from scops.mersenne.engine.two_pass.programs import HAND_OVER_BYTES
from scops.mersenne.tf import plan as tf
from scops.mersenne.tf.classes import Level
from scops.runtime import chips

EXPONENT, LEVEL = 136279841, Level(136279841, 77)
each_route = pytest.mark.parametrize(("name", "api"), ROUTES)


def assert_fits(plan, exponent, name, api):
    """The limits here are the makers' own, and not those that the planner was given."""
    card = CARDS[name]
    most_items = 256 if name == "Apple M2" else 1024
    most_kb = card.local_kb if api == "cuda" else card.opencl().local_mem_size >> 10
    for one in passes_of(plan, exponent, card.limits(api)):
        group = one.team_size * one.teams
        assert group <= most_items
        assert one.local_memory + HAND_OVER_BYTES <= most_kb << 10
        if "GeForce" in card.name:
            assert one.registers <= (63 if name == "GTX 770M" else 255)
            assert one.registers * group <= 65536
        else:
            assert {source.defines["SCOPS_GROUP"] for source in one.sources} == {group}
    assert device_bytes(plan, exponent) < 0.6 * card.memory


@each_route
def test_only_the_radeon_vii_squares_in_fp64_and_the_kernels_fit(name, api):
    plan = catalogue.shortlist(EXPONENT, CARDS[name].limits(api), 1)[0]
    assert plan.arithmetic.needs_fp64 == (name == "Radeon VII")
    assert plan.runs >= 0.8 * CARDS[name].limits(api).compute_units
    assert_fits(plan, EXPONENT, name, api)


@each_route
def test_only_the_radeon_vii_trial_factors_in_fp64_and_four_groups_fit_a_unit_that_has_room(name, api):
    limits = CARDS[name].limits(api)
    plan = tf.shortlist(LEVEL, limits)[0]
    assert plan.family == ("fp64" if name == "Radeon VII" else "int")
    assert plan.kilobytes << 10 <= limits.local_memory
    assert 4 * plan.kilobytes << 10 <= max(limits.unit_local_memory, 76 << 10)
    assert plan.device_bytes < limits.memory / 8


@pytest.mark.parametrize("name", ["GTX 770M", "GTX 1050", "RX 480", "Radeon VII", "RX 6800", "Apple M2"])
def test_a_hundred_million_digits_fit_through_opencl(name):
    assert_fits(catalogue.shortlist(332192831, CARDS[name].limits("opencl"), 1)[0], 332192831, name, "opencl")


@pytest.mark.parametrize("name", ["Radeon VII", "RX 6800", "RX 7900 XTX"])
def test_a_radeon_gets_the_same_plans_through_both_apis(name):
    hip, opencl = (
        list(map(str, catalogue.shortlist(EXPONENT, CARDS[name].limits(api), 3))) for api in CARDS[name].apis
    )
    assert hip == opencl


@pytest.mark.parametrize(("name", "megabytes"), [("RX 6800", 128), ("RX 7900 XTX", 96), ("RTX 4090", 72)])
def test_the_benchmark_and_the_sieve_know_the_last_level_of_cache_through_every_api(name, megabytes):
    for limits in map(CARDS[name].limits, CARDS[name].apis):
        assert Sizes(limits, quick=False).array >= 4 * megabytes * MB
        assert tf.shortlist(LEVEL, limits)[0].depth == 26


def test_apples_larger_chips_have_larger_caches():
    cards = (replace(CARDS["Apple M2"], name=f"Apple {name}") for name in ("M2", "M2 Pro", "M2 Max", "M1 Ultra"))
    assert [card.limits("opencl").cache // MB for card in cards] == [8, 24, 48, 96]


@pytest.mark.parametrize("exponent", [82589933, 152816047, 200000033])
def test_a_radeon_vii_avoids_the_shapes_of_32_points_which_spill_kilobytes(exponent):
    assert catalogue.shortlist(exponent, CARDS["Radeon VII"].limits("hip"), 1)[0].row_points == 16


@pytest.mark.parametrize(
    ("name", "exponent", "lean", "spilling"),
    [  # clang 19 spills nothing of the first, and 1,360 and 172 bytes of the second
        ("Radeon VII", 333000001, "mixed:10M:1280x4096:10-4-8-4-16:2", "fp64:20M:2560x4096:10-16-32:1"),
        ("RX 480", 90000049, "mixed:3M:768x2048:8-8-12-16:2", "mixed:3M:768x2048:12-8-8-16:4"),
    ],
)
def test_a_shape_that_spills_is_timed_but_is_not_the_first_guess(name, exponent, lean, spilling):
    assert list(map(str, catalogue.shortlist(exponent, CARDS[name].limits("opencl"), 2))) == [lean, spilling]


def test_a_lighter_shape_changes_the_pass_that_is_crowded():
    limits = CARDS["RX 480"].limits("opencl")
    crowded = catalogue.named("mixed:3M:768x2048:12-8-8-16:4", 90000049, limits)
    assert catalogue.lighter_shape(crowded, limits).carry_radix < 12


def test_cards_have_their_own_names_and_rank_by_their_fp32_rates():
    ranked = sorted(CARDS.values(), key=lambda card: card.hardware().speed)
    order = ["770M", "1050", "M2", "1660", "480", "VII", "6800", "A770", "3070", "7900", "4090"]
    assert all(part in card.hardware().name for part, card in zip(order, ranked, strict=True))


def test_an_h100_keeps_its_plans_and_is_not_measured():
    for api in H100.apis:
        assert str(catalogue.shortlist(EXPONENT, H100.limits(api), 1)[0]) == "fp64:7.5M:1920x2048:15-16-16:2"
    assert [str(tf.shortlist(LEVEL, H100.limits(api))[0]) for api in H100.apis] == ["fp64:56k:26", "fp64:23k:26"]
    assert H100.hardware().chip.rate_is_known


@pytest.mark.parametrize(
    ("chip", "is_known"),
    [
        (chips.nvidia(90, "NVIDIA H20"), False),
        (chips.nvidia(90, "NVIDIA H200"), True),
        (chips.nvidia(35, "GeForce GTX TITAN"), False),
        (chips.nvidia(103, "NVIDIA B300"), False),
        (chips.amd("gfx906:sramecc+:xnack-"), False),
        (chips.amd("AMD Radeon RX 480 Graphics (radeonsi, polaris10, LLVM 15.0.6)"), True),
        (chips.amd("gfx1300"), False),
    ],
)
def test_a_chip_that_is_new_or_is_sold_with_several_fp64_rates_is_measured(chip, is_known):
    assert chip.rate_is_known == is_known


@pytest.mark.parametrize(("spilled", "suggestions"), [(36, 0), (800, 1)])
def test_a_plan_that_spills_heavily_has_a_shape_with_fewer_points_timed_too(monkeypatch, spilled, suggestions):
    card, sent = SimpleNamespace(limits=CARDS["Radeon VII"].limits("hip")), []
    tunable = SquaringTunable(EXPONENT)
    plan = tunable.plans(card.limits)[0]
    monkeypatch.setattr(validate, "checked", lambda *_: validate.Chosen(None, plan.words, 1e-3, spilled))
    monkeypatch.setattr(CALLER, "send", sent.append)
    tunable.timer(card, plan)
    lighter = [tunable.named(name, card.limits) for name in sent]
    assert [(each.words, each.row_points < plan.row_points) for each in lighter] == [(plan.words, True)] * suggestions


def test_kernels_that_declare_their_groups_square_as_gmp_does(cpu, set_limits):
    set_limits(declared_group_size=1024)
    engine = TwoPassEngine(9941, catalogue.shortlist(9941, cpu.limits, 1)[0], cpu, cpu.limits)
    engine.load(0, gmpy2.mpz(3))
    engine.square(0, 100)
    assert engine.read(0) == pow(3, 2**100, 2**9941 - 1)
