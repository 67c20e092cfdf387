"""Arithmetic on `half` is rounded correctly. NumPy's float16 and exact fractions are the references."""

from fractions import Fraction

import numpy as np
import pytest

ENABLE = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def same(ours, expected):
    return (ours.view("u2") == expected.view("u2")) | (np.isnan(ours) & np.isnan(expected))


def exact_fma(a, b, c):
    """The nearest half, found among the neighbours of an estimate."""
    if not np.isfinite(estimate := np.float16(float(a) * float(b) + float(c))) or abs(estimate) in (0, 65504):
        return estimate
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    neighbours = [estimate, *(np.nextafter(estimate, np.float16(end)) for end in (-np.inf, np.inf))]
    return min(neighbours, key=lambda near: (abs(Fraction(float(near)) - exact), near.view("u2") % 2))


def test_operators_and_functions_round_as_numpys_halves_do(both_ways):
    a, b, c = numbers = np.random.default_rng(0).integers(0, 2**16, (3, 2048), np.uint16).view("f2")
    numbers[:, 0] = 1 + 2**-10, 1.5, -(2**-24)  # in floats, the sum of this fma rounds to a tie
    cases = {
        "a + b": a + b,
        "a * b - c": a * b - c,
        "-a / 3": -a / np.float16(3),
        "a * 0.1f": (a.astype("f4") * np.float32(0.1)).astype("f2"),
        "a < b ? 0.1h : c": np.where(a < b, np.float16(0.1), c),
        "(t = a, t += b, t *= 2, t++, t)": (a + b) * np.float16(2) + np.float16(1),
        "(kept = a, kept -= b, kept)": a - b,
        "sqrt(a)": np.sqrt(a),
        "fma(a, b, c)": np.array([exact_fma(*column) for column in numbers.T]),
        "nextafter(a, b)": np.nextafter(a, b),
        "(modf(a, &t), t)": np.trunc(a),
        "isnormal(a) + !b": (np.isfinite(a) & (abs(a) >= 2**-14)).astype("f2") + (b == 0),
        "convert_char_sat_rtp(a)": np.nan_to_num(np.ceil(a)).clip(-128, 127) + np.float16(0),
        "convert_half_rtz(2049 + (i & 2))": 2048 + (np.arange(2048) & 2).astype("f2"),
        "(fabs((half2)(a, b)).yx * (half2)2 + c).x": abs(b) * np.float16(2) + c,
        "select((half4)a, (half4)b, (half4)c > 0).w": np.where(c > 0, b, a),
        "dot((half2)(a, 1), (half2)(0.5h, 0))": (a.astype("f4") * 0.5 + 0).astype("f2"),
        "as_half((short)(as_short(a) ^ 0x8000))": -a,
        "vload2(0, in + i).x": a,
    }
    text = f"""{ENABLE}#pragma OPENCL FP_CONTRACT OFF
        kernel void test(global half *out, global const half *in) {{
          const int i = get_global_id(0);
          half a = in[i], b = in[2048 + i], c = in[4096 + i], t;
          volatile half kept;
          {"".join(f"out[{row} * 2048 + i] = {code};" for row, code in enumerate(cases))}
        }}"""
    (out, _), _ = both_ways(text, np.zeros((len(cases), 2048), "f2"), numbers, global_size=2048, alone=True)
    assert not [code for row, (code, expected) in zip(out, cases.items(), strict=True) if not same(row, expected).all()]


def test_constant_tables_of_halves_are_rounded_when_they_are_compiled(both_ways):
    values = [0.1, -0.0, 65519.9, 65520.0, 2**-25, 2**-25 * 1.01, 3 * 2**-25, 2049.0, 2051.0, 1e-30, 6.1e-5, -1e9]
    text = f"""{ENABLE}
        constant half TABLE[] = {{{", ".join(map(repr, values))}, 7, 0.1h * 3, -HALF_MAX, INFINITY}};
        constant struct {{ half2 pair; char tag; }} RECORD = {{(half2)(1, 0.3f), 2}};
        kernel void test(global half *out, half last) {{
          for (int i = 0; i < 16; i++) out[i] = TABLE[i];
          vstore2(RECORD.pair, 8, out), out[18] = last;
        }}"""
    [(out, _)] = both_ways(text, np.zeros(19, "f2"), 2.5, alone=True)
    assert same(out, np.float16([*values, 7, np.float16(0.1) * np.float16(3), -65504, np.inf, 1, 0.3, 2.5])).all()
