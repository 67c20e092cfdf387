// The words of a number mod 2^P - 1 under the irrational-base weighted transform (Crandall and Fagin, 1994).
//
// Word n of WORDS starts at bit ceil(P n / WORDS). Its phase is f = -P n mod WORDS; it has BITS + 1 bits if
// f < P mod WORDS, and BITS otherwise. Digits are balanced around zero.
// Its weight is 2^((f + 1/2) / WORDS). The half keeps every weight strictly inside (1, 2), so that forcing the exponent
// of a product of weights reduces its phase mod WORDS. The row pass divides the extra factor out again.
//
// Layout  A work-item holds both words of one column in FIRST_RADIX rows, ROW_STEP apart. A word's phase is the sum of
//         its first row's, its column's and its register's. `weights` has (weight, inverse) for the first rows, and
//         then for the words of row 0, as [group][step, up to RUN][column of the tile][real or imaginary].
#include "transform.cl"
#include "columns.h"

enum { WORDS = 2 * ROWS * COLUMNS, BITS = P / WORDS, ROW_STEP = ROWS / FIRST_RADIX, PHASE_STEP = WORDS / FIRST_RADIX };

// What a work-item knows about the real or the imaginary words of its rows.
typedef struct {
  double weight, inverse;  // in register 0
  uint big;                // bit register_phase(i) says whether register i has the extra bit
} Words;

FUNCTION uint first_bit(uint word) { return ((ulong)word * P + WORDS - 1) / WORDS; }
FUNCTION uint word_at(uint bit) { return (ulong)bit * WORDS / P; }
FUNCTION uint row_number(void) { return thread() / TILE_COLUMNS % ROW_STEP; }  // among the work-items of a column
FUNCTION uint row_of(int i) { return (FIRST_ODD * row_number() + ROW_STEP * i) % ROWS; }
FUNCTION int register_phase(int i) { return (FIRST_RADIX - P % FIRST_RADIX) * i % FIRST_RADIX; }  // in PHASE_STEPs

FUNCTION uint column_of(uint group, uint step) {
  return (group_column(group) + lane_column(thread()) + step) % COLUMNS;
}

enum { RUN_WORDS = 2 * TILE_COLUMNS * (RUN + 1) };
FUNCTION void copy_weights(local cx *cells, global const cx *weights, uint group) {
  if (!TABLES_ON_CHIP) return;
  copy_to_chip(cells + OWN_TABLES_AT, weights, ROW_STEP);
  copy_to_chip(cells + OWN_TABLES_AT + ROW_STEP, weights + ROW_STEP + RUN_WORDS * group, RUN_WORDS);
}

// Describes the real and the imaginary words that this work-item has in a tile.
FUNCTION void find_words(Words *words, local cx *cells, global const cx *weights, uint group, uint step) {
  const uint NEXT = WORDS - P % WORDS, place = 2 * (TILE_COLUMNS * step + thread() % TILE_COLUMNS);
  const cx of_row = table_entry(cells + OWN_TABLES_AT, weights, row_number(), 0);
  uint phase = (ulong)(row_of(0) * COLUMNS + column_of(group, step)) * (2 * NEXT) % WORDS;
  FOR(h, 2) {
    const cx product = of_row * table_entry(cells + OWN_TABLES_AT, weights + RUN_WORDS * group, place, ROW_STEP + h);
    const ulong big = (1UL << (P % WORDS + PHASE_STEP - 1 - phase % PHASE_STEP) / PHASE_STEP) - 1;
    words[h].weight = product.x, words[h].inverse = product.y;
    words[h].big = (uint)((big << FIRST_RADIX | big) >> phase / PHASE_STEP);
    phase = min(phase + NEXT, phase + NEXT - WORDS);
  }
}

FUNCTION int bits_of(Words words, int i) { return BITS + (words.big >> register_phase(i) & 1); }

FUNCTION double with_exponent(double x, int exponent) {
  const uint2 halves = as_uint2(x);
  return as_double((uint2)(halves.x, merge_bits(halves.y, 0xfffff, (1023 + exponent) << 20)));
}
FUNCTION double weight_of(Words words, int i) { return with_exponent(words.weight * ROOT[register_phase(i)], 0); }
FUNCTION double inverse_weight_of(Words words, int i) {
  return with_exponent(words.inverse * INVERSE_ROOT[register_phase(i)], -1);
}

FUNCTION cx weigh(int2 digits, const Words *words, int i) {
  return (cx)(digits.x * weight_of(words[0], i), digits.y * weight_of(words[1], i));
}

// The integer nearest to x times `scale`, plus `offset`, plus the bits of 1.5 2^52. Those begin at bit 51.
// `worst` gathers the high half of the rounding error, which orders like the error itself and puts NaN on top.
#define MAGIC 0x4338000000000000L
FUNCTION long nearest(double x, double scale, long offset, uint *worst) {
  const double addend = as_double(MAGIC + offset), sum = fma(x, scale, addend);
  *worst = max(*worst, as_uint2(fma(x, scale, addend - sum)).y & 0x7fffffffu);
  return as_long(sum);
}

FUNCTION void report_round_off(global uint *round_off, uint worst) {
  if (takes_part(0) && worst > *round_off) atomic_max(round_off, worst);  // the plain read spares nearly all atomics
}

// Unweights and rounds a word of a product, adds the carry, and passes on what does not fit.
FUNCTION int carry_word(double x, Words words, int i, Carry *carry, uint *worst) {
  const bool shifts_magic_out = sizeof(Carry) == 4 && BITS + 1 + 32 <= 51;
  const ulong sum = as_ulong(nearest(x, inverse_weight_of(words, i), *carry, worst)) - (shifts_magic_out ? 0 : MAGIC);
  const int bits = bits_of(words, i), digit = sign_extend((int)sum, bits);
  *carry = (Carry)(as_long(sum) >> bits) + (digit < 0);
  return digit;
}
