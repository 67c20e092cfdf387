// FFTs down a tile of TILE_COLUMNS columns, on whole points, with the interface that boundaries.cl lists.
//
// Layout     The first stage's output k goes on as side 0 of an output pair, and the conjugate of output -k as
//            side 1. The later stages then leave row K and conj(row -K) side by side, as the row pass wants them. The
//            last pair takes the outputs that pair with themselves: 0 and, for an even radix, the middle one.
//            Where roots of odd order are real, every output pairs with itself.
// Ownership  Team g owns RUN tiles. From one step to the next, each of its columns moves one to the right.
#include "transform.cl"
#include "words.cl"

enum { OUTPUT_PAIRS = (FIRST_RADIX + 1) / 2, LAST_POINTS = LAST_RADIX * LAST_BATCH };

#define TILE_PARAMETERS global ulong2 *data, global const Twiddle *weights, Team team
#define TILE_ARGUMENTS data, weights, team
#define KERNEL_TILE_PARAMETERS \
  global ulong2 *data, global const Twiddle *twiddles, global const Twiddle *weights, local Twiddle *memory
#define DECLARE_TILE_STATE const Team team = team_at(memory, twiddles, 0)

FUNCTION int output_in(int j) { return j % 2 ? FIRST_RADIX - 1 - j / 2 : (j / 2 + 1) % OUTPUT_PAIRS; }

// With an odd radix, side 1 of the last pair is empty.
FUNCTION bool holds_rows(void) {
  return takes_part(LAST_STAGE) && (FIRST_RADIX % 2 == 0 || first_register_of(thread()) < FIRST_RADIX);
}

// Register j of the last stage holds a frequency whose high part is rank_of(j), and whose low part is the work-item's.
FUNCTION int rank_of(int j) { return j / LAST_RADIX + j % LAST_RADIX * LAST_BATCH; }

// From FIRST_FOLDED_PAIR on, frequency f has its mirror image on the same side, at mirror_sum - f. So each side is
// folded: its upper ranks are stored in reverse order, next to their mirror images among the lower ones.
enum { HALF_RANKS = LAST_POINTS / 2 };
typedef struct { uint lower, middle, upper; int stride; } Offsets;

FUNCTION Offsets offsets_of(uint column) {
  const uint t = opaque_value(thread()), pair = first_register_of(t) / 2, side = first_register_of(t) % 2;
  const uint first = column_offset(column) + pair_offset(pair), low = low_frequency(t);
  const uint lower = first + side * SIDE_OFFSET + low_offset(low), half_way = HALF_RANKS * RANK_OFFSET;
  Offsets offsets = {lower, lower + half_way, lower + half_way, RANK_OFFSET};
  if (pair >= FIRST_FOLDED_PAIR) {
    const int mirror = mirror_sum(first_register_of(t) - 2 * FIRST_FOLDED_PAIR) - (int)low;
    const uint opposite = first + side * half_way + SIDE_OFFSET + low_offset(mirror);
    offsets.lower = first + side * half_way + low_offset(low);
    offsets.upper = opposite + half_way - (mirror < 0) * RANK_OFFSET;
    offsets.middle = mirror < 0 ? offsets.upper : opposite;
    offsets.stride = -RANK_OFFSET;
  }
  offsets.stride = opaque_value(offsets.stride);
  return offsets;
}
FUNCTION uint base_of(Offsets offsets, int j) {
  return rank_of(j) < HALF_RANKS ? offsets.lower : rank_of(j) == HALF_RANKS ? offsets.middle : offsets.upper;
}
FUNCTION long displacement_of(Offsets offsets, int j) {
  return rank_of(j) < HALF_RANKS ? rank_of(j) * RANK_OFFSET : (long)offsets.stride * (rank_of(j) - HALF_RANKS);
}

FUNCTION void prefetch_tile(uint column, TILE_PARAMETERS) {
  if (!PREFETCH || !holds_rows()) return;
  const Offsets offsets = offsets_of(column);
  FOR(j, LAST_POINTS) prefetch_point(team, j, data + base_of(offsets, j) + displacement_of(offsets, j), load_hint());
}

FUNCTION void prepare_tiles(uint run, uint step, bool will_read, TILE_PARAMETERS) {
  copy_weights(team, weights, run);
  await_first_turn(team);
  if (will_read) prefetch_tile(column_of(run, step), TILE_ARGUMENTS);
  if (LOCAL_TABLES) await_tables(team);
}

