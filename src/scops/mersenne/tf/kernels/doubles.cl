// 2^(p + 1) mod f in doubles, which hold whole numbers or their halves. A factor gives 2.
//
// Layout   The radix R is p or 2p, so that f = k R + 1. A number is x = a R + b, with |a| up to about k and |b| up to
//          about R / 2. As k R = -1 mod f, taking q k from a digit only takes q from the digit below: f has no low
//          digit to multiply by.
// Method   x^2 = a^2 R^2 + 2ab R + b^2. Reducing a^2 mod k leaves a0, and passes -q1 down. Reducing w = a0 R + 2ab - q1
//          mod k leaves the new a, and passes -q0 down. b^2 - q0 mod R is the new b, and carries into a.
//          exactness.py has the argument that nothing is lost to rounding, and checks its bounds for each bit level
//          before this may run. Its tests run the lines of these functions as they stand here.
// Defines  WIDE, if b^2 may pass 2^53; BIAS, by which q1 is made too small; LANES candidates at a time.
// Cost     19 FP64 operations and three roundings for a squaring, and three more operations if WIDE.
#include "scops.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define WHOLE 0x1.8p52  // adding it rounds to a whole number

typedef struct { double twice_k, k_half, g_half, twice_g, a, b; } Candidate;  // g = 1 / k

// `times` x, for 1 or 2, without the FP64 unit. Twice 0 comes out as 2^-1022, which the next squaring rounds away.
FUNCTION double scale(double x, double times) { return times == 2 ? as_double(as_uint2(x) + (uint2)(0, 1 << 20)) : x; }

// x = times x^2, where `times` is 1 or 2. `inverse` is 1 / R.
FUNCTION void square(Candidate *c, double times, double twice_times, double radix, double radix_half, double inverse) {
  const double a = c->a;
  const double b = c->b;
  const double aa = a * a;
  const double q1_half = rint(fma(aa, c->g_half, -BIAS * 0.5));
  const double a0 = fma(-q1_half, c->twice_k, aa) + fma(a, a, -aa);
  const double start_half = fma(a0, radix_half, -q1_half);
  const double w_half = fma(a, b, start_half);
  const double lost_half = (fma(a0, radix_half, -start_half) - q1_half) + fma(a, b, start_half - w_half);
  const double q0 = rint(w_half * c->twice_g);
  const double a_half = fma(-q0, c->k_half, w_half) + lost_half;
  const double low = fma(b, b, -q0);
  const double scaled = scale(low, times);
  const double carry = rint(scaled * inverse);
  c->a = fma(a_half, twice_times, carry);
  c->b = fma(-carry, radix, scaled);
  if (WIDE) c->b = fma(fma(b, b, -low) - q0, times, c->b);
}

// twice_g is 4 g_half. Given as that product, it would be worked out again in each squaring.
FUNCTION void begin(Candidate *c, double twice_k) {
  const double guess = rough_reciprocal(twice_k);
  const double miss = fma(-twice_k, guess, 1.0);
  const double correction = fma(miss, miss, miss);
  c->g_half = fma(guess, correction, guess);
  c->twice_g = fma(4 * guess, correction, 4 * guess);
  c->twice_k = twice_k;
  c->k_half = 0.25 * twice_k;
}

// x = (2 top_half + rest) R^2 + middle R + low, for half the cost of a squaring. `bias` is low / R. It makes q0 cancel
// `low`, so that b needs no carry.
FUNCTION void start_from(Candidate *c, double top_half, double rest, double middle, double low, double bias,
                         double radix) {
  const double q1 = rint(fma(top_half, c->twice_g, -bias));
  const double a0 = fma(fma(-q1, c->k_half, top_half), 2.0, rest);
  const double passed = middle - q1;
  const double w = fma(a0, radix, passed);
  const double q0_half = rint(w * c->g_half);
  c->a = fma(-q0_half, c->twice_k, w) + (fma(a0, radix, -w) + passed);
  c->b = fma(q0_half, -2.0, low);
}

// 2k = first + stride offset.
#define ARITHMETIC_PARAMETERS                                                                                 \
  double first, double stride, double radix, double radix_half, double inverse, double top_half, double rest, \
      double middle, double low, double bias, uint doublings, int squarings
#define ARITHMETIC first, stride, radix, radix_half, inverse, top_half, rest, middle, low, bias, doublings, squarings

// Whether the result's b agrees with 2 in the bits of `mask`. The last squaring never doubles.
FUNCTION void looks_like_factors(bool *hits, const uint *offsets, uint mask, ARITHMETIC_PARAMETERS) {
  Candidate c[LANES];
  FOR(j, LANES) {
    begin(c + j, fma((double)offsets[j], stride, first));
    start_from(c + j, top_half, rest, middle, low, bias, radix);
  }
  EACH_SQUARING_BUT_LAST(n) {
    const bool doubles = DOUBLINGS >> n & 1;
    FOR(j, LANES) square(c + j, doubles ? 2 : 1, doubles ? 4 : 2, radix, radix_half, inverse);
  }
  FOR(j, LANES) {
    square(c + j, 1, 2, radix, radix_half, inverse);  // apart, so that the compiler drops the new a
    hits[j] = !((uint)as_ulong(c[j].b + (WHOLE - 2)) & mask);
  }
}
