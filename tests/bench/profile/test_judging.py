"""From made-up records to a split, a limit and a gain. No program runs."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.bench.profile import analysis, verdicts
from scops.bench.profile.kernels import HeavyKernel
from scops.bench.profile.records import COMMAND, CaptureState, CommandKind, CommandSeries, ProcessRecord, SeenDevice
from scops.bench.profile.result import ApiReplay
from scops.bench.profile.timeline import DeviceTimeline

CARD = SeenDevice(0, "A card", "A driver", False, 100)
KERNEL, UPLOAD = CommandKind.KERNEL, CommandKind.UPLOAD
MS = 10**6


def series_of(kind, calls, seconds):
    sums = calls, calls, seconds, 0, calls << 20, calls << 12
    return CommandSeries(Path(), kind, kind.name.lower(), kind, CARD, 0, *sums, CaptureState.NOT_TRIED)


def record_of(commands, own=0.0, building=0.0, kept=None):
    """A command is its kind, start and end, and perhaps its bytes and the length of its call."""
    rows = [(kind, 0, *(rest[:1] or [0]), 0, *(rest[1:] or [0]), start, end) for kind, start, end, *rest in commands]
    times = {kind: [end - start for each, start, end, *_ in commands if each == kind] for kind in (KERNEL, UPLOAD)}
    series = [series_of(kind, len(each), sum(each) * 1e-9) for kind, each in times.items()]
    span = (max(row[-1] for row in rows) - min(row[-2] for row in rows)) * 1e-9
    record = ProcessRecord(
        Path("absent"), "app", len(rows), own, building, 0, 0, {CARD: span}, series, len(rows[:kept])
    )
    object.__setattr__(record, "commands", lambda: np.array(rows[:kept], COMMAND))
    return record


def profile_of(record):
    with (
        mock.patch.object(analysis, "read_records", return_value=[record]),
        mock.patch.object(analysis, "apis_of", side_effect=InputError("there is no such card")),
    ):
        return analysis.profile_folder(Path(), analysis.ProfileRequest(), print)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([KERNEL, UPLOAD]), st.integers(1, 60), st.integers(1, 20)), min_size=1))
def test_the_split_is_that_of_counting_every_nanosecond(drawn):
    commands = [(kind, start, start + length) for kind, start, length in drawn]
    kernels, copies = ({t for k, a, b in commands if k == kind for t in range(a, b)} for kind in (KERNEL, UPLOAD))
    span = max(kernels | copies) + 1 - min(kernels | copies)
    timeline = DeviceTimeline(record_of(commands), CARD)
    split, wanted = timeline.split(), [len(kernels), span - len(kernels | copies), len(copies - kernels)]
    assert np.array([split.kernels, split.gaps, split.transfers]) * 1e9 == pytest.approx(wanted, abs=1e-6)
    assert np.mean(timeline.shares(7), axis=0) * span == pytest.approx(wanted[::2], abs=0.1)


def steps(kind, *rest):
    """A command of 1 ms in every 10 ms."""
    return [(kind, n * 10 * MS, (n * 10 + 1) * MS, *rest) for n in range(1, 101)]


@pytest.mark.parametrize(
    ("record", "limit"),
    [
        (record_of(steps(KERNEL), own=0.88), "host"),
        (record_of(steps(KERNEL), own=0.01), "launches"),
        (record_of(steps(UPLOAD, 50_000_000, 10 * MS)), "transfers"),  # the driver's own copy comes before each
        (record_of(steps(UPLOAD, 4, 10 * MS)), "launches"),  # which four bytes cannot explain
    ],
)
def test_an_idle_card_is_blamed_on_what_the_host_did_meanwhile(record, limit):
    assert profile_of(record).limit == limit


def test_builds_between_commands_are_not_idle_time():
    assert profile_of(record_of(steps(KERNEL), building=0.8)).idle_seconds == pytest.approx(0.091)


def test_a_run_that_outgrows_its_timeline_keeps_its_totals():
    found = profile_of(record_of(steps(KERNEL), kept=10))
    assert (found.split.kernels, found.idle_seconds) == pytest.approx((0.1, 0.891))
    assert found.notes == ["The timeline has only the first 10 commands. The totals cover all."]


def test_the_cost_of_nvidias_time_stamps_is_named_where_it_matters(monkeypatch):
    monkeypatch.setitem(globals(), "CARD", CARD._replace(platform="NVIDIA CUDA"))
    (note,) = profile_of(record_of([(KERNEL, n * 20_000, n * 20_000 + 5000) for n in range(1, 101)])).notes
    assert note.startswith("Up to 700 µs of the idle time may come from timing")
    assert profile_of(record_of(steps(KERNEL))).notes == []


def test_only_a_kernel_that_agrees_and_is_clearly_faster_counts_as_a_gain():
    own, kernels = ApiReplay("opencl", True, 4.0, (3.9, 4.1)), []
    others = [(True, 1.0, (0.9, 1.1)), (True, 3.8, (3.6, 4.0)), (False, None, None, "1 differs"), (True, 5.0, (5, 5))]
    for other in others:
        kernels.append(HeavyKernel.of(series_of(KERNEL, 1, 2.0), 2.0, 1))
        kernels[-1].left_out, kernels[-1].apis = None, [own, ApiReplay("cuda", *other)]
    assert verdicts.savings(kernels) == {"cuda": 1.5 - 0.5}
    assert list(verdicts.gains(kernels, 10.0)) == [
        "Through cuda, the 3 kernels that could be compared (60% of the time) would save 1 s, or 10%."
    ]
    assert [verdicts.verdict(kernel).removeprefix("Through cuda ") for kernel in kernels] == [
        "it agrees, and is 4.00 times as fast.",
        "it agrees, and is not clearly faster or slower.",
        "1 differs.",
        "it agrees, but takes 1.25 times as long.",
    ]
    kernels[0].findings = replace(kernels[0].findings, seconds=100.0)  # so its launch was not a typical one
    assert verdicts.savings(kernels) == {"cuda": -0.5}
