"""Every built-in function that is translated gives what a real OpenCL driver gives."""

import numpy as np
import pytest

from scops.compiler.translator.builtins import LANEWISE, PREDICATES

ITEMS = 64
INTEGER_CALLS = ["abs(a)", "clamp(a, min(b, c), max(b, c))", "clz(a)", "popcount(a)", "rotate(a, b)", "mul_hi(a, b)"]
INTEGER_CALLS += ["mad_hi(a, b, c)", "select(a, b, c)"]
ONLY_INTEGER = {"abs", "clz", "mad24", "mad_hi", "mul24", "mul_hi", "popcount", "rotate"}
TWO_ARGUMENTS = "atan2 copysign fdim fmax fmin fmod hypot max min pow powr remainder native_divide"
FLOAT_ARGUMENTS = dict.fromkeys(TWO_ARGUMENTS.split(), "a, b") | {
    "fma": "a, b, c",
    "mad": "a, a, fabs(c)",
    "mix": "fabs(a), fabs(b), fabs(c) / 4",
    "clamp": "a, -fabs(b), fabs(c)",
    "ldexp": "a, 3",
}


def compare(both_ways, calls_by_type, inputs):
    """Yields each call's name and its results both ways. A vector is judged by its second lane."""
    body, names = "", []
    for type, calls in calls_by_type.items():
        scalar, lane = (type[:-1], ".y") if type.endswith("2") else (type, "")
        values = [f"({scalar})in[{3 * ITEMS - 1} - 3 * t - {i}], " * bool(lane) + f"in[3 * t + {i}]" for i in range(3)]
        body += f"{{ const {type} a = ({type})({values[0]}), b = ({type})({values[1]}), c = ({type})({values[2]});\n"
        for call in calls:
            body += f"out[{len(names) * ITEMS} + t] = {call}{lane};\n"
            names.append(f"{type} {call}")
        body += "}\n"
    element = "long" if inputs.dtype == np.int64 else "double"
    text = f"kernel void test(global {element} *out, global {element} *in) {{ int t = get_global_id(0); {body} }}"
    (ours, theirs), _ = both_ways(text, np.zeros((len(names), ITEMS), inputs.dtype), inputs, global_size=ITEMS)
    return zip(names, ours, theirs, strict=True)


def test_integer_functions_agree_at_every_width(both_ways):
    types = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "char2", "uint2", "long2"]
    calls = dict.fromkeys(types, INTEGER_CALLS)
    calls["int"] = [*INTEGER_CALLS, "mul24(a >> 17, b >> 17)", "mad24(a >> 17, b >> 17, c >> 2)", "any(a)", "all(a)"]
    calls["long"] = [*INTEGER_CALLS, "any((long2)(a, b))", "all((long3)(a, b, c))", "as_int2(a).y"]
    calls["uint2"] = [*INTEGER_CALLS, "min(a, 99u)", "convert_uchar2(a)", "as_short4(a)", "as_int2(as_double(a))"]
    random = np.random.default_rng(2)
    inputs = random.integers(-(2**63), 2**63, 3 * ITEMS) >> random.integers(0, 64, 3 * ITEMS)
    inputs[:15:3] = 0, -1, -128, 2**31 - 1, 2**63 - 1
    assert not [name for name, ours, theirs in compare(both_ways, calls, inputs) if (ours != theirs).any()]


@pytest.mark.parametrize(("type", "tolerance"), [("float", 1e-5), ("double2", 1e-13)])
def test_maths_functions_agree_to_the_precision_of_their_type(both_ways, type, tolerance):
    names = sorted(name for name in LANEWISE - ONLY_INTEGER if not name.startswith("native_"))
    calls = [f"{name}({FLOAT_ARGUMENTS.get(name, 'a')})" for name in names]
    calls += [f"{name}(a / (b - b) * (c - fabs(c)) + 1)" for name in PREDICATES - {"signbit"}] + ["signbit(a)"]
    calls += ["isfinite(a)", "isinf(a / (b - b))", f"convert_{type}(convert_int{type[6:]}(9 * a))"]
    calls += [f"({type})(dot(a, a))", "select(a, b, a < c)"]
    inputs = np.random.default_rng(3).uniform(-3, 3, 3 * ITEMS)
    for name, ours, theirs in compare(both_ways, {type: calls}, inputs):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, err_msg=name)


def test_native_functions_are_close(both_ways):
    calls = [f"{name}({FLOAT_ARGUMENTS.get(name, 'a')})" for name in sorted(LANEWISE) if name.startswith("native_")]
    for name, ours, theirs in compare(both_ways, {"float": calls}, np.linspace(0.1, 3, 3 * ITEMS)):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=2e-3, err_msg=name)


def test_constants_have_opencls_values(agree):
    names = "M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2"
    limits = "DIG MANT_DIG MAX_10_EXP MAX_EXP MIN_10_EXP MIN_EXP MAX MIN EPSILON"
    constants = [name + suffix for name in names.split() for suffix in ("", "_F")]
    constants += [f"{type}_{limit}" for type in ("FLT", "DBL") for limit in limits.split()]
    constants += [f"{type}_{end}" for type in ("CHAR", "SCHAR", "SHRT", "INT", "LONG") for end in ("MIN", "MAX")]
    constants += ["UCHAR_MAX", "USHRT_MAX", "UINT_MAX", "ULONG_MAX", "MAXFLOAT", "INFINITY", "HUGE_VAL", "isnan(NAN)"]
    body = "".join(f"PUT({name}); PUT(sizeof({name}));\n" for name in constants)
    agree(body + "PUT(LIMITS[in[0]]);", "constant float LIMITS[] = {-INFINITY, FLT_MAX};")


def test_atomics_count_every_work_item_once(both_ways):
    text = """
        kernel void test(global int *out, volatile global uint *bits, global float *last) {
          local int count;
          const int t = get_global_id(0);
          if (!get_local_id(0)) count = 0;
          barrier(CLK_LOCAL_MEM_FENCE);
          atomic_add(out, atomic_inc(&count)), atomic_sub(out + 1, t), atomic_dec(out + 2), atom_add(out + 3, 2);
          atomic_max(out + 4, t - 70), atomic_min(out + 5, 9 - t), atomic_max(bits, t - 9), atomic_or(bits + 1, t);
          atomic_xor(bits + 2, t * t), atomic_and(bits + 3, ~t), atomic_xchg(last, 2.5f);
          atomic_add(out + 7, atomic_cmpxchg(out + 6, -99, 5) + atomic_xchg(out + 8, 1));
        }"""
    arrays = np.full(9, -99, np.int32), np.full(4, 1000, np.uint32), np.zeros(1, np.float32)
    for ours, theirs in both_ways(text, *arrays, global_size=64, local_size=16):
        assert ours.tolist() == theirs.tolist()
