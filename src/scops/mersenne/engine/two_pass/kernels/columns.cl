// The column pass of a product mod 2^P - 1: finish the inverse FFT, round, carry, and begin the next forward FFT.
//
// Layout     The arithmetic's files of rows and tiles describe `data`, and boundaries.cl the other arrays.
// Ownership  A team takes a run of RUN tiles, give or take SKEW, one in each step. Carries move along a row, so a
//            work-item keeps its own from one step to the next. boundaries.cl passes them from run to run. Two teams in
//            a group need HAND_OVER.
// Steps      Every step goes from `data` to digits (round_tile), and from digits back to `data` (forward_digits), with
//            two exceptions. The first lacks its incoming carries, so it stashes its digits instead. With HAND_OVER
//            there is one more step, which takes its digits from the stash of the following run.
// Cost       Reads and writes `data` once, in place, and 1 / RUN of it a second time as digits.
#include "boundaries.cl"

enum { NO_BIT = P };

// What a kernel does beside the plain carries. The compiler drops the work for a flag that is false.
typedef struct {
  bool measures;        // the round-off
  uint subtracted_bit;  // 2^bit is subtracted from the product, unless this is NO_BIT
  bool scales;          // the product by `multiplier`
  uint multiplier;
} Extras;

// Subtracts 2^bit, if that bit lies in this work-item's words. The digit may leave its balanced range, but not by much.
FUNCTION void subtract_bit(Digit2 *digits, uint column, uint bit) {
  const uint word = word_at(bit);
  if (bit == NO_BIT || word / 2 % COLUMNS != column) return;
  const Digit amount = (Digit)1 << (bit - first_bit(word));
  FOR(i, FIRST_RADIX) if (row_of(i) == word / 2 / COLUMNS)
    digits[i] -= word % 2 ? (Digit2)(0, amount) : (Digit2)(amount, 0);
}

// In doubles, 27 times a carry stays ten standard deviations within 32 + TOP_BITS bits. As 64 bits such carries would
// spill, so they pass from tile to tile with their top bits packed.
enum { TOP_BITS = 6, TOPS = 32 / TOP_BITS };
typedef struct { uint lows[FIRST_RADIX], tops[(FIRST_RADIX + TOPS - 1) / TOPS]; } PackedCarries;
FUNCTION bool packs_carries(Extras extras) { return extras.scales && sizeof(Digit) == 4; }

FUNCTION void pack_carries(PackedCarries *packed, const Carry *running, Extras extras) {
  if (packs_carries(extras)) FOR(i, FIRST_RADIX) {
    const uint2 halves = as_uint2((long)running[i]);
    const uint earlier = i % TOPS ? packed->tops[i / TOPS] << TOP_BITS : 0;
    packed->lows[i] = opaque_value(halves.x);
    packed->tops[i / TOPS] = merge_bits(halves.y, (1 << TOP_BITS) - 1, earlier);
  }
}

FUNCTION void unpack_carries(Carry *running, const PackedCarries *packed, Extras extras) {
  if (packs_carries(extras)) FOR(i, FIRST_RADIX) {
    const int later = min(TOPS - 1 - i % TOPS, FIRST_RADIX - 1 - i);
    const int top = sign_extend(as_int(packed->tops[i / TOPS] >> TOP_BITS * later), TOP_BITS);
    running[i] = (Carry)as_long((int2)(as_int(packed->lows[i]), top));
  }
}

