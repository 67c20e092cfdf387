// Words mod two primes and in FP32, with the interface of words.cl. They have at most 33 bits.
//
// The primes give a coefficient mod Q = q1 q2, and FP32 tells which multiple of Q is missing. The "round-off" is the
// error of that estimate, in units of Q.
//
// Layout  A word's phase is the sum of two: that of the work-item's first row, whose weight is in the twiddles, and
//         that of its register and column, whose weight is in `weights`. If the sum passes WORDS it "wraps", and the
//         product of the two weights is twice too large. Phases are in fixed point here, with 2^31 for WORDS.
//         `weights` is [column][register][WEIGHT_ENTRIES], and a team copies a tile's as [register][entry][lane].
typedef long Digit;
typedef long2 Digit2;

// An entry of BACK_PRIMES + h has Shoup's factors for word h mod each prime. They include the factors of the Chinese
// remainder theorem, and undo the scaling of the transforms. One of FORTH_PRIMES + plane has those of both words, for
// half the weight. BACK_REAL and FORTH_REAL have the two words' phases, and then their weights in FP32.
enum { BACK_PRIMES = 0, BACK_REAL = 2, FORTH_PRIMES = 3, FORTH_REAL = 5, WEIGHT_ENTRIES = 6 };

typedef struct {
  local const Twiddle *entries;  // of this lane
  uint phase;                    // of the first row
  int h;
} Words;

FUNCTION void copy_weights(Team team, global const Twiddle *weights, uint column) {
  enum { COUNT = FIRST_RADIX * WEIGHT_ENTRIES };
  local ulong2 *to = (local ulong2 *)own_tables(team, 0) + thread();
  global const ulong2 *from = (global const ulong2 *)weights + (column * COUNT + row_number());
  FOR(round, (COUNT - 1) / ROW_STEP + 1) if (row_number() + ROW_STEP * round < COUNT)
    copy_async(to + TEAM_SIZE * round, from + ROW_STEP * round, CACHE_NORMAL);
}

// Each of the two phases is rounded down, which the 2 outweighs. Whole phases are at least 16 apart.
FUNCTION void find_words(Words *words, Team team, global const Twiddle *weights, uint run, uint step) {
  local const Twiddle *entries = (local Twiddle *)opaque_pointer(own_tables(team, 0) + thread() % LANES);
  const uint phase = (uint)(((ulong)(row_number() * (ROWS - P % ROWS) % ROWS) << 31) / ROWS) + 2;
  FOR(h, 2) words[h].entries = entries, words[h].phase = phase, words[h].h = h;
}

FUNCTION Twiddle entry_of(Words words, int i, uint entry) {
  return (words.entries + entry * LANES)[i * WEIGHT_ENTRIES * LANES];
}
FUNCTION uint phase_of(Words words, int i) {
  const Twiddle entry = entry_of(words, i, BACK_REAL);
  return words.phase + (words.h ? entry.y : entry.x);
}
FUNCTION int bits_of(Words words, int i) {
  const uint phase = phase_of(words, i), first_small = ((ulong)(P % WORDS) << 31) / WORDS;
  return BITS + ((phase ^ (phase - first_small)) >> 31);
}

#include "long_digits.cl"

// Two digits, each doubled unless its phase wraps: their low 32 bits, and their values over 2^DROPPED_BITS.
// A digit may be twice as large as a balanced one, as it is after the subtraction of a Lucas-Lehmer step.
FUNCTION void double_unless_wrapped(int2 *low, int2 *top, Digit2 digits, const Words *words, int i) {
  const uint2 shifts = (~words->phase - as_uint2(entry_of(*words, i, FORTH_REAL).xy)) >> 31;
  *low = as_int2(convert_uint2(digits) << shifts), *top = as_int2(convert_uint2(digits >> DROPPED_BITS) << shifts);
}

// A number of 32 bits that is the same mod the prime. Unless DIGIT_SHIFT is 0, q is near 2 to that power.
FUNCTION int residue_of(Plane plane, int low, int top) {
  if (!DROPPED_BITS) return low;
  const long unit = 1L << (32 + DROPPED_BITS);
  const int reciprocal = plane.number ? unit / SECOND_PRIME : unit / FIRST_PRIME;
  return less_multiple(plane, low, DIGIT_SHIFT ? top >> max(DIGIT_SHIFT - DROPPED_BITS, 0) : mul_hi(top, reciprocal));
}

