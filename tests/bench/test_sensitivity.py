import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.bench.sensitivity import sensitivity


@given(st.floats(0, 1), st.floats(0.5, 0.98) | st.floats(1.02, 2), st.floats(1e-6, 1e6))
def test_the_share_of_a_task_that_follows_the_clock_is_recovered(share, change, seconds):
    found = sensitivity((1000, 1000 * change), (seconds, seconds * (1 - share) + seconds * share / change), 0)
    assert found.value == pytest.approx(share, abs=1e-9)


@pytest.mark.parametrize(
    ("time", "dependence"), [(101, "independent"), (104, "partly"), (107.5, "follows"), (138, "other_cause")]
)
def test_a_clock_that_is_7_percent_lower_is_judged_by_the_time(time, dependence):
    found = sensitivity((1000, 930), (100, time), 0)
    assert found.dependence == dependence
    assert found.describe("memory").startswith(f"memory clock -7.0%, time +{time - 100:.1f}%")


@pytest.mark.parametrize("time", [98, 101, 104, 107.5])
@pytest.mark.parametrize("noise", [None, 0.05])
def test_nothing_is_claimed_that_unknown_or_wide_scatter_could_explain(time, noise):
    assert sensitivity((1000, 950), (100, time), noise).dependence == "undecided"


@pytest.mark.parametrize("clocks", [(1000, 1000), (1000, 1005), (0, 900), (1000, math.nan), (math.inf, 900)])
def test_clocks_that_tell_nothing_are_refused(clocks):
    with pytest.raises(InputError, match="clocks"):
        sensitivity(clocks, (100, 101), 0)
