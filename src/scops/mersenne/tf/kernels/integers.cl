// 2^-p mod f in integers, by Montgomery's squaring with the radix M = 2^(LIMBS LIMB_BITS). A factor gives 1.
//
// Layout   A number is LIMBS limbs of LIMB_BITS bits, the lowest first. They are short enough for a column of products
//          to add up in 64 bits, with no carry flags. f < M / 8, which keeps every x below 2f without a comparison.
// Method   x = M / 2^e mod f. A step takes e to 2e, or to 2e - 1 if it also doubles. e ends at p + log2(M), so nothing
//          is ever converted or divided. The first step's square is given: 2^opening.
// Defines  LIMBS, 3 or 4; LIMB_BITS, 30 at most; LANES candidates at a time.
// Cost     15 wide and 3 narrow products for a squaring of three limbs, and 26 and 4 for one of four.
#include "scops.h"

enum { LIMB = (1 << LIMB_BITS) - 1 };

typedef struct { uint f[LIMBS], inverse, x[LIMBS]; } Candidate;  // inverse = -1 / f mod 2^LIMB_BITS

// x = 2^doubles x^2 / M, or x / M if it is no `square`.
FUNCTION void reduce(Candidate *c, bool square, uint doubles) {
  uint x[LIMBS], q[LIMBS];
  FOR(j, LIMBS) x[j] = opaque_value(c->x[j]);  // or each multiple of it is masked anew
  ulong sum = 0;
  FOR(column, 2 * LIMBS - 1) {
    FOR(j, LIMBS) {
      const int other = column - j;
      if (other < 0 || other >= LIMBS) continue;
      if (square && j <= other) sum = multiply_add(x[j] << doubles << (j < other), x[other], sum);
      if (j < column) sum = multiply_add(q[j], c->f[other], sum);
    }
    if (column < LIMBS) {
      if (!square) sum += x[column];
      q[column] = (uint)sum * c->inverse & LIMB;
      sum = multiply_add(q[column], c->f[0], sum);
    } else {
      c->x[column - LIMBS] = (uint)sum & LIMB;
    }
    sum >>= LIMB_BITS;
  }
  c->x[LIMBS - 1] = sum;
}

// f = first + stride offset. The two are given in limbs.
FUNCTION void begin(Candidate *c, const uint *first, const uint *stride, uint offset) {
  ulong sum = 0;
  FOR(j, LIMBS) {
    sum = j < 2 ? multiply_add(offset, stride[j], sum + first[j]) : sum + first[j];
    c->f[j] = (uint)sum & LIMB;
    sum >>= LIMB_BITS;
  }
  c->inverse = -c->f[0];  // f = +-1 mod 8, so this is right in 4 bits, and each of Newton's steps doubles them
  FOR(j, 3) c->inverse *= 2 + c->f[0] * c->inverse;
}

#define ARITHMETIC_PARAMETERS                                                                   \
  uint first0, uint first1, uint first2, uint first3, uint stride0, uint stride1, uint opening, \
      uint doublings, int squarings
#define ARITHMETIC first0, first1, first2, first3, stride0, stride1, opening, doublings, squarings

// Whether the result agrees with 1 or with f + 1 in the bits of `mask`. There is one squaring or more.
FUNCTION void looks_like_factors(bool *hits, const uint *offsets, uint mask, ARITHMETIC_PARAMETERS) {
  const uint first[] = {first0, first1, first2, first3}, stride[] = {stride0, stride1};
  Candidate c[LANES];
  FOR(j, LANES) {
    begin(c + j, first, stride, offsets[j]);
    FOR(n, LIMBS) c[j].x[n] = opening / LIMB_BITS == n ? 1u << opening % LIMB_BITS : 0;
    reduce(c + j, false, 0);
  }
  EACH_SQUARING_BUT_LAST(n) FOR(j, LANES) reduce(c + j, true, DOUBLINGS >> n & 1);
  FOR(j, LANES) {
    reduce(c + j, true, DOUBLINGS & 1);  // apart, so that the compiler drops the limbs that are not looked at
    hits[j] = !((c[j].x[0] - 1) & mask) || !((c[j].x[0] - 1 - c[j].f[0]) & mask);
  }
}
