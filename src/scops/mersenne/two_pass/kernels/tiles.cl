// FFTs down a tile of TILE_COLUMNS columns, between the weighted words in registers and `data` in memory.
//
// Layout     The first stage's output k goes on as side 0 of a "slot", and the conjugate of output -k as side 1. The
//            later stages then leave row K and conj(row -K) side by side, as the row pass wants them. The last slot
//            takes the outputs that pair with themselves: 0 and, for an even radix, the middle one. Where roots of
//            odd order are real, every output pairs with itself.
// Ownership  Team g owns RUN tiles. From one step to the next, each of its columns moves one to the right.
#include "words.cl"

enum { SLOTS = (FIRST_RADIX + 1) / 2, LAST_POINTS = LAST_RADIX * LAST_SPECTATORS };

#define TILE_PARAMETERS global ulong2 *data, global const Factor *weights, Chip chip
#define TILE_ARGUMENTS data, weights, chip
#define KERNEL_TILE_PARAMETERS \
  global ulong2 *data, global const Factor *twiddles, global const Factor *weights, local Factor *memory

FUNCTION uint team_number(void) { return (uint)get_group_id(0) * TEAMS + team(); }
FUNCTION int output_in(int j) { return j % 2 ? FIRST_RADIX - 1 - j / 2 : (j / 2 + 1) % SLOTS; }

// With an odd radix, side 1 of the last slot is empty.
FUNCTION bool holds_rows(void) {
  return takes_part(LAST_STAGE) && (FIRST_RADIX % 2 == 0 || first_register_of(thread()) < FIRST_RADIX);
}

// Register j of the last stage holds a frequency whose high part is rank_of(j), and whose low part is the work-item's.
FUNCTION int rank_of(int j) { return j / LAST_RADIX + j % LAST_RADIX * LAST_SPECTATORS; }

// From FIRST_FOLDED_SLOT on, frequency f has its mirror image on the same side, at mirror_offset - f. So each side is
// folded in two, like a sheet of paper: its upper ranks lie in reverse, opposite the lower ones.
enum { HALF_RANKS = LAST_POINTS / 2 };
typedef struct { uint lower, crease, upper; int stride; } Places;

FUNCTION Places places_of(uint column) {
  const uint t = afresh(thread()), slot = first_register_of(t) / 2, side = first_register_of(t) % 2;
  const uint first = column_place(column) + slot_place(slot), low = low_frequency(t);
  const uint lower = first + side * SIDE_PLACE + low_place(low), half_way = HALF_RANKS * RANK_PLACE;
  Places places = {lower, lower + half_way, lower + half_way, RANK_PLACE};
  if (slot >= FIRST_FOLDED_SLOT) {
    const int mirror = mirror_offset(first_register_of(t) - 2 * FIRST_FOLDED_SLOT) - (int)low;
    const uint opposite = first + side * half_way + SIDE_PLACE + low_place(mirror);
    places.lower = first + side * half_way + low_place(low);
    places.upper = opposite + half_way - (mirror < 0) * RANK_PLACE;
    places.crease = mirror < 0 ? places.upper : opposite;
    places.stride = -RANK_PLACE;
  }
  places.stride = afresh(places.stride);
  return places;
}
FUNCTION uint base_of(Places places, int j) {
  return rank_of(j) < HALF_RANKS ? places.lower : rank_of(j) == HALF_RANKS ? places.crease : places.upper;
}
FUNCTION long offset_of(Places places, int j) {
  return rank_of(j) < HALF_RANKS ? rank_of(j) * RANK_PLACE : (long)places.stride * (rank_of(j) - HALF_RANKS);
}

FUNCTION void prefetch_tile(uint column, TILE_PARAMETERS) {
  if (!PREFETCH || !holds_rows()) return;
  const Places places = places_of(column);
  FOR(j, LAST_POINTS) prefetch_point(chip, j, data + base_of(places, j) + offset_of(places, j), load_hint());
}

FUNCTION void prepare_tiles(uint run, uint step, bool will_read, TILE_PARAMETERS) {
  copy_weights(chip, weights, run);
  await_first_turn(chip);
  if (will_read) prefetch_tile(column_of(run, step), TILE_ARGUMENTS);
  if (TABLES_ON_CHIP) await_tables(chip);
}

// Only the `wanted` columns are stored. With `releases`, the other team will claim this buffer.
FUNCTION void forward_digits(const Digit2 *digits, const Words *words, uint column, bool wanted, bool releases,
                             TILE_PARAMETERS) {
  cx v[FIRST_RADIX], u[POINTS];
  Factor o[TWIST];
  FOR(i, FIRST_RADIX) v[i] = weigh(digits[i], words, i);
  if (takes_part(0)) first_dft(v, PLAIN, o);
  FOR(j, FIRST_RADIX) u[j] = j % 2 ? conjugate(v[output_in(j)]) : v[output_in(j)];
  forward_between(u, chip, false, chip.memory);
  if (releases) release_dock(chip);
  if (!holds_rows() || !wanted) return;
  if (is_twisted(LAST_STAGE)) load_forward_twist(o, chip, LAST_STAGE);
  const Places places = places_of(column);
  FOR(h, LAST_SPECTATORS) {
    const int how = is_twisted(LAST_STAGE) ? TWISTED + TURNED * spectator_turns(h, LAST_POINTS) : PLAIN;
    even_dft(u + LAST_RADIX * h, LAST_RADIX, how, o);
    FOR(i, LAST_RADIX) {
      const int j = LAST_RADIX * h + i;
      store_point(data, base_of(places, j), offset_of(places, j), u[j], store_hint(rank_of(j)));
    }
  }
}

// This tile's prefetch must have been started. With `more`, a lone team starts the next one's here.
FUNCTION void inverse_tile(cx *v, uint column, bool more, TILE_PARAMETERS) {
  cx u[POINTS];
  Factor o[TWIST];
  if (PREFETCH) {
    await_copies();
    if (takes_part(LAST_STAGE)) FOR(j, LAST_POINTS) u[j] = *landing_place(chip, j);
    else FOR(j, LAST_POINTS) u[j] = zero();
  } else {
    FOR(j, LAST_POINTS) u[j] = zero();
    const Places places = places_of(column);
    if (holds_rows()) FOR(j, LAST_POINTS)
      u[j] = load_point(data, base_of(places, j), offset_of(places, j), load_hint());
  }
  if (more && TEAMS == 1) prefetch_tile(column + 1, data, weights, next_step(chip));
  if (takes_part(LAST_STAGE)) FOR(h, LAST_SPECTATORS) even_dft(u + LAST_RADIX * h, LAST_RADIX, PLAIN | BACK, o);
  leave_dock(chip);
  inverse_between(u, o, chip);
  FOR(j, FIRST_RADIX) v[output_in(j)] = j % 2 ? conjugate(u[j]) : u[j];
  if (takes_part(0)) first_dft(v, TWISTED | SIGNED | BACK, o);
}