FUNCTION Point weigh(Plane plane, int2 low, int2 top, const Words *words, int i) {
  const Twiddle weights = entry_of(words[0], i, FORTH_PRIMES + plane.number);
  if (plane.is_real) return as_int2(convert_float2(top) * as_float2(weights.zw));
  return (Point)(centred_shoup(plane, residue_of(plane, low.x, top.x), weights.xy),
                 centred_shoup(plane, residue_of(plane, low.y, top.y), weights.zw));
}

// Unweights a word in the three planes, and joins them. The coefficient plus `carry` is *low + 2^32 times the result.
// It is r1 q2 + r2 q1 + k Q. `worst` gathers the bits of the round-off, which order like its value and put NaN on top.
#define MAGIC 0x1.8p23f
FUNCTION long join_planes(cx point, Words words, int i, long carry, uint *low, uint *worst) {
  const uint h = words.h, wraps = phase_of(words, i) >> 31;
  const Twiddle factors = entry_of(words, i, BACK_PRIMES + h), real = entry_of(words, i, BACK_REAL);
  const int r1 = as_int((uint)shoup(prime_plane(0), h ? point.in[0].y : point.in[0].x, factors.xy) << wraps);
  const int r2 = as_int((uint)shoup(prime_plane(1), h ? point.in[1].y : point.in[1].x, factors.zw) << wraps);
  const float value = as_float(h ? point.in[REAL].y : point.in[REAL].x);
  const float known = r1 * (-1.0f / FIRST_PRIME) + r2 * (-1.0f / SECOND_PRIME);
  const float estimate = value * as_float((h ? real.w : real.z) + (wraps << 23)) + known, rounded = estimate + MAGIC;
  // Beyond 2^22 the estimate has no fraction left, and that counts as failure too.
  *worst = max(*worst, max(as_uint(fabs(estimate - (rounded - MAGIC))), as_uint(fabs(estimate) > 0x1p22f ? 0.5f : 0)));
  const int k = as_int(as_uint(rounded) - as_uint(MAGIC));
  const long q = (long)FIRST_PRIME * SECOND_PRIME;
  const long known_part = signed_multiply_add(r1, SECOND_PRIME, signed_multiply_add(r2, FIRST_PRIME, carry));
  const long sum = signed_multiply_add(k, (int)q, known_part);
  *low = (uint)sum;
  return signed_multiply_add(k, (int)((q - (int)q) >> 32), sum >> 32);
}
FUNCTION uint error_code(uint worst) { return worst ? (worst >> 3) + ((1023 - 127) << 20) : 0; }

FUNCTION Digit carry_word(cx point, int h, const Words *words, int i, Carry *carry, uint *worst) {
  uint low;
  const long high = join_planes(point, words[h], i, *carry, &low, worst);
  const ulong lower = upsample((uint)high, low);
  const int bits = bits_of(words[h], i);
  if (BITS == 32) {
    const uint is_negative = opaque_value((uint)(lower >> (bits - 32)) >> 31);
    *carry = (high >> (bits - 32)) + is_negative;
    return upsample(-(int)is_negative, low);
  }
  const int top = as_int(low << (32 - bits));
  *carry = upsample((int)(high >> bits), (uint)(lower >> bits)) + ((uint)top >> 31);
  return top >> (32 - bits);
}

// The weights are those of a product, whose scale differs by COLUMNS, and mod a prime by Montgomery's factor too.
FUNCTION Digit exact_word(cx point, int h, const Words *words, int i, uint *worst) {
  FOR(number, 2) multiply_real(prime_plane(number), point.in + number, (Point)(COLUMNS, 0));
  point.in[REAL] = as_int2(as_float2(point.in[REAL]) * (float)COLUMNS);
  uint low;
  const long high = join_planes(point, words[h], i, 0, &low, worst);
  return upsample((int)high, low);
}
