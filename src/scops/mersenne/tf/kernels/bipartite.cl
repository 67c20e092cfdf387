// 2^(1 - p) mod f in integers, for 2^68 < f < 2^78. A factor gives 2.
//
// Layout   A number is three words, the lowest first. A square has five. Its products add up in 64-bit sums that begin
//          at words 0, 1, 2 and 3, so that none is ever shifted.
// Method   Bipartite reduction: Montgomery's method removes the two low words of x^2, and a
//          quotient from floats removes its top bits. That takes x to x^2 / 2^64 mod f, which may then be doubled.
//          bipartite.py checks the bounds.
// Defines  LANES candidates at a time.
// Cost     13 wide and 3 narrow products for a squaring.
#include "scops.h"

typedef struct {
  uint f[3], negative[3], x[3];  // negative = 2^96 - f
  uint inverse, word_inverse[3];  // -1 / f mod 2^32, and 2^-32 mod f
  float reciprocal;  // a little under 2^64 / f
} Candidate;

FUNCTION uint high_word(ulong x) { return x >> 32; }

// x = (2^doubles x)^2 / 2^64 mod f. Each sum is named for its first word.
FUNCTION void square(Candidate *c, uint doubles) {
  const uint x0 = c->x[0] << doubles, x1 = funnel_shift(c->x[1], c->x[0], doubles);
  const uint x2 = funnel_shift(c->x[2], c->x[1], doubles);
  const ulong sum0 = multiply_whole(x0, x0);
  ulong sum1 = multiply_whole(x0, x1 << 1), sum3 = multiply_whole(x1, x2 << 1);
  multiply_add_128(&sum1, &sum3, sum0, c->word_inverse[0], sum0, c->word_inverse[2]);
  ulong sum2 = add_to_low_word(&sum1, high_word(sum0), x0, funnel_shift(x2, x1, 1));
  const uint low_quotient = (uint)sum1 * c->inverse;
  multiply_add_128(&sum1, &sum3, low_quotient, c->f[0], low_quotient, c->f[2]);

  const uint top = x2 * x2 + high_word(sum3);
  const uint high_quotient = (uint)((float)top * c->reciprocal);
  sum3 = multiply_add(high_quotient, c->negative[1], upsample(top, (uint)sum3));
  sum2 += multiply_whole(high_quotient, c->negative[0]);
  uint sum4 = high_quotient * c->negative[2];
  multiply_add_96(&sum2, &sum4, x1, x1);
  multiply_add_96(&sum2, &sum4, sum0, c->word_inverse[1]);
  multiply_add_96(&sum2, &sum4, low_quotient, c->f[1]);
  add_96_bits(c->x, sum2, sum4, high_word(sum1), sum3);
}

// x = x / 2^32 mod f, which is at most f + x / 2^32.
FUNCTION void drop_word(const Candidate *c, uint *x) {
  const uint quotient = x[0] * c->inverse;
  ulong sum0 = upsample(x[1], x[0]), sum2 = x[2];
  multiply_add_128(&sum0, &sum2, quotient, c->f[0], quotient, c->f[2]);
  add_96_bits(x, multiply_whole(quotient, c->f[1]), 0, high_word(sum0), sum2);
}

// f = first + stride offset. The two are given in words.
FUNCTION void begin(Candidate *c, const uint *first, const uint *stride, uint offset) {
  const ulong low = multiply_add(offset, stride[0], first[0]);
  const ulong high = multiply_add(offset, stride[1], upsample(first[2], first[1]) + high_word(low));
  c->f[0] = low, c->f[1] = high, c->f[2] = high_word(high);
  FOR(j, 3) c->negative[j] = opaque_value(j ? ~c->f[j] : -c->f[j]), c->word_inverse[j] = !j;
  c->inverse = -c->f[0];  // f = +-1 mod 8, so this is right in 4 bits, and each of Newton's steps doubles them
  FOR(j, 3) c->inverse *= 2 + c->f[0] * c->inverse;
  drop_word(c, c->word_inverse);
  c->reciprocal = (1 - 0x1p-20f) * float_reciprocal(fma((float)c->f[1], 0x1p-32f, (float)c->f[2]));
}

#define ARITHMETIC_PARAMETERS                                                                   \
  uint first0, uint first1, uint first2, uint first3, uint stride0, uint stride1, uint opening, \
      uint doublings, int squarings
#define ARITHMETIC first0, first1, first2, first3, stride0, stride1, opening, doublings, squarings

// Whether the result agrees with 2 or with f + 2 in the bits of `mask`. There is one squaring or more.
FUNCTION void looks_like_factors(bool *hits, const uint *offsets, uint mask, ARITHMETIC_PARAMETERS) {
  const uint first[] = {first0, first1, first2}, stride[] = {stride0, stride1};
  Candidate c[LANES];
  FOR(j, LANES) {
    begin(c + j, first, stride, offsets[j]);
    FOR(n, 3) c[j].x[n] = opening / 32 == n ? 1u << opening % 32 : 0;
    FOR(n, 3) drop_word(c + j, c[j].x);
  }
  EACH_SQUARING_BUT_LAST(n) FOR(j, LANES) square(c + j, DOUBLINGS >> n >> 1 & 1);
  FOR(j, LANES) {
    square(c + j, DOUBLINGS >> 1 & 1);  // apart, so that the compiler drops the words that are not looked at
    hits[j] = !((c[j].x[0] - 2) & mask) || !((c[j].x[0] - 2 - c[j].f[0]) & mask);
  }
}
