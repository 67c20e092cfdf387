// The column pass of a product mod 2^P - 1: finish the inverse FFT, round, carry, and begin the next forward FFT.
//
// Layout     `data` is described in rows.cl and tiles.cl, and the other arrays in seams.cl.
// Ownership  A group walks a run of tiles. Carries move along a row, so a work-item keeps its own from one tile to the
//            next. seams.cl passes them from run to run.
// Cost       Reads and writes `data` once, in place, and 1 / RUN of it a second time as digits.
#include "seams.cl"

enum { NO_BIT = P };

// Subtracts 2^bit, if that bit lies in this work-item's words. The digit may leave its balanced range, but not by much.
FUNCTION void subtract_bit(Digit2 *digits, uint column, uint bit) {
  const uint word = word_at(bit);
  if (bit == NO_BIT || word / 2 % COLUMNS != column) return;
  const Digit amount = (Digit)1 << (bit - first_bit(word));
  FOR(i, FIRST_RADIX) if (row_of(i) == word / 2 / COLUMNS)
    digits[i] -= word % 2 ? (Digit2)(0, amount) : (Digit2)(amount, 0);
}

// Without `measure`, the compiler drops all work on the round-off.
FUNCTION void walk_run(CARRY_PARAMETERS, local Notes *notes, bool measure, global uint *round_off,
                       uint subtracted_bit) {
  const uint group = get_group_id(0);
  Carry running[FIRST_RADIX];
  FOR(i, FIRST_RADIX) running[i] = 0;
  if (HAND_OVER && thread() == 0) notes->is_early = 0;
  uint worst = 0;
  const uint steps = RUN > 1 ? hidden(RUN + HAND_OVER) : 1;
  _Pragma("unroll 1") for (uint step = 0; step < steps; step++) {
    const uint column = column_of(group, step);
    const bool more = step + 1 + HAND_OVER < steps;
    Digit2 digits[FIRST_RADIX];
    Words words[2];
    if (!HAND_OVER || step + 1 < steps) {
      cx v[FIRST_RADIX];
      inverse_tile(v, column, more, TILE_ARGUMENTS);
      find_words(words, cells, weights, group, step);
      FOR(i, FIRST_RADIX) {
        digits[i].x = carry_word(v[i], 0, words, i, running + i, &worst);
        digits[i].y = carry_word(v[i], 1, words, i, running + i, &worst);
      }
      subtract_bit(digits, column, subtracted_bit);
      if (step == 0) {
        park(digits, parked, column);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // the cells go back to the last stage's work-items
        if (HAND_OVER) arrive_at_seam(notes, group, 0, arrivals);
        continue;
      }
      if (HAND_OVER && !more) look_for_parked(notes, column_of(group, RUN), CARRY_ARGUMENTS);
    } else {
      barrier(CLK_LOCAL_MEM_FENCE);  // the cells go back to the first stage's work-items
      if (!hand_over(running, notes, group, CARRY_ARGUMENTS)) break;
      find_words(words, cells, weights, group, step);
      unpark(digits, running, words[0], PREFETCH_PARKED, column, CARRY_ARGUMENTS);
    }
    forward_digits(digits, words, column, true, TILE_ARGUMENTS);
  }
  if (measure) report_round_off(round_off, worst);
  if (HAND_OVER) mend_leftovers(notes, group, CARRY_ARGUMENTS);
  else store_carries(running, carries, column_of(group, RUN));
}

SCALAR_KERNEL void carry_columns(CARRY_PARAMETERS) {
  local Notes notes;
  prepare_tiles(get_group_id(0), 0, true, TILE_ARGUMENTS);
  walk_run(CARRY_ARGUMENTS, &notes, false, arrivals, NO_BIT);
}

// Also measures the round-off and, unless `factor` is 0, subtracts 2 shifted left by (*shift * factor mod P) bits.
SCALAR_KERNEL void carry_columns_carefully(global uint *round_off, global const uint *shift, uint factor,
                                           CARRY_PARAMETERS) {
  local Notes notes;
  prepare_tiles(get_group_id(0), 0, true, TILE_ARGUMENTS);
  walk_run(CARRY_ARGUMENTS, &notes, true, round_off, factor ? ((ulong)*shift * factor + 1) % P : NO_BIT);
}

SCALAR_KERNEL void mend_seams(CARRY_PARAMETERS) {
  if (HAND_OVER) return;
  prepare_tiles(get_group_id(0), 0, false, TILE_ARGUMENTS);
  mend(get_group_id(0), 0, true, CARRY_ARGUMENTS);
}
