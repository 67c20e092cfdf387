"""The real back end, bindings and compiler, against a fake driver."""

from pathlib import Path

import pytest

# They share a process, in this order: the last two look at what the others left, and then break the card.
CHECKS = ["limits", "arrays", "launches", "large_local_memory", "graphs_and_timers", "threads", "release", "fault"]


@pytest.fixture(scope="module")
def outcome(fake_machine):
    return fake_machine(Path(__file__).with_name("fakes") / "cuda_checks.py", *CHECKS)


@pytest.mark.parametrize("check", CHECKS)
def test_the_cuda_back_end_drives_the_driver_correctly(outcome, check):
    assert check in outcome.stdout.split(), outcome.stderr


def test_a_process_whose_card_has_faulted_exits_quietly(outcome):
    assert (outcome.returncode, outcome.stderr) == (0, "")
