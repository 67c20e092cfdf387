// Words in doubles, with the interface of words.cl.
//
// A weight is 2^((f + 1/2) / WORDS). The half keeps it strictly inside (1, 2), so that forcing the exponent of a
// product of weights reduces its phase mod WORDS. The row pass divides the extra factor out again.
//
// Layout  A weight is the product of a work-item's first row's, its column's and its register's. `weights` has (weight,
//         inverse) for the first rows, and then for row 0 as [team][step, up to RUN][column of the tile][h].
typedef int Digit;
typedef int2 Digit2;

FUNCTION ulong2 entry_of(const Digit2 *digits, int entry) {
  return (ulong2)(as_ulong(digits[2 * entry]), as_ulong(digits[min(2 * entry + 1, FIRST_RADIX - 1)]));
}
FUNCTION Digit2 digits_in(ulong2 entry, int i) { return as_int2(i % 2 ? entry.y : entry.x); }

typedef struct {
  double weight, inverse;  // in register 0
  uint big;                // bit register_phase(i) says whether register i has the extra bit
} Words;

enum { RUN_WORDS = 2 * TILE_COLUMNS * (RUN + 1) };

FUNCTION local cx *own_weights(Team team) { return own_tables(team, ROW_STEP + RUN_WORDS); }

FUNCTION void copy_weights(Team team, global const cx *weights, uint run) {
  if (!LOCAL_TABLES) return;
  copy_to_local(own_weights(team), weights, ROW_STEP);
  copy_to_local(own_weights(team) + ROW_STEP, weights + ROW_STEP + RUN_WORDS * run, RUN_WORDS);
}

FUNCTION void find_words(Words *words, Team team, global const cx *weights, uint run, uint step) {
  const uint offset = 2 * (TILE_COLUMNS * step + thread() % TILE_COLUMNS);
  const cx of_row = table_entry(own_weights(team), weights, row_number(), 0);
  FOR(h, 2) {
    const cx both = of_row * table_entry(own_weights(team), weights + RUN_WORDS * run, offset, ROW_STEP + h);
    const uint phase = first_phase(column_of(run, step), h);
    const ulong big = (1UL << (P % WORDS + PHASE_STEP - 1 - phase % PHASE_STEP) / PHASE_STEP) - 1;
    words[h].weight = both.x, words[h].inverse = both.y;
    words[h].big = (uint)((big << FIRST_RADIX | big) >> phase / PHASE_STEP);
  }
}

FUNCTION int bits_of(Words words, int i) { return BITS + (words.big >> register_phase(i) & 1); }
FUNCTION Digit low_digit(long x, int bits) { return sign_extend((int)x, bits); }

FUNCTION double with_exponent(double x, int exponent) {
  const uint2 halves = as_uint2(x);
  return as_double((uint2)(halves.x, merge_bits(halves.y, 0xfffff, (1023 + exponent) << 20)));
}
FUNCTION double weight_of(Words words, int i) { return with_exponent(words.weight * ROOT[register_phase(i)], 0); }
FUNCTION double inverse_weight_of(Words words, int i) {
  return with_exponent(words.inverse * INVERSE_ROOT[register_phase(i)], -1);
}

FUNCTION cx weigh(Digit2 digits, const Words *words, int i) {
  return (cx)(digits.x * weight_of(words[0], i), digits.y * weight_of(words[1], i));
}

// The integer nearest to x times `scale`, plus `offset`, plus MAGIC: the bits of 1.5 2^52, which begin at bit 51.
// `worst` gathers the high half of the rounding error, which orders like the error itself and puts NaN on top.
#define MAGIC 0x4338000000000000UL
FUNCTION ulong nearest(double x, double scale, long offset, uint *worst) {
  const double addend = as_double(MAGIC + offset), sum = fma(x, scale, addend);
  *worst = max(*worst, as_uint2(fma(x, scale, addend - sum)).y & 0x7fffffffu);
  return as_ulong(sum);
}
FUNCTION uint error_code(uint worst) { return worst; }

FUNCTION Digit carry_word(cx point, int h, const Words *words, int i, Carry *carry, uint *worst) {
  const bool shifts_magic_out = sizeof(Carry) == 4 && BITS + 1 + 32 <= 51;
  const ulong rounded = nearest(h ? point.y : point.x, inverse_weight_of(words[h], i), *carry, worst);
  const long sum = as_long(rounded - (shifts_magic_out ? 0 : MAGIC));
  const int bits = bits_of(words[h], i), digit = low_digit(sum, bits);
  *carry = (Carry)(sum >> bits) + (digit < 0);
  return digit;
}

FUNCTION Digit carry_multiple(cx point, int h, const Words *words, int i, uint multiplier, Carry *carry, uint *worst) {
  const ulong rounded = nearest(h ? point.y : point.x, inverse_weight_of(words[h], i), 0, worst);
  const uint2 halves = as_uint2(rounded), low = as_uint2(multiply_add(halves.x, multiplier, as_ulong((long)*carry)));
  const long sum = as_long((uint2)(low.x, low.y + (halves.y - (uint)(MAGIC >> 32)) * multiplier));
  const int bits = bits_of(words[h], i), digit = low_digit(sum, bits);
  *carry = (Carry)(sum >> bits) + (digit < 0);
  return digit;
}

FUNCTION Digit exact_word(cx point, int h, const Words *words, int i, uint *worst) {
  return (Digit)nearest(h ? point.y : point.x, inverse_weight_of(words[h], i) * (1.0 / ROWS), 0, worst);
}
