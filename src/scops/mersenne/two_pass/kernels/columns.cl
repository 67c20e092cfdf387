// The column pass of a product mod 2^P - 1: finish the inverse FFT, round, carry, and begin the next forward FFT.
//
// Layout     `data` is described in rows.cl and tiles.cl, and the other arrays in seams.cl.
// Ownership  A team walks a run of tiles. Carries move along a row, so a work-item keeps its own from one tile to the
//            next. seams.cl passes them from run to run. Two teams need HAND_OVER.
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

// Without `measure`, the compiler drops all work on the round-off, and without `scales` all on the `multiplier`.
FUNCTION void walk_run(CARRY_PARAMETERS, local Notes *notes, bool measure, global uint *round_off,
                       uint subtracted_bit, bool scales, uint multiplier) {
  const uint run = team_number();
  Carry running[FIRST_RADIX];
  FOR(i, FIRST_RADIX) running[i] = 0;
  if (HAND_OVER && thread() == 0) notes->is_early = 0;
  uint worst = 0;
  const uint steps = RUN > 1 ? hidden(RUN + HAND_OVER) : 1;
  _Pragma("unroll 1") for (uint step = 0; step < steps; step++) {
    const uint column = column_of(run, step);
    const bool more = step + 1 + HAND_OVER < steps, releases = step + 1 + team() < steps;
    chip.step = step;
    Digit2 digits[FIRST_RADIX];
    Words words[2];
    if (!HAND_OVER || step + 1 < steps) {
      cx v[FIRST_RADIX];
      inverse_tile(v, column, more, TILE_ARGUMENTS);
      if (TEAMS > 1) {
        claim_next_dock(chip);
        if (more) prefetch_tile(column + 1, data, weights, next_step(chip));
      }
      find_words(words, chip, weights, run, step);
      if (scales) FOR(i, FIRST_RADIX) {
        digits[i].x = carry_multiple(v[i], 0, words, i, multiplier, running + i, &worst);
        digits[i].y = carry_multiple(v[i], 1, words, i, multiplier, running + i, &worst);
      } else FOR(i, FIRST_RADIX) {
        digits[i].x = carry_word(v[i], 0, words, i, running + i, &worst);
        digits[i].y = carry_word(v[i], 1, words, i, running + i, &worst);
      }
      if (measure) worst = afresh(worst);  // or AMD's compiler puts it off, and keeps all its inputs
      subtract_bit(digits, column, subtracted_bit);
      if (step == 0) {
        park(digits, data, column);
        sync_team(chip, CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // the cells go back to the last stage
        release_dock(chip);
        if (HAND_OVER) arrive_at_seam(notes, column, false, arrivals);
        continue;
      }
      if (HAND_OVER && !more) look_for_parked(notes, column_of(run, step + 1), CARRY_ARGUMENTS);
    } else {
      if (PREFETCH_PARKED) await_copies();   // even unused digits must not land in the cells later
      sync_team(chip, CLK_LOCAL_MEM_FENCE);  // the cells go back to the first stage's work-items
      if (!hand_over(running, notes, run, column, CARRY_ARGUMENTS)) break;
      find_words(words, chip, weights, run, step);
      unpark(digits, running, words[0], PREFETCH_PARKED, column, CARRY_ARGUMENTS);
      if (TEAMS > 1) sync_team(chip, CLK_LOCAL_MEM_FENCE);  // the digits landed in the cells
    }
    forward_digits(digits, words, column, true, releases, TILE_ARGUMENTS);
  }
  if (measure) report_round_off(round_off, worst);
  if (HAND_OVER) mend_leftovers(notes, run, CARRY_ARGUMENTS);
  else store_carries(running, carries, column_of(run, RUN));
}
