// Words mod M61 and M31, with the interface of words.cl. In a field of 2^s - 1, the WORDS-th root of two is 2 to the
// power 1 / WORDS mod s, so weights are rotations and need no table.
//
// Nothing is rounded here. What can go wrong is a coefficient outgrowing M61 M31 / 2, so the "round-off" is the largest
// coefficient over M61 M31.
typedef long Digit;
typedef long2 Digit2;
typedef long4 Digit4;

typedef struct { uint phase; } Words;  // in register 0

FUNCTION void copy_weights(local cx *cells, global const cx *weights, uint group) {}

FUNCTION void find_words(Words *words, local cx *cells, global const cx *weights, uint group, uint step) {
  FOR(h, 2) words[h].phase = first_phase(column_of(group, step), h);
}

FUNCTION uint phase_of(Words words, int i) { return (words.phase + register_phase(i) * PHASE_STEP) % WORDS; }
FUNCTION int bits_of(Words words, int i) { return BITS + (phase_of(words, i) < P % WORDS); }
FUNCTION Digit low_digit(long x, int bits) { return as_long(as_ulong(x) << (64 - bits)) >> (64 - bits); }

FUNCTION uint mod31(ulong x) { return add31((uint)x & M31, (uint)(x >> 31)); }  // x < 2^62

FUNCTION cx weigh(Digit2 digits, const Words *words, int i) {
  ulong big[2];
  uint small[2];
  FOR(h, 2) {
    const ulong digit = as_ulong(h ? digits.y : digits.x);
    big[h] = rotate61(digit, phase_of(words[h], i) * BIG_ROOT % 61);
    small[h] = rotate31(mod31(digit + ((ulong)M31 << 24)), phase_of(words[h], i) * SMALL_ROOT % 31);
  }
  return fold(point_of(big[0], big[1], small[0], small[1]));
}

// Unweights, divides by 2^halvings, and joins the two residues. The coefficient is the result plus *top 2^61.
FUNCTION long join_residues(cx point, int h, uint phase, uint halvings, int *top, uint *worst) {
  const ulong big = rotate61(h ? point.big.y : point.big.x, (phase * (61 - BIG_ROOT) + 61 - halvings) % 61);
  const uint small = rotate31(h ? point.small.y : point.small.x, (phase * (31 - SMALL_ROOT) + 31 - halvings) % 31);
  const uint gap = sub31(mod31(big), small), multiple = add31(gap, gap);  // of M61, which is -1/2 mod M31
  *top = as_int(multiple > M31 / 2 ? multiple - M31 : multiple);
  *worst = max(*worst, abs(*top));
  return as_long(big) - *top;
}
FUNCTION uint error_code(uint worst) { return (as_uint(worst * 0x1p-31f) >> 3) + ((1023 - 127) << 20); }

FUNCTION Digit carry_word(cx point, int h, const Words *words, int i, Carry *carry, uint *worst) {
  int top;
  const long sum = as_long(as_ulong(join_residues(point, h, phase_of(words[h], i), 0, &top, worst)) + as_ulong(*carry));
  const int bits = bits_of(words[h], i);
  const Digit digit = low_digit(sum, bits);
  *carry = as_long(as_ulong((long)top) << (61 - bits)) + (sum >> bits) + (digit < 0);
  return digit;
}

FUNCTION Digit exact_word(cx point, int h, const Words *words, int i, uint *worst) {
  int top;
  const long rest = join_residues(point, h, phase_of(words[h], i), 31 - clz((uint)ROWS), &top, worst);
  return as_long(as_ulong(rest) + (as_ulong((long)top) << 61));
}
