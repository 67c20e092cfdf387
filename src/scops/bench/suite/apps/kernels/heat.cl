// One explicit step of heat flow in a chip whose edges are insulated, and whose face is cooled:
//   next = t + power + RATE * (sum of the four neighbours - 4 t) - COOLING * t,  stable for 4 RATE + COOLING <= 1.
//
// Layout     t, power and next are row-major float[HEIGHT][WIDTH], and next overlaps neither. 4 divides WIDTH, and ROWS
//            divides HEIGHT.
// Ownership  A work-item owns 4 x ROWS cells, and moves 16 bytes at a time. The cache serves the rim around them.
// Defines    WIDTH, HEIGHT, ROWS, RATE, COOLING.
// Cost       12 bytes and 7 flops per cell: bound by memory. Reference: diffuse() in heat.py.
#include "scops.h"

#define QUADS (WIDTH / 4)

// It has vectors of its own. Vectorised across work-items too, it takes three times as long on a CPU.
SCALAR_KERNEL void heat(global const float4 *restrict t, global const float4 *restrict power,
                        global float4 *restrict next) {
  const int x = get_global_id(0), top = get_global_id(1) * ROWS;
  if (x >= QUADS || top >= HEIGHT) return;
  global const float *cells = (global const float *)t;
  const int west = max(4 * x - 1, 0), east = min(4 * x + 4, WIDTH - 1);

  float4 column[ROWS + 2];
#pragma unroll
  for (int i = 0; i < ROWS + 2; i++) column[i] = t[clamp(top + i - 1, 0, HEIGHT - 1) * QUADS + x];
#pragma unroll
  for (int i = 0; i < ROWS; i++) {
    const int y = top + i;
    const float4 here = column[i + 1];
    const float4 around = column[i] + column[i + 2] + (float4)(cells[y * WIDTH + west], here.xyz) +
                          (float4)(here.yzw, cells[y * WIDTH + east]);
    next[y * QUADS + x] = power[y * QUADS + x] + (1 - 4 * RATE - COOLING) * here + RATE * around;
  }
}
