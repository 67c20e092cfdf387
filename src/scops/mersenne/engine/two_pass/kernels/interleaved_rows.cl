// The row pass of a product mod 2^P - 1: finish the forward FFT, multiply pointwise, and begin the inverse FFT.
//
// Layout     The N weighted words form a ROWS x COLUMNS complex matrix, z[r COLUMNS + c] = x[2j] + i x[2j + 1].
//            `data` holds it with its columns transformed, so row k has the frequencies k + ROWS j. Let W be the root
//            of unity of order ROWS COLUMNS. The twiddle between the passes, W^(k c), is applied here.
// Ownership  A team owns a pair of rows, U = row k (side 0) and V = conj(row -k) (side 1). Both then take the same
//            twiddles, and the partners that the real-to-complex packing couples meet in one work-item. With
//            d = (1 + W^K) / 4 (U - V)^2 at frequency K, the square is (U^2 - d, V^2 - d).
//            (In the integer fields, -k stands for the frequency whose root is conj(W^k).)
//            Team n takes the pairs n, n + WALKERS, ..., whose Pair tables are its slice of `pairs`.
// Cost       Reads and writes `data` once, in place.
#include "transform.cl"
#include "rows.h"
#include "chosen_pairs.h"

enum { LOAD_HINT = SHARES_LINES ? CACHE_WHOLE_LINE : CACHE_NORMAL };
enum { SQUARE, TRANSFORM, MULTIPLY, STORE_AND_MULTIPLY, MULTIPLY_DIFFERENCE };  // the last two have a `second` spectrum
enum { CONJUGATED = 1, TWIN = 2, OFFSET_FLAGS = 4 };  // a twin is the V of a row that pairs with itself
enum { BATCH = POINTS / LAST_RADIX / 2, FINE = 1 << FINE_BITS };

typedef struct {  // W^(k e), for:
  Twiddle first[FIRST_RADIX];                    // e = i COLUMNS / FIRST_RADIX
  Twiddle coarse[COLUMNS / FIRST_RADIX / FINE];  // e = i FINE
  Twiddle fine[FINE];                            // e = i; on the way back, times what normalises the whole product
} RowTwiddles;

typedef struct {
  Twiddle shifts[SHIFTS];            // the powers of W^k that shift_twist needs
  RowTwiddles ways[WAYS];              // forth and back; where conj(W) is 1 / W, one set may serve for both
  uint offsets[sizeof(Twiddle) / 4];  // of each side: where it starts, times OFFSET_FLAGS, plus its flags
} Pair;
enum { PAIR_ENTRIES = sizeof(Pair) / sizeof(Twiddle) };

// For this work-item's first column. On the way forth, short twists take it in more cheaply as shifts.
FUNCTION Twiddle own_twiddle(local const RowTwiddles *way) {
  const uint column = column_of(thread());
  return product(way->coarse[column / FINE], way->fine[column % FINE]);
}

#ifdef HAS_OWN_JOBS  // the program brings its own pointwise work, on two points that lie `apart` in each spectrum
FUNCTION void own_job(int job, cx *u, cx *v, global const cx *from, global cx *to, int apart, cx root, int e);
#endif

// The last stage forward, the pointwise work, and the last stage back. The spectra are this work-item's parts.
FUNCTION void turn_around(cx *v, int job, global cx *spectrum, global cx *second, Team team,
                          local const Twiddle *shifts) {
  Twiddle o[TWIST];
  load_forward_twist(o, team, LAST_STAGE);
  const cx root = mul(value_of(shifts[(LAST_STAGE - 1) * forward_entries(1)]), o[0]);
  if (HAS_SHORT_TWISTS) shift_twist(o, shifts, LAST_STAGE);
  FOR(h, BATCH) {
    const int turns = batch_turns(h, POINTS / 2);
    cx *u = v + 2 * LAST_RADIX * h;
    global cx *other = spectrum + 2 * LAST_RADIX * h * TEAM_SIZE, *third = second + 2 * LAST_RADIX * h * TEAM_SIZE;
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, TWISTED + TURNED * turns, o);
    FOR(j, LAST_RADIX) {
      const int k = j + LAST_RADIX, e = (turns + 32 / LAST_RADIX * j) % 32;
#ifdef HAS_OWN_JOBS
      own_job(job, u + j, u + k, other + TEAM_SIZE * j, third + TEAM_SIZE * j, TEAM_SIZE * LAST_RADIX, root, e);
      continue;
#endif
      if (job == STORE_AND_MULTIPLY) third[TEAM_SIZE * j] = u[j], third[TEAM_SIZE * k] = u[k];
      if (job == SQUARE) square_pair(u + j, u + k, root, e);
      else if (job == TRANSFORM) other[TEAM_SIZE * j] = u[j], other[TEAM_SIZE * k] = u[k];
      else if (job == MULTIPLY_DIFFERENCE)
        multiply_pair(u + j, u + k, difference_at(other, third, TEAM_SIZE * j),
                      difference_at(other, third, TEAM_SIZE * k), root, e);
      else multiply_pair(u + j, u + k, other[TEAM_SIZE * j], other[TEAM_SIZE * k], root, e);
    }
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, PLAIN | BACK, o);
  }
}

