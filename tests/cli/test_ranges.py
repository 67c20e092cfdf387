import pytest

from scops.base.errors import InputError
from scops.cli.ranges import parse_range


@pytest.mark.parametrize("text", ["-2e-10:0", "0:-2e-10", " -2D-10 : 0 ", "\N{MINUS SIGN}2e\N{MINUS SIGN}10:0"])
def test_a_range_is_read_in_either_order_and_as_people_paste_it(text):
    assert parse_range(text, "--f1") == (-2e-10, 0)


def test_one_number_is_both_ends():
    assert parse_range("100.1", "--f0") == (100.1, 100.1)


@pytest.mark.parametrize("text", ["", "1:", "1:2:3", "100-101", "1,5", "1:nan", "inf", "1e999"])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="--f0 must be a number or LO:HI"):
        parse_range(text, "--f0")
