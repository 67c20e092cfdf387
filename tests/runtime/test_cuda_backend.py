"""The real back end, bindings and compiler, against a fake driver."""

from importlib.metadata import version
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("fakes") / "cuda_checks.py"
# They share a process, in this order: the last two look at what the others left, and then break the card.
CHECKS = [
    "limits",
    "arrays",
    "launches",
    "large_local_memory",
    "graphs_and_timers",
    "overlap",
    "threads",
    "repeated_launches",
    "by_value",
    "global_offsets",
    "textures",
    "slices",
    "streams",
    "pinned",
    "timing",
    "pool",
    "pressure",
    "next_job",
    "idle_pool",
    "release",
    "fault",
]


@pytest.fixture(scope="module")
def outcome(fake_machine):
    return fake_machine(SCRIPT, *CHECKS)


@pytest.mark.parametrize("check", CHECKS)
def test_the_cuda_back_end_drives_the_driver_correctly(outcome, check):
    assert check in outcome.stdout.split(), outcome.stderr


@pytest.mark.parametrize("machine", [{"cards": "86"}, {"FAKE_CUDA_VERSION": "12020"}], ids=["card", "driver"])
def test_launches_do_not_overlap_where_the_card_or_driver_is_too_old_for_it(fake_machine, machine):
    if "FAKE_CUDA_VERSION" in machine and not version("cuda-bindings").startswith("12."):
        pytest.skip("these bindings refuse so old a driver")
    outcome = fake_machine(SCRIPT, "no_overlap", **machine)
    assert outcome.stdout.split() == ["no_overlap"], outcome.stderr


def test_a_launch_makes_no_context_current_where_the_driver_does_not_insist(fake_machine):
    outcome = fake_machine(SCRIPT, "bare_launches", FAKE_ANY_CONTEXT="1")
    assert outcome.stdout.split() == ["bare_launches"], outcome.stderr


def test_a_process_whose_card_has_faulted_exits_quietly(outcome):
    assert (outcome.returncode, outcome.stderr) == (0, "")
