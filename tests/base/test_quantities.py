"""Values as people type them."""

import contextlib
import math
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base import quantities as q
from scops.base.errors import InputError

MINUS = "\N{MINUS SIGN}"
frequencies = partial(q.parse_range, parse=q.parse_frequency)
clocks = partial(q.parse_list, parse=partial(q.parse_frequency, unit="MHz"))
integers = partial(q.parse_list, parse=q.parse_integer)
PARSERS = [getattr(q, name) for name in dir(q) if name.startswith("parse_") and name != "parse_list"]


@pytest.mark.parametrize(
    ("parse", "texts", "value"),
    [
        (q.parse_integer, ["1e3", "1,000", "1k", "10^3", "10³", " 1 000 ", "'1000'", "1D3", "1000.0"], 1000),
        (q.parse_integer, ["1.5M", "1,5M", "1.5e6", "1.500.000", "15*10**5", "1.5 million"], 1_500_000),
        (q.parse_real, ["-3.7e-10", f"{MINUS}3.7D{MINUS}10", "-3,7E-10", "-3.7\u00d710⁻¹⁰"], -3.7e-10),
        (q.parse_real, ["100.000", "1e2", "100."], 100),
        (partial(q.parse_real, unit="Hz/s"), ["1,234.5", "1.234,5 Hz/s", "1234.5hz/s"], 1234.5),
        (q.parse_exponent, ["M1279", "m(1279)", "M_1279", "2^1279-1", f"2**1,279 {MINUS} 1", "2^{1279}-1"], 1279),
        (q.parse_bit_level, ["77", "2^77", "77 bits"], 77),
        (q.parse_bits, ["10:20", "10-20", "10..20", "10,20", "10 20", "2^10:2^20", "2^10 to 2^20"], (10, 20)),
        (q.parse_size, ["8", "8GB", "8 g", "8000MB", "8e9 bytes"], 8_000_000_000),
        (q.parse_size, ["8GiB", "8192 MiB"], 8_589_934_592),
        (q.parse_duration, ["510", "8m30s", "8m30", "8 min 30 sec", "8.5m", "0:08:30", "5.1e2s"], 510),
        (q.parse_duration, ["1d2h", "26 hours", "26:00:00"], 93600),
        (partial(q.parse_duration, unit="min", takes_m_ss=True), ["10.1", "10:06", "606s"], 606),
        (q.parse_frequency, ["14GHz", "14 ghz", "14000MHz", "1.4D10"], 14e9),
        (q.parse_frequency, ["5mHz", "0,005"], 0.005),
        (q.parse_ra, ["05:30:36", "5h30m36s", "5 30 36.0", "5h30.6m", "5.51h", "82.65", "82d39m", "82°39'"], 82.65),
        (q.parse_dec, ["-00:30:36", f"{MINUS}0°30\u203236\u2033", "-0d30m36s.0", "-0.51deg", "-5.1D-1"], -0.51),
        (q.parse_angle, ["1.5", "90arcmin", "1d30m"], 1.5),
        (q.parse_arcseconds, ["90", "1.5arcmin", "1.5\u2032", '90"', "0.025deg"], 90),
        (q.parse_energy, ["1500", "1.5GeV", "1500 MeV"], 1500),
        (q.parse_range, ["-2e-10:-1e-10", "-1D-10 .. -2D-10", "-2e-10--1e-10"], (-2e-10, -1e-10)),
        (q.parse_dec, ["22d30m00s", "22D30M00S", "+22:30:00s", "22.5 degrees"], 22.5),
        (q.parse_range, ["100.1"], (100.1, 100.1)),
        (frequencies, ["100:200", "100-200Hz", "0.1kHz to 0.2kHz", "100\u2013200"], (100, 200)),
        (clocks, ["1266,1303", "1266 1303 MHz", "1.266GHz, 1.303GHz", "1266,0;1303,0"], [1266e6, 1303e6]),
    ],
)
def test_every_way_to_write_a_value_gives_that_value(parse, texts, value):
    assert {text: parse(text, "--x") for text in texts} == dict.fromkeys(texts, value)


