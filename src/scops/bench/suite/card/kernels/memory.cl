// Kernels that pass once through arrays far larger than the cache. The references are in memory.py.
//
// Layout     Every access is 16 bytes wide, and neighbouring work-items make neighbouring ones.
// Ownership  A group owns one run of each array, in which its work-items take turns.
// Defines    GROUP; TRIAD_VECTORS and READ_VECTORS, the accesses of a work-item to each array.
#include "scops.h"

// A 32-bit index could wrap, so a CPU's driver would gather word by word, at a fifth of the speed.
FUNCTION size_t first_of(uint vectors) { return get_group_id(0) * (GROUP * vectors) + get_local_id(0); }

kernel void triad(global float4 *restrict a, global const float4 *restrict b, global const float4 *restrict c,
                  float s) {
  const size_t first = first_of(TRIAD_VECTORS);
  FOR(j, TRIAD_VECTORS) (a + first)[j * GROUP] = (b + first)[j * GROUP] + s * (c + first)[j * GROUP];
}

// Each work-item writes the sum of the words that it has read.
kernel void add_up(global const uint4 *restrict words, global uint *restrict sums) {
  uint4 sum = 0;
  FOR(j, READ_VECTORS) sum += (words + first_of(READ_VECTORS))[j * GROUP];
  sums[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}

// A work-item takes four points (x, y) through `steps` of peaks.cl's rotation, a multiple of 4. That costs 64 bytes,
// and 16 flops a step. They are scalars, because a CPU's driver then vectorises across work-items.
#define ROTATE(count) FOR(step, count) { FOR(c, 4) x[c] += shear * y[c]; FOR(c, 4) y[c] -= shear * x[c]; }
kernel void roofline(global const float4 *restrict in, global float4 *restrict out, float shear, uint steps) {
  const size_t first = first_of(2);
  const float4 xs = in[first], ys = in[first + GROUP];
  float x[] = {xs.x, xs.y, xs.z, xs.w}, y[] = {ys.x, ys.y, ys.z, ys.w};
  _Pragma("unroll 1") for (; steps >= 64; steps -= 64) ROTATE(64)
  _Pragma("unroll 1") for (; steps; steps -= 4) ROTATE(4)
  out[first] = (float4)(x[0], x[1], x[2], x[3]), out[first + GROUP] = (float4)(y[0], y[1], y[2], y[3]);
}
