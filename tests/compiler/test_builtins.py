"""The built-in functions that work on memory or in groups give what a real OpenCL driver gives."""

import numpy as np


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
