// Words mod M61 and M31, with the interface of words.cl. In a field of 2^s - 1, the WORDS-th root of two is 2 to the
// power 1 / WORDS mod s, so weights are rotations and need no table.
//
// Nothing is rounded here. What can go wrong is a coefficient outgrowing M61 M31 / 2, so the "round-off" is the largest
// coefficient over M61 M31.
typedef long Digit;
typedef long2 Digit2;

FUNCTION ulong2 entry_of(const Digit2 *digits, int entry) { return as_ulong2(digits[entry]); }
FUNCTION Digit2 digits_in(ulong2 entry, int i) { return as_long2(entry); }

typedef struct { uint phase, big_turn, small_turn; } Words;  // in register 0; a turn is the weight's power of two

FUNCTION void copy_weights(Team team, global const Twiddle *weights, uint run) {}

FUNCTION void find_words(Words *words, Team team, global const Twiddle *weights, uint run, uint step) {
  FOR(h, 2) {
    const uint phase = first_phase(column_of(run, step), h);
    words[h].phase = phase, words[h].big_turn = phase * BIG_ROOT % 61, words[h].small_turn = phase * SMALL_ROOT % 31;
  }
}

FUNCTION uint has_wrapped(Words words, int i) { return words.phase >= WORDS - register_phase(i) * PHASE_STEP; }
FUNCTION int bits_of(Words words, int i) {
  const uint phase = words.phase + register_phase(i) * PHASE_STEP;
  return BITS + (min(phase, phase - WORDS) < P % WORDS);
}

#include "long_digits.cl"

// A phase that passes WORDS loses a factor of two.
FUNCTION uint turn_of(Words words, int i, uint first, uint root, uint bits) {
  const uint step = (register_phase(i) * PHASE_STEP % bits * root + bits - 1) % bits + 1;
  const uint sum = first + step - has_wrapped(words, i);
  return i ? min(sum, sum - bits) : first;
}
FUNCTION uint big_turn(Words words, int i) { return turn_of(words, i, words.big_turn, BIG_ROOT, 61); }
FUNCTION uint small_turn(Words words, int i) { return turn_of(words, i, words.small_turn, SMALL_ROOT, 31); }

FUNCTION uint small_residue(Digit digit) {
  const uint2 halves = as_uint2(digit);
  const uint sum = (halves.x & M31) + (halves.x >> 31) + 2 * halves.y;  // may be just outside [0, M31]
  return min(sum, digit < 0 ? sum + M31 : sum - M31);
}

FUNCTION cx weigh(Digit2 digits, const Words *words, int i) {
  return point_of(rotate61(digits.x, big_turn(words[0], i)), rotate61(digits.y, big_turn(words[1], i)),
                  rotate31(small_residue(digits.x), small_turn(words[0], i)),
                  rotate31(small_residue(digits.y), small_turn(words[1], i)));
}

// Unweights the two residues, and joins them. The coefficient is the result plus *top 2^61.
// As M61 is -1/2 mod M31, it takes 2 (big - small) times M61 to make the two agree.
FUNCTION long join_residues(cx point, int h, Words words, int i, int *top, uint *worst) {
  const long big = rotate61(h ? point.big.y : point.big.x, 61 - big_turn(words, i));
  const uint small = rotate31(M31 - (h ? point.small.y : point.small.x), 31 - small_turn(words, i));
  const long gap = signed_multiply_add((int)(big >> 32), 2, (long)(uint)big + small + 4L * M31 + (1 << 29));
  *top = as_int(((uint)gap << 1 & M31) + (uint)(gap >> 30) - (1 << 30));
  *worst = max(*worst, abs(*top));
  return big - *top;
}
FUNCTION uint error_code(uint worst) { return (as_uint(worst * 0x1p-31f) >> 3) + ((1023 - 127) << 20); }

FUNCTION Digit carry_word(cx point, int h, const Words *words, int i, Carry *carry, uint *worst) {
  int top;
  const long sum = join_residues(point, h, words[h], i, &top, worst) + *carry;
  const int bits = bits_of(words[h], i);
  const Digit digit = low_digit(sum, bits);
  if (BITS >= 32) *carry = signed_multiply_add(top, 1 << (61 - bits), (int)((sum - digit) >> 32) >> (bits - 32));
  else *carry = as_long(as_ulong((long)top) << (61 - bits)) + ((sum - digit) >> bits);
  return digit;
}

FUNCTION Digit exact_word(cx point, int h, const Words *words, int i, uint *worst) {
  const cx digits = mul(point, twiddle_of(point_of(BIG_OVER_ROWS, 0, SMALL_OVER_ROWS, 0)));
  int top;
  const long rest = join_residues(digits, h, words[h], i, &top, worst);
  return as_long(as_ulong(rest) + (as_ulong((long)top) << 61));
}
