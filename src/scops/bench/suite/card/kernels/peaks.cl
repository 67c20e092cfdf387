// Long chains of one instruction. Each step is a bijection, so no chain settles or overflows, and the answer depends on
// every operation. The references are in chains.py.
//
// Layout     starts is [x or y][CHAINS][PERIOD], and work-item i begins from column i % PERIOD.
// Ownership  A work-item runs CHAINS independent pairs (x, y) through `rounds` x UNROLL steps, and writes their sum.
// Defines    CHAINS, UNROLL, PERIOD; HAS_FP64.
// Cost       Two instructions a step for each pair. The loop adds three to every 2 x CHAINS x UNROLL.
#include "scops.h"

#define START(Number, x, y, starts) \
  Number x[CHAINS], y[CHAINS]; \
  FOR(c, CHAINS) x[c] = (starts + column())[c * PERIOD], y[c] = (starts + column())[(CHAINS + c) * PERIOD]
#define EACH_STEP _Pragma("unroll 1") for (uint round = 0; round < rounds; round++) FOR(step, UNROLL)
#define FINISH(x, y, sums) \
  FOR(c, CHAINS - 1) x[0] += x[c + 1], y[0] += y[c + 1]; \
  sums[get_global_id(0)] = x[0] + y[0]

// Two shears make a rotation along an ellipse.
#define ROTATE(x, y) { FOR(c, CHAINS) x[c] += shear * y[c]; FOR(c, CHAINS) y[c] -= shear * x[c]; }
// Squares, because a compiler may merge linear steps of integers.
#define SQUARE(x, y) { FOR(c, CHAINS) x[c] += y[c] * y[c]; FOR(c, CHAINS) y[c] += x[c] * x[c]; }

FUNCTION uint column(void) { return (uint)get_global_id(0) % PERIOD; }

kernel void peak_fp32(global const float *starts, global float *sums, uint rounds, float shear) {
  START(float, x, y, starts);
  EACH_STEP ROTATE(x, y)
  FINISH(x, y, sums);
}

#if HAS_FP64
kernel void peak_fp64(global const double *starts, global double *sums, uint rounds, double shear) {
  START(double, x, y, starts);
  EACH_STEP ROTATE(x, y)
  FINISH(x, y, sums);
}
#endif

kernel void peak_int32(global const uint *starts, global uint *sums, uint rounds) {
  START(uint, x, y, starts);
  EACH_STEP SQUARE(x, y)
  FINISH(x, y, sums);
}

// Additions and exclusive ors, because NVIDIA's cards multiply integers in their FP32 units. Half as many steps are
// unrolled, so that the loop is no longer than the others.
kernel void peak_fp32_int32(global const float *starts, global float *sums, uint rounds, float shear,
                            global const uint *whole_starts, global uint *whole_sums) {
  START(float, x, y, starts);
  START(uint, u, v, whole_starts);
  _Pragma("unroll 1") for (uint round = 0; round < 2 * rounds; round++) FOR(step, UNROLL / 2) {
    FOR(c, CHAINS) x[c] += shear * y[c], u[c] += v[c];
    FOR(c, CHAINS) y[c] -= shear * x[c], v[c] ^= u[c];
  }
  FINISH(x, y, sums);
  FINISH(u, v, whole_sums);
}
