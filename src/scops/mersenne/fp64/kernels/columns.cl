// The column pass of a product mod 2^P - 1: finish the inverse FFT, round, carry, and begin the next forward FFT.
//
// Layout     `data` is described in rows.cl and tiles.cl. `parked` is int2[group][register][work-item], and `carries`
//            is Carry[run][register][row_number()], where run n covers columns n RUN to (n + 1) RUN - 1.
// Ownership  Carries move along a row, so a work-item keeps its own from one tile of a run to the next. A run's first
//            tile lacks its incoming carries and is parked as digits; `mend_seams` then adds them and transforms it.
//            Groups never wait for each other, so any schedule is safe.
// Cost       Reads and writes `data` once, in place, and 1 / RUN of it a second time as digits.
#include "tiles.cl"

#define CARRY_PARAMETERS global int2 *parked, global Carry *carries, TILE_PARAMETERS
#define CARRY_ARGUMENTS parked, carries, TILE_ARGUMENTS

enum { NO_BIT = P, FIRST_THREADS = ROW_STEP * TILE_COLUMNS };

FUNCTION global int2 *parking_place(global int2 *parked, uint group) {
  return parked + (group * FIRST_RADIX * FIRST_THREADS + thread());
}

// Subtracts 2^bit, if that bit lies in this work-item's words. The digit may leave its balanced range, but not by much.
FUNCTION void subtract_bit(int2 *digits, uint column, uint bit) {
  const uint word = word_at(bit);
  if (bit == NO_BIT || word / 2 % COLUMNS != column) return;
  const int amount = 1 << (bit - first_bit(word));
  FOR(i, FIRST_RADIX) if (row_of(i) == word / 2 / COLUMNS) digits[i] -= word % 2 ? (int2)(0, amount) : (int2)(amount, 0);
}

// Returns the worst round-off, in the form that `nearest` gathers. Callers that ignore it do not pay for it.
FUNCTION uint walk_run(CARRY_PARAMETERS, uint subtracted_bit) {
  const uint group = get_group_id(0);
  uint worst = 0;
  Carry running[FIRST_RADIX];
  FOR(i, FIRST_RADIX) running[i] = 0;
  prefetch_tile(group, 0, 0, LAST_POINTS, TILE_ARGUMENTS);
  // The launch has one axis, so this is RUN. Given a constant, NVRTC unrolls the loop in spite of any pragma.
  const uint steps = RUN == 1 ? 1 : RUN + (uint)get_group_id(1);
  _Pragma("unroll 1") for (uint step = 0; step < steps; step++) {
    cx v[FIRST_RADIX];
    int2 digits[FIRST_RADIX];
    const bool more = step + 1 < steps;
    inverse_tile(v, group, step, more, TILE_ARGUMENTS);
    Words words[2];
    find_words(words, cells, weights, group, step);
    FOR(i, FIRST_RADIX) {
      digits[i].x = carry_word(v[i].x, words[0], i, running + i, &worst);
      digits[i].y = carry_word(v[i].y, words[1], i, running + i, &worst);
    }
    subtract_bit(digits, column_of(group, step), subtracted_bit);
    if (step == 0) {
      if (takes_part(0)) FOR(i, FIRST_RADIX) parking_place(parked, group)[FIRST_THREADS * i] = digits[i];
      barrier(CLK_LOCAL_MEM_FENCE);  // the cells go back to the last stage's work-items
      if (more) prefetch_tile(group, 1, EARLY, LAST_POINTS, TILE_ARGUMENTS);
    } else {
      FOR(i, FIRST_RADIX) v[i] = weigh(digits[i], words, i);
      forward_tile(v, group, step, more, TILE_ARGUMENTS);
    }
  }
  carries += column_of(group, 0) / RUN * ROWS + row_number();
  if (takes_part(0)) FOR(i, FIRST_RADIX) carries[ROW_STEP * i] = running[i];
  return worst;
}

kernel void carry_columns(CARRY_PARAMETERS) {
  prepare_tiles(get_group_id(0), TILE_ARGUMENTS);
  walk_run(CARRY_ARGUMENTS, NO_BIT);
}

// Also measures the round-off and, unless `factor` is 0, subtracts 2 shifted left by (*shift * factor mod P) bits.
kernel void carry_columns_carefully(global uint *round_off, global const uint *shift, uint factor, CARRY_PARAMETERS) {
  prepare_tiles(get_group_id(0), TILE_ARGUMENTS);
  report_round_off(round_off, walk_run(CARRY_ARGUMENTS, factor ? ((ulong)*shift * factor + 1) % P : NO_BIT));
}

// The first word of a run takes the previous run's carry, and the second absorbs what is left of it.
kernel void mend_seams(CARRY_PARAMETERS) {
  const uint group = get_group_id(0), column = column_of(group, 0);
  prepare_tiles(group, TILE_ARGUMENTS);
  Words words[2];
  find_words(words, cells, weights, group, 0);
  // Column 0 follows the last column of the row above, which another work-item held, in another register.
  const uint source = row_number() + (column ? 0 : ABOVE_NUMBER);
  const uint rotation = column ? 0 : (ABOVE_REGISTER + source / ROW_STEP * FIRST_ODD) % FIRST_RADIX;
  carries += (column + COLUMNS - 1) % COLUMNS / RUN * ROWS + source % ROW_STEP;
  cx v[FIRST_RADIX];
  if (takes_part(0)) FOR(i, FIRST_RADIX) {
    int2 digits = parking_place(parked, group)[FIRST_THREADS * i];
    const long sum = (long)digits.x + carries[ROW_STEP * min(rotation + i, rotation + i - FIRST_RADIX)];
    const int bits = bits_of(words[0], i);
    digits.x = low_bits((int)sum, bits), digits.y += (int)((sum - digits.x) >> bits);
    v[i] = weigh(digits, words, i);
  }
  forward_tile(v, group, 0, false, TILE_ARGUMENTS);
}
