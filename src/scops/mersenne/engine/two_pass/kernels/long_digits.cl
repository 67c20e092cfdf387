// The part of the interface of words.cl that the arithmetics with digits of 64 bits share.
//
// Needs  `Words`, bits_of, and a definition of carry_word further on.
FUNCTION Digit low_digit(long x, int bits) {
  if (BITS > 32) return as_long((int2)((int)x, sign_extend((int)(x >> 32), bits - 32)));
  return as_long(as_ulong(x) << (64 - bits)) >> (64 - bits);
}

FUNCTION Digit carry_word(cx point, int h, const Words *words, int i, Carry *carry, uint *worst);

// The coefficient is split first, as a multiple of it could overflow.
FUNCTION Digit carry_multiple(cx point, int h, const Words *words, int i, uint multiplier, Carry *carry, uint *worst) {
  Carry high = 0;
  const long sum = carry_word(point, h, words, i, &high, worst) * multiplier + *carry;
  const int bits = bits_of(words[h], i);
  const Digit digit = low_digit(sum, bits);
  *carry = high * multiplier + ((sum - digit) >> bits);
  return digit;
}
