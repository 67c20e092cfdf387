// Complex numbers as (real, imaginary) pairs of doubles. Every fused multiply-add is spelled out, so that all
// compilers round alike.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#include "scops.h"

typedef double2 cx;

FUNCTION cx mul(cx a, cx b) { return (cx)(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
FUNCTION cx conjugate(cx a) { return a * (cx)(1, -1); }  // Intel's CPU driver miscompiles (cx)(a.x, -a.y)
FUNCTION cx times_minus_i(cx a) { return (cx)(a.y, -a.x); }
FUNCTION cx axpy(double s, cx a, cx b) { return (cx)(fma(s, a.x, b.x), fma(s, a.y, b.y)); }  // s a + b

FUNCTION cx load_point(global const cx *from, int hint) {
  return as_double2(load_hinted((global const ulong2 *)from, hint));
}
FUNCTION void store_point(global cx *to, cx value, int hint) { store_hinted((global ulong2 *)to, as_ulong2(value), hint); }