@pytest.mark.parametrize(
    ("parse", "text", "doubt"),
    [
        (q.parse_integer, "100.000", "100000 or 100,"),
        (q.parse_integer, "1,500M", "1500 or 1.5,"),
        (q.parse_real, "68,755", "68755 or 68.755"),
        (q.parse_exponent, "2^1279", "2\\^p-1"),
        (q.parse_exponent, "2^1279+1", "no other numbers"),
        (q.parse_size, "8000", "plain number is in GB"),
        (q.parse_duration, "1:30", "1h30m .* 1m30s"),
        (q.parse_frequency, "5mhz", "millihertz or MHz"),
        (q.parse_dec, "5d1", "degrees or a power of ten"),
        (q.parse_dec, "22 00 52 S", "south or seconds"),
        (q.parse_dec, "22:00:52s", "south or seconds"),
        (q.parse_dec, "22d00m52S", "south or seconds"),
        (q.parse_size, "8.000MB", "8000 or 8,"),
        (q.parse_integer, "1.000k", "1000 or 1,"),
        (q.parse_range, "205.4-6", "shortened"),
        (q.parse_range, "205.4-.6", "shortened"),
        (q.parse_range, "10,20", "LO:HI"),
        (frequencies, "1:2kHz", "1 has no unit"),
        (clocks, "1.2,1.4GHz", "1.2 has no unit"),
        (integers, "10,007", "thousands"),
    ],
)
def test_a_text_with_two_readings_is_refused_with_the_doubt(parse, text, doubt):
    with pytest.raises(InputError, match=f"^--x '.*' is ambiguous: .*{doubt}"):
        parse(text, "--x")


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (q.parse_integer, ["", "1.5", "1,00", "1,0000", "1 2", "1e-1", "8GB", "1e99999999", "9" * 5000]),
        (q.parse_real, ["nan", "inf", "1e999", "1.2.3", "--1", "5k"]),
        (q.parse_size, ["8 GHz", "lots"]),
        (q.parse_duration, ["1m1h", "1m1m", "1s5", "1:61:00", "-1m30s", "5 years"]),
        (q.parse_ra, ["83:37:59", "24:00:01", "5:60:00", "-1", "361"]),
        (q.parse_dec, ["5h30m", "90:00:01", "-91"]),
        (q.parse_bits, ["77", "1:2:3", "3^2:4"]),
        (q.parse_range, ["", "1:2:3", "1:", ":", "1:nan", "inf", "1e999"]),
    ],
)
def test_what_is_no_such_value_is_refused_by_the_name_of_its_option(parse, texts):
    for text in texts:
        with pytest.raises(InputError, match=r"^--x takes "):
            parse(text, "--x")


@given(st.integers(-(10**40), 10**40), st.sampled_from(["", ",", "_", " ", "\u00a0", "\u202f", "'", "."]))
def test_a_whole_number_with_any_mark_for_thousands_is_itself_or_a_doubt(number, mark):
    text = f"{number:,}".replace(",", mark)
    if text.count(".") == 1:
        with pytest.raises(InputError, match="ambiguous"):
            q.parse_integer(text, "--x")
    else:
        assert q.parse_integer(text, "--x") == q.parse_exponent(text) == number


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(finite, finite, st.sampled_from("eEdD"), st.sampled_from(["-", MINUS]), st.sampled_from([":", " : ", " to "]))
def test_a_float_comes_back_to_its_last_bit(first, second, letter, minus, between):
    one, other = (repr(number).replace("e", letter).replace("-", minus) for number in (first, second))
    assert q.parse_real(one, "--x") == q.parse_frequency(one, "--x") == first
    assert q.parse_range(one + between + other, "--x") == (min(first, second), max(first, second))


@given(st.integers(0, 23), st.integers(0, 59), st.integers(0, 5999), st.sampled_from(["{}:{:02}:{}", "{}h{}m{}s"]))
def test_sexagesimal_times_and_angles_have_their_value_and_sign(first, minutes, hundredths, form):
    text, seconds = form.format(first, minutes, hundredths / 100), 3600 * first + 60 * minutes + hundredths / 100
    assert q.parse_duration(text, "--x") == pytest.approx(seconds, rel=1e-14)
    assert q.parse_ra(text, "--x") == pytest.approx(seconds / 240, rel=1e-14)
    assert q.parse_dec("-" + text.replace("h", "d"), "--x") == pytest.approx(-seconds / 3600, rel=1e-14)


def test_a_moment_is_local_unless_it_has_a_zone():
    for text in ("2026-03-01T14:30Z", "2026/3/1 9:30 am -05:00", "2026-03-01 15:30:00 UTC+01", "1772375400"):
        assert q.parse_moment(text, "--x") == 1_772_375_400
    assert time.localtime(q.parse_moment("2026-03-01 2:30pm", "--x"))[:5] == (2026, 3, 1, 14, 30)
    assert time.localtime(q.parse_moment("2026-03-01", "--x"))[:5] == (2026, 3, 1, 0, 0)
    assert 0 < time.time() - q.parse_moment("Yesterday 23:00", "--x") < 2 * 86400
    assert time.time() - 7200 <= q.parse_moment("2 hours ago", "--x") <= time.time() - 7200
    for text in ("", "01.03.2026", "25:00", "13:00 pm", "2026-13-01", "1e30 weeks ago", "-1h ago", "0001-01-01", "2h"):
        with pytest.raises(InputError):
            q.parse_moment(text, "--x")


@given(st.lists(st.sampled_from([*"0129.,_' :;-+^*()edhmsMk°²٣", "000", "999", "2^", "Hz", "GB"]), max_size=9))
def test_no_text_gives_anything_but_a_finite_value_or_a_refusal(pieces):
    for parse in [*PARSERS, frequencies, clocks]:
        with contextlib.suppress(InputError):
            found = parse("".join(pieces), "--x")
            assert all(abs(value) < math.inf for value in (found if isinstance(found, tuple | list) else [found]))