// Only the `wanted` columns are stored. With `releases`, the other team will claim this buffer.
FUNCTION void forward_digits(const Digit2 *digits, const Words *words, uint column, bool wanted, bool more,
                             bool releases, TILE_PARAMETERS) {
  cx v[FIRST_RADIX], u[POINTS];
  Twiddle o[TWIST];
  FOR(i, FIRST_RADIX) v[i] = weigh(digits[i], words, i);
  if (takes_part(0)) first_dft(v, PLAIN, o);
  FOR(j, FIRST_RADIX) u[j] = j % 2 ? conjugate(v[output_in(j)]) : v[output_in(j)];
  forward_between(u, team, false, team.memory);
  if (releases) release_warp_buffer(team);
  if (!holds_rows() || !wanted) return;
  if (is_twisted(LAST_STAGE)) load_forward_twist(o, team, LAST_STAGE);
  const Offsets offsets = offsets_of(column);
  FOR(h, LAST_BATCH) {
    const int how = is_twisted(LAST_STAGE) ? TWISTED + TURNED * batch_turns(h, LAST_POINTS) : PLAIN;
    even_dft(u + LAST_RADIX * h, LAST_RADIX, how, o);
    FOR(i, LAST_RADIX) {
      const int j = LAST_RADIX * h + i;
      store_point(data, base_of(offsets, j), displacement_of(offsets, j), u[j], store_hint(rank_of(j)));
    }
  }
}

// This tile's prefetch must have been started. With `more`, this starts the next one's.
FUNCTION void inverse_tile(cx *v, uint column, bool is_product, bool more, TILE_PARAMETERS) {
  cx u[POINTS];
  Twiddle o[TWIST];
  if (PREFETCH) {
    await_copies();
    if (takes_part(LAST_STAGE)) FOR(j, LAST_POINTS) u[j] = *prefetch_slot(team, j);
    else FOR(j, LAST_POINTS) u[j] = zero();
  } else {
    FOR(j, LAST_POINTS) u[j] = zero();
    const Offsets offsets = offsets_of(column);
    if (holds_rows()) FOR(j, LAST_POINTS)
      u[j] = load_point(data, base_of(offsets, j), displacement_of(offsets, j), load_hint());
  }
  if (more && TEAMS == 1) prefetch_tile(column + 1, data, weights, next_step(team));
  if (takes_part(LAST_STAGE)) FOR(h, LAST_BATCH) even_dft(u + LAST_RADIX * h, LAST_RADIX, PLAIN | BACK, o);
  sync_warp_buffer(team);
  inverse_between(u, o, team);
  FOR(j, FIRST_RADIX) v[output_in(j)] = j % 2 ? conjugate(u[j]) : u[j];
  if (takes_part(0)) first_dft(v, TWISTED | SIGNED | BACK, o);
  if (TEAMS > 1 && is_product) {
    claim_next_warp_buffer(team);
    if (more) prefetch_tile(column + 1, data, weights, next_step(team));
  }
}

// The stash is made of entries of 16 bytes, which the arithmetic's entry_of and digits_in pack and unpack.
enum { PER_ENTRY = sizeof(ulong2) / sizeof(Digit2), STASH_ENTRIES = (FIRST_RADIX + PER_ENTRY - 1) / PER_ENTRY };
enum { STASH_FITS = (int)LAST_POINTS >= (int)STASH_ENTRIES && (int)PREFETCHING_THREADS >= ROW_STEP * TILE_COLUMNS };
enum { PREFETCHES_STASH = PREFETCH ? STASH_FITS : false };

FUNCTION global ulong2 *stash_entry(global ulong2 *data, uint column, int entry) {
  const uint first = column_offset(column) + number_offset(row_number());
  return data + first + (pair_offset(entry % OUTPUT_PAIRS) + entry / OUTPUT_PAIRS * HALF_RANKS * RANK_OFFSET);
}

FUNCTION void store_stash(const Digit2 *digits, uint column, TILE_PARAMETERS) {
  if (takes_part(0)) FOR(entry, STASH_ENTRIES) *stash_entry(data, column, entry) = entry_of(digits, entry);
}

FUNCTION void prefetch_stash(uint column, TILE_PARAMETERS) {
  if (PREFETCHES_STASH && takes_part(0)) FOR(i, STASH_ENTRIES)
    prefetch_point(next_step(team), i, stash_entry(data, column, i), CACHE_DROP);
}

FUNCTION void load_stash(Digit2 *digits, bool prefetched, uint column, TILE_PARAMETERS) {
  FOR(i, FIRST_RADIX) {
    const ulong2 entry = prefetched ? *(local ulong2 *)prefetch_slot(team, i / PER_ENTRY)
                                    : *stash_entry(data, column, i / PER_ENTRY);
    digits[i] = digits_in(entry, i);
  }
}