FUNCTION uint flagged_offset(local const Pair *pair) { return pair->offsets[side_of(thread())]; }
FUNCTION uint first_point(uint start) { return start / OFFSET_FLAGS + thread_offset(thread()); }

FUNCTION void prefetch_pair(global ulong2 *data, Team team, uint start) {
  if (PREFETCH) FOR(i, POINTS) prefetch_point(team, i, data + first_point(start) + register_offset(i), LOAD_HINT);
}

// `pairs_left` counts this one, and all that the group takes after it.
FUNCTION void process_pair(global ulong2 *data, global cx *spectrum, global cx *second, Team team,
                           local const Pair *pair, int pairs_left, int job) {
  const uint t = thread();
  const bool more = pairs_left > TEAMS;
  cx v[POINTS];
  Twiddle o[TWIST];
  if (PREFETCH) await_copies();
  const uint first = first_point(flagged_offset(pair));
  FOR(i, POINTS) v[i] = PREFETCH ? *prefetch_slot(team, i) : load_point(data, first, register_offset(i), CACHE_NORMAL);
  if (TEAMS == 1 && more) prefetch_pair(data, next_step(team), flagged_offset(pair + 1));
  const uint conjugated = flagged_offset(pair) & CONJUGATED;
  FOR(i, POINTS) v[i] = conjugate_if(v[i], conjugated);
  FOR(l, TWIST) o[l] = pair->ways->first[twist_power(l)];
  even_dft(v, POINTS, TWISTED, o);
  if (!HAS_SHORT_TWISTS) {
    const Twiddle own = own_twiddle(pair->ways);
    FOR(i, POINTS) v[i] = mul(v[i], own);
  }
  sync_warp_buffer(team);
  forward_between(v, team, HAS_SHORT_TWISTS, pair->shifts);

  if (TEAMS > 1 && more) claim_next_warp_buffer(team), prefetch_pair(data, next_step(team), flagged_offset(pair + 1));
  turn_around(v, job, spectrum + t, second + t, team, pair->shifts);

  if (job == TRANSFORM) {
    sync_team(team, CLK_LOCAL_MEM_FENCE);  // the elements go back to the first stage's work-items
    if (pairs_left > TEAMS + 1) release_warp_buffer(team);
    return;
  }

  inverse_between(v, o, team);
  if (pairs_left > TEAMS + 1) release_warp_buffer(team);
  local const RowTwiddles *back = pair->ways + WAYS - 1;
  scale_back_dft(v, POINTS, o, own_twiddle(back));
  even_dft(v, POINTS, TWISTED | BACK, o);
  const uint start = flagged_offset(pair);
  // Side 0 overwrites what a twin has read, but only with results that depend on those reads.
  if (!(start & TWIN)) FOR(i, POINTS) {
    const cx point = i ? mul_conjugate(v[i], back->first[i]) : v[i];
    store_point(data, first_point(start), register_offset(i), conjugate_if(point, start & CONJUGATED), CACHE_NORMAL);
  }
}

#define ROW_PARAMETERS \
  global ulong2 *data, global cx *spectrum, global const Twiddle *pairs, global const Twiddle *twiddles, \
  local Twiddle *memory
#define ROW_ARGUMENTS data, spectrum, pairs, twiddles, memory

FUNCTION void walk_pairs(ROW_PARAMETERS, global cx *second, int job) {
  const uint number = (uint)get_group_id(0) + WALKERS / TEAMS * team_index();
  const int count = RUN == 1 && TEAMS == 1 ? 1 : (PAIRS - 1 - number) / (WALKERS / TEAMS) + 1;
  Team team = team_at(memory, twiddles, 0);
  local Twiddle *own = own_tables(team, RUN * PAIR_ENTRIES);
  copy_to_local(own, pairs + number * RUN * PAIR_ENTRIES, RUN * PAIR_ENTRIES);
  const uint start = PREFETCH ? ((global const Pair *)pairs)[number * RUN].offsets[side_of(thread())] : 0;
  await_first_turn(team);
  prefetch_pair(data, team, start);
  await_tables(team);
  _Pragma("unroll 1") for (; TEAMS * team.step < count; team.step++) {
    const uint start = (number + WALKERS * team.step) * 2 * COLUMNS;
    process_pair(data, spectrum + start, second + start, team, (local const Pair *)own + team.step,
                 count - TEAMS * team.step, job);
  }
}
