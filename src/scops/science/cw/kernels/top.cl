// Adds up each template's terms, over all segments, and keeps the best template of each CELL frequencies.
//
// Layout     terms is float4[spindowns][rows][quads], of which the first `count` floats of a row hold values. A leader
//            is the bits of a sum, and its label: CELL times the number of the spin-down, plus the place in the cell.
//            running is Leader[lanes][quads], for the slice of frequencies in hand; cells has those of the whole band.
// Ownership  In keep_best a work-item has four frequencies and, along the second axis, every lanes-th spin-down. In
//            close_slice it has one cell, and leaves its part of `running` empty. Neither needs atomics.
// Defines    CELL, a multiple of 4.
// Cost       4 bytes a term: bound by memory.
#include "scops.h"

typedef uint2 Leader;

// Compared as bits, a NaN beats every number, and so cannot pass unseen.
FUNCTION Leader better(Leader a, Leader b) { return b.x > a.x ? b : a; }

kernel void keep_best(global const float4 *restrict terms, uint rows, uint quads, uint count, uint first_spindown,
                      uint spindowns, global Leader *restrict running) {
  const uint quad = (uint)get_global_id(0), lane = (uint)get_global_id(1);
  if (4 * quad >= count) return;
  Leader leader = running[lane * quads + quad];
  for (uint j = lane; j < spindowns; j += (uint)get_global_size(1)) {
    global const float4 *own = terms + (j * rows * quads + quad);
    float4 sum = 0;
    _Pragma("unroll 2") for (uint row = 0; row < rows; row++) sum += own[row * quads];
    const float sums[4] = {sum.x, sum.y, sum.z, sum.w};
    const uint label = CELL * (first_spindown + j) + 4 * quad % CELL;
    FOR(k, 4) if (4 * quad + k < count) leader = better(leader, (Leader)(as_uint(sums[k]), label + k));
  }
  running[lane * quads + quad] = leader;
}

kernel void close_slice(global Leader *restrict running, uint lanes, uint quads, uint first_cell, uint count,
                        global Leader *restrict cells) {
  const uint cell = (uint)get_global_id(0);
  if (cell >= count) return;
  Leader leader = cells[first_cell + cell];  // from other points of the sky
  for (uint lane = 0; lane < lanes; lane++) FOR(k, CELL / 4) {
    global Leader *own = running + (lane * quads + cell * (CELL / 4) + k);
    leader = better(leader, *own), *own = 0;
  }
  cells[first_cell + cell] = leader;
}
