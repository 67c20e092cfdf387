// FFTs down a tile of TILE_COLUMNS columns, between the weighted words in registers and `data` in memory.
//
// Layout     The first stage's output k goes on as side 0 of a "slot", and the conjugate of output -k as side 1. The
//            later stages then leave row K and conj(row -K) side by side, as the row pass wants them. The last slot
//            takes the outputs that pair with themselves: 0 and, for an even radix, the middle one.
// Ownership  Group g owns RUN tiles. From one step to the next, each of its columns moves one to the right.
#include "words.cl"

enum { SLOTS = (FIRST_RADIX + 1) / 2, LAST_POINTS = LAST_RADIX * LAST_SPECTATORS };

#define TILE_PARAMETERS global ulong2 *data, global const cx *twiddles, global const cx *weights, local cx *cells
#define TILE_ARGUMENTS data, twiddles, weights, cells

FUNCTION int output_in(int j) { return j % 2 ? FIRST_RADIX - 1 - j / 2 : (j / 2 + 1) % SLOTS; }

// With an odd radix, side 1 of the last slot is empty.
FUNCTION bool holds_rows(void) {
  return takes_part(LAST_STAGE) && (FIRST_RADIX % 2 == 0 || first_register_of(thread()) < FIRST_RADIX);
}

FUNCTION uint first_point(uint column) { return column_place(column) + thread_place(thread()); }

FUNCTION void prefetch_tile(uint column, TILE_PARAMETERS) {
  if (PREFETCH && holds_rows()) FOR(j, LAST_POINTS)
    prefetch_point(cells, j, data + first_point(column) + register_place(j), load_hint());
}

// A group that starts late finds memory saturated, so it asks for its tables and its first tile in one go.
FUNCTION void prepare_tiles(uint group, uint step, bool will_read, TILE_PARAMETERS) {
  copy_twiddles(cells, twiddles);
  copy_weights(cells, weights, group);
  await_previous_kernel();
  if (will_read) prefetch_tile(column_of(group, step), TILE_ARGUMENTS);
  if (TABLES_ON_CHIP) await_tables();
}

// Only the `wanted` columns are stored.
FUNCTION void forward_digits(const Digit2 *digits, const Words *words, uint column, bool wanted, TILE_PARAMETERS) {
  cx v[FIRST_RADIX], u[POINTS], first[TWIST], o[TWIST];
  FOR(i, FIRST_RADIX) v[i] = weigh(digits[i], words, i);
  if (takes_part(0)) first_dft(v, PLAIN, o);
  FOR(j, FIRST_RADIX) u[j] = j % 2 ? conjugate(v[output_in(j)]) : v[output_in(j)];
  forward_between(u, cells, twiddles, false, cells);
  if (!holds_rows() || !wanted) return;
  if (is_twisted(LAST_STAGE)) load_forward_twist(first, cells, twiddles, LAST_STAGE);
  FOR(h, LAST_SPECTATORS) {
    if (is_twisted(LAST_STAGE)) twist_of_spectator(o, first, h, LAST_POINTS);
    even_dft(u + LAST_RADIX * h, LAST_RADIX, is_twisted(LAST_STAGE) ? TWISTED : PLAIN, o);
    FOR(i, LAST_RADIX) {
      const int j = LAST_RADIX * h + i;
      store_point(data, first_point(column), register_place(j), u[j], store_hint(j));
    }
  }
}

// This tile's prefetch must have been started. With `more`, the next one's is started here.
FUNCTION void inverse_tile(cx *v, uint column, bool more, TILE_PARAMETERS) {
  cx u[POINTS], o[TWIST];
  if (PREFETCH) {
    await_copies();
    if (takes_part(LAST_STAGE)) FOR(j, LAST_POINTS) u[j] = *landing_place(cells, j);
    else FOR(j, LAST_POINTS) u[j] = zero();
  } else {
    FOR(j, LAST_POINTS) u[j] = zero();
    if (holds_rows()) FOR(j, LAST_POINTS) u[j] = load_point(data, first_point(column), register_place(j), load_hint());
  }
  if (more) prefetch_tile(column + 1, TILE_ARGUMENTS);
  if (takes_part(LAST_STAGE)) FOR(h, LAST_SPECTATORS) even_dft(u + LAST_RADIX * h, LAST_RADIX, PLAIN | BACK, o);
  inverse_between(u, o, cells, twiddles);
  FOR(j, FIRST_RADIX) v[output_in(j)] = j % 2 ? conjugate(u[j]) : u[j];
  if (takes_part(0)) first_dft(v, TWISTED | SIGNED | BACK, o);
}
