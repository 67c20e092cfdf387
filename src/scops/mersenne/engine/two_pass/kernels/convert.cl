// Between a number in plain binary and `data`, its weighted words with the columns transformed.
//
// Layout     `limbs` is the number in little-endian 32-bit limbs, followed by zeros. `digits` is Digit[WORDS].
// Ownership  A team of load_columns or unload_columns owns one tile, and a work-item of pack_digits one limb.
#include "chosen_tiles.h"

FUNCTION ulong bits_from(global const uint *limbs, uint bit) {
  limbs += bit / 32;
  return ((ulong)limbs[1] << 32 | limbs[0]) >> bit % 32 | (ulong)limbs[2] << 32 << (32 - bit % 32);
}

// A digit whose top bit is set counts as negative, and the next digit makes up for it.
FUNCTION Digit balanced_digit(global const uint *limbs, uint word, int bits) {
  const uint start = first_bit(word), below = (start ? start : P) - 1;
  return low_digit(as_long(bits_from(limbs, start)), bits) + (Digit)(limbs[below / 32] >> below % 32 & 1);
}

SCALAR_KERNEL void load_columns(global const uint *limbs, KERNEL_TILE_PARAMETERS) {
  DECLARE_TILE_STATE;
  const uint run = team_number() / RUN, step = team_number() % RUN, column = column_of(run, step);
  prepare_tiles(run, step, false, TILE_ARGUMENTS);
  Words words[2];
  find_words(words, team, weights, run, step);
  Digit2 digits[FIRST_RADIX];
  FOR(i, FIRST_RADIX) {
    const uint word = 2 * (row_of(i) * COLUMNS + column);
    digits[i].x = balanced_digit(limbs, word, bits_of(words[0], i));
    digits[i].y = balanced_digit(limbs, word + 1, bits_of(words[1], i));
  }
  forward_digits(digits, words, column, true, false, false, TILE_ARGUMENTS);
}

SCALAR_KERNEL void unload_columns(global Digit2 *digits, global uint *round_off, KERNEL_TILE_PARAMETERS) {
  DECLARE_TILE_STATE;
  const uint run = team_number() / RUN, step = team_number() % RUN, column = column_of(run, step);
  cx v[FIRST_RADIX];
  prepare_tiles(run, step, true, TILE_ARGUMENTS);
  inverse_tile(v, column, false, false, TILE_ARGUMENTS);
  Words words[2];
  find_words(words, team, weights, run, step);
  uint worst = 0;
  if (takes_part(0)) FOR(i, FIRST_RADIX) {
    const Digit real = exact_word(v[i], 0, words, i, &worst), imaginary = exact_word(v[i], 1, words, i, &worst);
    digits[row_of(i) * COLUMNS + column] = (Digit2)(real, imaginary);
  }
  report_round_off(round_off, worst);
}

// A digit that has absorbed a run boundary's carry can be about as large as WORDS, however few bits it stands for.
enum { HEADROOM = BITS < 38 ? 24 : 62 - BITS };

// What the digits contribute to one limb. Adding 2^HEADROOM (2^P - 1), spread over all of them, makes each positive and
// HEADROOM + 1 bits longer.
FUNCTION ulong limb_sum(global const Digit *digits, uint limb) {
  const uint bottom = 32 * limb, reach = HEADROOM + 1;
  ulong sum = 0;
  for (uint word = word_at(max(bottom, reach) - reach); word < WORDS && first_bit(word) < bottom + 32; word++) {
    const uint start = first_bit(word);
    const ulong digit = as_ulong((long)digits[word]) + (((1UL << (first_bit(word + 1) - start)) - 1) << HEADROOM);
    sum += (uint)(start >= bottom ? digit << (start - bottom) : digit >> min(bottom - start, 63u));
  }
  return sum;
}

// Carries go one limb far. The few that go further are left to the host: carries[i] belongs to limb i + 1.
ANY_SCALAR_KERNEL void pack_digits(global const Digit *digits, global uint *limbs, global uchar *carries) {
  const uint limb = get_global_id(0);
  await_previous_kernel();
  const ulong sum = (uint)limb_sum(digits, limb) + (limb ? limb_sum(digits, limb - 1) >> 32 : 0);
  limbs[limb] = (uint)sum, carries[limb] = (uchar)(sum >> 32);
}
