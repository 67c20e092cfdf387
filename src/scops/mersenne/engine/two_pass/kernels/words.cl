// The words of a number mod 2^P - 1 under the irrational-base weighted transform (Crandall and Fagin, 1994).
//
// Word n of WORDS starts at bit ceil(P n / WORDS). Its phase is f = -P n mod WORDS, and its weight 2^(f / WORDS). It
// has BITS + 1 bits if f < P mod WORDS, and BITS otherwise. Digits are balanced around zero.
//
// Layout  A work-item holds both words of one column in FIRST_RADIX rows, ROW_STEP apart: word h is the real (0) or the
//         imaginary (1) part of register i.
//
// Each arithmetic's file of words provides `Digit`, `Digit2` and `Words`, which is what a work-item knows about its
// words h of a tile, and these functions:
//   find_words                  Fills in the two `Words` of a tile.
//   bits_of, low_digit, weigh   A word's size; the balanced low bits of an integer; the point that two digits make.
//   carry_word                  Unweights a word of a product, adds the carry, and passes on what does not fit.
//   carry_multiple              The same for up to 27 times the product. `Carry` must have 64 bits.
//   exact_word                  Unweights a digit that has only been transformed down its column and back.
//   error_code                  `worst`, as those two gather it, as the high half of a double that is 0.5 at failure.
#include "columns.h"

enum { WORDS = 2 * ROWS * COLUMNS, BITS = P / WORDS, ROW_STEP = ROWS / FIRST_RADIX, PHASE_STEP = WORDS / FIRST_RADIX };
enum { WORD_PHASE = WORDS - P % WORDS };  // from one word to the next

FUNCTION uint first_bit(uint word) { return ((ulong)word * P + WORDS - 1) / WORDS; }
FUNCTION uint word_at(uint bit) { return (ulong)bit * WORDS / P; }
FUNCTION uint team_number(void) { return (uint)get_group_id(0) * TEAMS + team_index(); }
FUNCTION uint row_number(void) { return thread() / TILE_COLUMNS % ROW_STEP; }  // among the work-items of a column
FUNCTION uint row_of(int i) { return (FIRST_ODD * row_number() + ROW_STEP * i) % ROWS; }
// The first half of the teams take SKEW tiles from the start of the runs that follow theirs.
FUNCTION bool is_long(uint run) { return !SKEW || opaque_value(run) < COLUMNS / RUN / TILE_COLUMNS / 2; }
FUNCTION uint first_step(uint run) { return is_long(run) ? 0 : SKEW; }
FUNCTION uint end_step(uint run) { return RUN + (is_long(run) ? SKEW : 0); }
FUNCTION uint column_of(uint run, uint step) {
  return (run_column(run) + lane_column(thread()) + step) % COLUMNS;
}

FUNCTION uint first_phase(uint column, int h) {  // in register 0
  enum { POINT_PHASE = 2 * WORD_PHASE % WORDS };
  const uint point = row_of(0) * COLUMNS + column;
  const ulong fine = (ulong)point * (POINT_PHASE % PHASE_STEP);  // PHASE_STEP is a power of two
  const uint steps = (uint)(fine / PHASE_STEP) + point * (POINT_PHASE / PHASE_STEP);
  const uint real = steps % FIRST_RADIX * PHASE_STEP + (uint)fine % PHASE_STEP;
  return h ? min(real + WORD_PHASE, real + WORD_PHASE - WORDS) : real;
}
FUNCTION int register_phase(int i) { return (FIRST_RADIX - P % FIRST_RADIX) * i % FIRST_RADIX; }  // in PHASE_STEPs

#include "chosen_words.h"

FUNCTION void report_round_off(global uint *round_off, uint worst) {
  const uint code = error_code(worst);
  if (takes_part(0) && code > *round_off) atomic_max(round_off, code);  // the plain read spares nearly all atomics
}
