// Between a number in plain binary and `data`, its weighted words with the columns transformed.
//
// Layout     `limbs` is the number in little-endian 32-bit limbs, followed by zeros. `digits` is int[WORDS], in order.
// Ownership  A group of load_columns or unload_columns owns one tile, and a work-item of pack_digits one limb.
#include "tiles.cl"

FUNCTION uint bits_from(global const uint *limbs, uint bit) {  // at least the 32 bits from there on
  return (uint)(((ulong)limbs[bit / 32 + 1] << 32 | limbs[bit / 32]) >> bit % 32);
}

// A digit whose top bit is set counts as negative, and the next digit makes up for it.
FUNCTION int balanced_digit(global const uint *limbs, uint word, int bits) {
  const uint start = first_bit(word);
  return sign_extend(as_int(bits_from(limbs, start)), bits) + (int)(bits_from(limbs, (start ? start : P) - 1) & 1);
}

kernel void load_columns(global const uint *limbs, TILE_PARAMETERS) {
  const uint group = get_group_id(0) / RUN, step = get_group_id(0) % RUN, column = column_of(group, step);
  prepare_tiles(group, step, false, TILE_ARGUMENTS);
  Words words[2];
  find_words(words, cells, weights, group, step);
  int2 digits[FIRST_RADIX];
  FOR(i, FIRST_RADIX) {
    const uint word = 2 * (row_of(i) * COLUMNS + column);
    digits[i].x = balanced_digit(limbs, word, bits_of(words[0], i));
    digits[i].y = balanced_digit(limbs, word + 1, bits_of(words[1], i));
  }
  forward_digits(digits, words, column, true, TILE_ARGUMENTS);
}

kernel void unload_columns(global int2 *digits, global uint *round_off, TILE_PARAMETERS) {
  const uint group = get_group_id(0) / RUN, step = get_group_id(0) % RUN, column = column_of(group, step);
  cx v[FIRST_RADIX];
  prepare_tiles(group, step, true, TILE_ARGUMENTS);
  inverse_tile(v, column, false, TILE_ARGUMENTS);
  Words words[2];
  find_words(words, cells, weights, group, step);
  uint worst = 0;
  if (takes_part(0)) FOR(i, FIRST_RADIX) {
    const long real = nearest(v[i].x, inverse_weight_of(words[0], i) * (1.0 / ROWS), 0, &worst);
    const long imaginary = nearest(v[i].y, inverse_weight_of(words[1], i) * (1.0 / ROWS), 0, &worst);
    digits[row_of(i) * COLUMNS + column] = (int2)((int)real, (int)imaginary);
  }
  report_round_off(round_off, worst);
}

// Writes two numbers whose sum is the residue mod 2^P - 1, which leaves the one long carry chain to the host.
// Adding 4 (2^P - 1), spread over all digits, makes each of them positive.
kernel void pack_digits(global const int *digits, global uint *limbs, global uint *overflow) {
  const uint limb = get_global_id(0);
  await_previous_kernel();
  ulong sum = 0;
  for (uint word = limb ? word_at(32 * limb - 1) + 1 : 0; word < WORDS && first_bit(word) / 32 == limb; word++) {
    const uint start = first_bit(word), ones = (1u << (first_bit(word + 1) - start)) - 1;
    sum += (ulong)(as_uint(digits[word]) + 4 * ones) << start % 32;
  }
  limbs[limb] = (uint)sum;
  overflow[limb] = (uint)(sum >> 32);  // belongs one limb higher
}
