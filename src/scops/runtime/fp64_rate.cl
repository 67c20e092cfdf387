// Chains of multiply-adds, x = a x + a, by which fp64_rate.py compares doubles with floats. With a = 1 they count steps.
//
// Layout     sums has one element for each work-item.
// Ownership  A work-item runs CHAINS independent chains, which start from 0, 1, 2..., and writes their sum.
// Defines    Number, CHAINS, UNROLL.
// Cost       One instruction for each step of each chain.
#include "scops.h"

kernel void count(global Number *sums, Number a, uint rounds) {
  Number x[CHAINS];
  FOR(c, CHAINS) x[c] = c;
  _Pragma("unroll 1") for (uint round = 0; round < rounds; round++) FOR(step, UNROLL) FOR(c, CHAINS) x[c] = a * x[c] + a;
  FOR(c, CHAINS - 1) x[0] += x[c + 1];
  sums[get_global_id(0)] = x[0];
}
