import pytest

from scops.base.progress import duration


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.2, "0 s"), (59.6, "1 min 0 s"), (3725, "1 h 2 min"), (400 * 86400 + 7300, "400 d 2 h")]
)
def test_a_duration_is_given_in_its_two_largest_units(seconds, text):
    assert duration(seconds) == text
