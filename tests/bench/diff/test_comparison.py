import json
import re
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_up_results import invalid, row, run_of
from scops.bench.diff import text
from scops.bench.diff.comparison import compare
from scops.bench.diff.sides import side_of

EXTREMES = st.sampled_from([1e-30, 1e-3, 10.0, 10.2, 1e5, 1e30])


def between(a, b):
    return compare(side_of(a, "a"), side_of(b, "b"))


def change(value, core=1000, memory=1000, card="Example 100", **fields):
    before = run_of(row("test", core_mhz=1000, memory_mhz=1000, **fields))
    return between(before, run_of(row("test", value=value, core_mhz=core, memory_mhz=memory, **fields), card=card))


@pytest.mark.parametrize(
    ("value", "changes", "cause"),
    [
        (100.9, {"core": 1100}, "none"),
        (110, {"core": 1100}, "clock"),
        (105, {"core": 1100}, "clock"),
        (93, {"memory": 930}, "clock"),
        (115, {"core": 1100}, "card"),
        (98.5, {"core": 1100}, "card"),
        (101.5, {}, "card"),
        (110, {"core": 1100, "card": "Other"}, "clock"),
        (105, {"core": 1100, "card": "Other"}, "card"),
        (110, {"core": 1100, "host_bound": True}, "host"),
        (150, {"host_bound": None}, "unknown"),
    ],
)
def test_a_clock_is_the_cause_only_of_what_it_can_explain(value, changes, cause):
    assert change(value, **changes).compared[0].cause == cause


@pytest.mark.parametrize("core", [1000, 1015])
def test_a_sensitivity_is_the_share_of_the_time_that_follows_the_clock_even_if_the_other_drifts(core):
    # A quarter of the time doubles with half the clock.
    (found,) = change(100 / 1.25, core=core, memory=500).compared
    assert (found.changed_clock, found.sensitivity.value) == ("memory", pytest.approx(0.25))


def test_a_sensitivity_never_denies_the_cause_that_stands_beside_it():
    (found,) = change(103.5, core=1020).compared
    assert (found.cause, found.sensitivity) == ("clock", None)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"core": 900, "memory": 900}, "one at a time"),
        ({"core": 900, "card": "Other"}, "different models"),
        ({"core": 900, "host_bound": True}, ""),
        ({"core": 900, "ci95": (80, 120)}, ""),
    ],
)
def test_there_is_no_sensitivity_unless_one_clock_of_one_model_changed_by_more_than_the_noise(changes, advice):
    comparison = change(90, **changes)
    assert (comparison.compared[0].sensitivity, advice in "".join(text.advice(comparison))) == (None, True)


def test_an_api_is_compared_with_itself_and_with_its_own_driver_first():
    a = run_of(row("t", "cuda", 1), row("t", "opencl:intel", 2), row("t", "opencl:pocl", 4))
    b = run_of(row("t", "opencl:pocl", 8), row("t", "opencl", 6), row("t", "hip", 1))
    comparison = between(a, b)
    assert {each.api: each.ratio for each in comparison.compared} == {"opencl:intel / opencl": 3, "opencl:pocl": 2}
    assert {each.api: each.reason for each in comparison.not_compared} == {"cuda": "only in A", "hip": "only in B"}


def test_invalid_revised_resized_and_quick_rows_get_a_reason_and_no_ratio():
    a = run_of(row("wrong"), row("revised"), row("resized", arguments="1 MiB"), row("own", group="user"))
    later = invalid("wrong", "cuda"), row("revised", revision=2), row("resized", arguments="2 MiB")
    comparison = between(a, run_of(*later, row("own", group="user"), quick=True))
    assert comparison.compared == []
    assert [each.reason for each in comparison.not_compared] == [
        "B is invalid (its answer is wrong)",
        "the versions differ: 1 against 2",
        "the arguments differ: 1 MiB against 2 MiB",
        "the arguments differ: none against --quick",
    ]


@settings(max_examples=60)
@given(st.lists(st.tuples(EXTREMES, EXTREMES | st.just(0.0), EXTREMES | st.none(), EXTREMES), min_size=2, max_size=2))
def test_no_figure_that_a_file_may_hold_gives_inf_or_nan(sides):
    rows = [
        row("t", value=value, core_mhz=core, memory_mhz=memory, ci95=(0, top)) for value, core, memory, top in sides
    ]
    comparison = between(*map(run_of, rows))
    words = [*text.sources(comparison), *text.findings(comparison), *text.tables(comparison)]
    assert not re.search(r"\b(inf|nan|Infinity|NaN)\b", json.dumps([asdict(comparison), words]))
