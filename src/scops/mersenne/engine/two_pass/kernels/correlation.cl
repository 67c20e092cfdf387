// A symmetric correlation across whole transforms, at each of their points. For s < count and h = `radius`:
//
//   sum[s] = tap[h] term[s + h] + the sum over i < h of tap[i] (term[s + i] + term[s + 2 h - i])
//
// Layout     Each operand is an unpacked transform (see polynomial_rows.cl) in one of four banks, as an API may limit
//            an array to a quarter of the memory. `places` lists the taps, the terms and the sums, each as 4 times its
//            first point plus its bank. `staged` is [tap or term][lane], with OUTPUTS rows to spare. In the end it
//            holds the partial sums, as [slice][sum][lane].
// Ownership  A group owns `lanes` adjacent points of every operand. It reads them all before it writes any, so sums may
//            overwrite terms. A work-item adds up one slice of the taps, for OUTPUTS consecutive sums of one point.
// Cost       Reads and writes each operand once, and takes six FP64 instructions for each tap of each sum.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#include "scops.h"

typedef double2 cx;

FUNCTION cx add_product(cx sum, cx a, cx b) {
  return (cx)(fma(a.x, b.x, fma(-a.y, b.y, sum.x)), fma(a.x, b.y, fma(a.y, b.x, sum.y)));
}

FUNCTION global cx *operand(ulong place, global cx *bank0, global cx *bank1, global cx *bank2, global cx *bank3) {
  return (place & 2 ? (place & 1 ? bank3 : bank2) : (place & 1 ? bank1 : bank0)) + place / 4;
}

ANY_SCALAR_KERNEL void correlate(global cx *bank0, global cx *bank1, global cx *bank2, global cx *bank3,
                                 global const ulong *places, int radius, int count, int lanes, local cx *staged) {
  const int lane = (int)get_local_id(0) % lanes, part = (int)get_local_id(0) / lanes;
  const int parts = (int)get_local_size(0) / lanes, rows = 3 * radius + 1 + count;
  const uint point = (uint)get_group_id(0) * lanes + lane;
  _Pragma("unroll 8") for (int row = part; row < rows; row += parts) {
    global const cx *from = operand(places[row], bank0, bank1, bank2, bank3) + point;
    copy_async((local ulong2 *)staged + row * lanes + lane, (global const ulong2 *)from, CACHE_NORMAL);
  }
  await_copies();
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  const int blocks = (count + OUTPUTS - 1) / OUTPUTS, first = OUTPUTS * (part % blocks);
  const int slice = part / blocks, slices = parts / blocks, turns = radius / OUTPUTS;
  const int first_turn = turns * slice / slices, start = OUTPUTS * first_turn;
  local const cx *tap = staged + lane, *low = tap + (radius + 1 + first) * lanes, *high = low + 2 * radius * lanes;
  cx sums[OUTPUTS], lows[OUTPUTS], highs[OUTPUTS];
  FOR(s, OUTPUTS) sums[s] = 0;
  if (slice == 0) {  // the middle tap, and those that make up no whole turn
    FOR(s, OUTPUTS) sums[s] = add_product(sums[s], tap[radius * lanes], low[(radius + s) * lanes]);
    for (int i = OUTPUTS * turns; i < radius; i++)
      FOR(s, OUTPUTS) sums[s] = add_product(sums[s], tap[i * lanes], low[(s + i) * lanes] + high[(s - i) * lanes]);
  }
  // From one tap to the next, each window of terms slides by one. After a turn of OUTPUTS taps it is back in place.
  tap += start * lanes, low += start * lanes, high -= start * lanes;
  FOR(s, OUTPUTS) lows[s] = low[s * lanes], highs[s] = high[s * lanes];
  _Pragma("unroll 1") for (int left = turns * (slice + 1) / slices - first_turn; left > 0; left--) FOR(i, OUTPUTS) {
    const cx factor = *tap;
    FOR(s, OUTPUTS)
      sums[s] = add_product(sums[s], factor, lows[(s + i) % OUTPUTS] + highs[(s + OUTPUTS - i) % OUTPUTS]);
    tap += lanes, low += lanes, high -= lanes;
    lows[i] = low[(OUTPUTS - 1) * lanes], highs[OUTPUTS - 1 - i] = *high;
  }

  barrier(CLK_LOCAL_MEM_FENCE);
  FOR(s, OUTPUTS) staged[(OUTPUTS * part + s) * lanes + lane] = sums[s];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int row = part; row < count; row += parts) {
    cx sum = 0;
    for (int i = 0; i < slices; i++) sum += staged[(OUTPUTS * blocks * i + row) * lanes + lane];
    operand(places[rows + row], bank0, bank1, bank2, bank3)[point] = sum;
  }
}
