// The row kernels of P-1's polynomial stage 2, in doubles. interleaved_rows.cl gives their layout and ownership.
//
// Layout  A "term" or a "sum" lies as transform_rows leaves a spectrum, but each pair (U, V) is unpacked to the two
//         points (U + V) +- s (U - V) of the real words' own transform, with s^2 = -W^K. Products of these are
//         pointwise, so correlation.cl need not know where a frequency lies.
// Cost    Beside the row pass's own traffic, each reads one transform and writes another.
#define HAS_OWN_JOBS
#include "chosen_rows.h"

enum { STORE_TERM_AND_MULTIPLY = MULTIPLY_DIFFERENCE + 1, STORE_AND_LOAD_SUM };

// s, for W^K = turn(root, e). `root` lies in the lower half plane, and e is even.
FUNCTION cx unpacking_root(cx root, int e) {
  const cx bisector = root.x < 0 ? (cx)(-root.y, root.x - 1) : (cx)(root.x + 1, root.y);
  return turn(bisector * (1 / sqrt(fma(bisector.x, bisector.x, bisector.y * bisector.y))), e / 2 + 8);
}

FUNCTION void own_job(int job, cx *u, cx *v, global const cx *from, global cx *to, int apart, cx root, int e) {
  const cx s = unpacking_root(root, e);
  if (job == STORE_TERM_AND_MULTIPLY) {
    const cx even = *u + *v, odd = mul(*u - *v, s);
    to[0] = even + odd, to[apart] = even - odd;
    multiply_pair(u, v, from[0], from[apart], root, e);
  } else {
    to[0] = *u, to[apart] = *v;
    const cx even = from[0] + from[apart], odd = mul_conjugate(from[0] - from[apart], s);
    *u = 0.125 * (even + odd), *v = 0.125 * (even - odd);  // each factor was doubled, and so is their product here
  }
}

// store_and_multiply_rows, but `term` is stored unpacked.
SCALAR_KERNEL void store_term_and_multiply_rows(global cx *term, ROW_PARAMETERS) {
  walk_pairs(ROW_ARGUMENTS, term, STORE_TERM_AND_MULTIPLY);
}

// transform_rows into `stored`. Then `spectrum`, a sum of products of terms, takes the place of a product in `data`.
SCALAR_KERNEL void store_and_load_sum_rows(global cx *stored, ROW_PARAMETERS) {
  walk_pairs(ROW_ARGUMENTS, stored, STORE_AND_LOAD_SUM);
}