// Transforms this step's tile back, rounds it, and carries. With `more`, it starts to load the next tile.
FUNCTION void round_tile(Digit2 *digits, Words *words, Carry *running, PackedCarries *packed, uint *worst,
                         Extras extras, uint run, bool more, TILE_PARAMETERS) {
  const uint column = column_of(run, team.step);
  cx v[FIRST_RADIX];
  inverse_tile(v, column, true, more, TILE_ARGUMENTS);
  find_words(words, team, weights, run, team.step);
  unpack_carries(running, packed, extras);
  if (extras.scales) FOR(i, FIRST_RADIX) {
    digits[i].x = carry_multiple(v[i], 0, words, i, extras.multiplier, running + i, worst);
    digits[i].y = carry_multiple(v[i], 1, words, i, extras.multiplier, running + i, worst);
  } else FOR(i, FIRST_RADIX) {
    digits[i].x = carry_word(v[i], 0, words, i, running + i, worst);
    digits[i].y = carry_word(v[i], 1, words, i, running + i, worst);
  }
  pack_carries(packed, running, extras);
  if (extras.measures) *worst = opaque_value(*worst);  // or AMD's compiler puts it off, and keeps all its inputs
  subtract_bit(digits, column, extras.subtracted_bit);
}

FUNCTION void stash_first_tile(const Digit2 *digits, local HandOver *state, uint column, CARRY_PARAMETERS) {
  store_stash(digits, column, TILE_ARGUMENTS);
  sync_team(team, CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // the last stage writes the exchange buffer next
  release_warp_buffer(team);
  if (HAND_OVER) arrive_at_boundary(state, column, false, arrivals);
}

// Adds this run's carries to the following run's stash. Returns false if that is not there yet.
FUNCTION bool take_following_stash(Digit2 *digits, Words *words, Carry *running, local HandOver *state, uint run,
                                   CARRY_PARAMETERS) {
  const uint column = column_of(run, team.step);
  if (PREFETCHES_STASH) await_copies();  // even digits that go unused must not arrive in the buffer later
  sync_team(team, CLK_LOCAL_MEM_FENCE);  // the first stage writes the exchange buffer next
  if (!hand_over(running, state, run, column, CARRY_ARGUMENTS)) return false;
  find_words(words, team, weights, run, team.step);
  load_stash(digits, PREFETCHES_STASH, column, TILE_ARGUMENTS);
  absorb_carries(digits, running, words[0]);
  if (TEAMS > 1) sync_team(team, CLK_LOCAL_MEM_FENCE);  // the digits were prefetched into the exchange buffer
  return true;
}

FUNCTION void walk_run(CARRY_PARAMETERS, local HandOver *state, Extras extras, global uint *round_off) {
  const uint run = team_number();
  Carry running[FIRST_RADIX];
  FOR(i, FIRST_RADIX) running[i] = 0;
  PackedCarries packed;
  pack_carries(&packed, running, extras);
  if (HAND_OVER && thread() == 0) state->is_early = 0;
  uint worst = 0;
  const uint steps = RUN > 1 ? opaque_count(end_step(run) + HAND_OVER) : 1;
  _Pragma("unroll 1") for (uint step = first_step(run); step < steps; step++) {
    const uint column = column_of(run, step);
    const bool more = step + 1 + HAND_OVER < steps, releases = step + 1 + team_index() < steps;
    team.step = step;
    Digit2 digits[FIRST_RADIX];
    Words words[2];
    if (!HAND_OVER || step + 1 < steps) {
      round_tile(digits, words, running, &packed, &worst, extras, run, more, TILE_ARGUMENTS);
      if (step == first_step(run)) {
        stash_first_tile(digits, state, column, CARRY_ARGUMENTS);
        continue;
      }
      if (HAND_OVER && !more) look_for_stash(state, column_of(run, step + 1), CARRY_ARGUMENTS);
    } else {
      unpack_carries(running, &packed, extras);
      if (!take_following_stash(digits, words, running, state, run, CARRY_ARGUMENTS)) break;
    }
    forward_digits(digits, words, column, true, more, releases, TILE_ARGUMENTS);
  }
  if (extras.measures) report_round_off(round_off, worst);
  if (HAND_OVER) fix_up_leftovers(state, run, CARRY_ARGUMENTS);
  else unpack_carries(running, &packed, extras), store_carries(running, carries, column_of(run, end_step(run)));
}
