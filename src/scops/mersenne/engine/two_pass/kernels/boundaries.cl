// The boundaries between runs. A run's first tile is rounded before its incoming carries are known, so its digits are
// stashed. The carry fix-up later adds those carries and transforms the tile.
//
// Layout     Run n begins at column n RUN, plus SKEW if n is odd. `carries`, those into the run, is
//            Carry[n][register][row_number()]. arrivals[n] counts the teams that have reached the boundary before run
//            n, and is zero between launches. A stash overwrites its own tile in `data`, to take no room in the cache.
// Ownership  Without HAND_OVER, a kernel of its own does the fix-up. With it, two teams arrive at each boundary, one
//            with the digits and one with the carries, and whichever arrives second does it. That is nearly always the
//            one with the carries, which are then still in its registers. No team waits for another, so any schedule
//            is safe.
//
// Each arithmetic's file of tiles includes words.cl, and provides:
//   TILE_PARAMETERS, TILE_ARGUMENTS  What its functions take. DECLARE_TILE_STATE makes those from a kernel's
//                                    KERNEL_TILE_PARAMETERS.
//   prepare_tiles                    Copies tables to local memory, and may start to load the team's first tile.
//   inverse_tile, forward_digits     The FFTs down a tile: from `data` to points, and from digits to `data`.
//                                    `is_product` says that the row pass wrote `data` last.
//   store_stash, load_stash          A tile's digits, in its own part of `data`. prefetch_stash starts that load early.
#include "chosen_tiles.h"

#define CARRY_PARAMETERS global Carry *carries, global uint *arrivals, TILE_PARAMETERS
#define KERNEL_CARRY_PARAMETERS global Carry *carries, global uint *arrivals, KERNEL_TILE_PARAMETERS
#define CARRY_ARGUMENTS carries, arrivals, TILE_ARGUMENTS

FUNCTION void store_carries(const Carry *running, global Carry *carries, uint column) {
  carries += column / RUN * ROWS + row_number();
  if (takes_part(0)) FOR(i, FIRST_RADIX) carries[ROW_STEP * i] = running[i];
}

// Column 0 follows the last column of the row above, which another work-item held, in another register.
FUNCTION void load_carries(Carry *running, global const Carry *carries, uint column) {
  const uint source = row_number() + (column ? 0 : ABOVE_NUMBER);
  const uint rotation = column ? 0 : (ABOVE_REGISTER + source / ROW_STEP * FIRST_ODD) % FIRST_RADIX;
  carries += column / RUN * ROWS + source % ROW_STEP;
  FOR(i, FIRST_RADIX) running[i] = carries[ROW_STEP * min(rotation + i, rotation + i - FIRST_RADIX)];
}

// In each row the first word takes the carry, and the second absorbs what is left of it.
FUNCTION void absorb_carries(Digit2 *digits, const Carry *running, Words first) {
  FOR(i, FIRST_RADIX) {
    const long sum = (long)digits[i].x + running[i];
    const int bits = bits_of(first, i);
    const Digit low = low_digit(sum, bits);
    digits[i] = (Digit2)(low, digits[i].y + (Digit)((sum - low) >> bits));
  }
}

// The fix-up of the tile at either end of a run, with carries from memory. Only the `wanted` columns are stored.
FUNCTION void fix_up(uint run, uint step, bool wanted, CARRY_PARAMETERS) {
  const uint column = column_of(run, step);
  Carry running[FIRST_RADIX];
  Digit2 digits[FIRST_RADIX];
  Words words[2];
  load_carries(running, carries, column);
  find_words(words, team, weights, run, step);
  load_stash(digits, false, column, TILE_ARGUMENTS);
  absorb_carries(digits, running, words[0]);
  forward_digits(digits, words, column, wanted, false, false, TILE_ARGUMENTS);
}

// What the work-items of a team tell each other during a hand-over. A barrier lies between each write and its reads.
typedef struct {
  uint is_early;                      // a following run had not yet stashed its digits when the team looked
  uint came_second[2][TILE_COLUMNS];  // to the boundary before each of the team's runs, and to the one after it
} HandOver;

// Call it after a barrier that follows the stores of the digits or, `after` the run, of the carries.
FUNCTION void arrive_at_boundary(local HandOver *state, uint column, bool after, global uint *arrivals) {
  if (thread() >= TILE_COLUMNS) return;
  global uint *count = arrivals + column / RUN;
  const uint second = arrive(count);
  if (second) *count = 0;
  state->came_second[after][thread()] = second;
}

// A work-item that reads the stash before the next barrier must see the arrival itself.
FUNCTION void look_for_stash(local HandOver *state, uint column, CARRY_PARAMETERS) {
  const bool looks = PREFETCHES_STASH || thread() < TILE_COLUMNS;
  if (looks && !observe(arrivals + column / RUN)) state->is_early = 1;  // all who write it write the same
  else prefetch_stash(column, TILE_ARGUMENTS);
}

// Returns whether the team can do the fix-up after its runs at once, with the carries in `running`.
FUNCTION bool hand_over(Carry *running, local HandOver *state, uint run, uint column, CARRY_PARAMETERS) {
  const bool is_early = state->is_early, wraps = run == COLUMNS / RUN / TILE_COLUMNS - 1;
  if (is_early || wraps) {
    store_carries(running, carries, column);
    sync_team(team, CLK_GLOBAL_MEM_FENCE);
    if (is_early) arrive_at_boundary(state, column, true, arrivals);
    else load_carries(running, carries, column);
  }
  if (!is_early && thread() < TILE_COLUMNS) arrivals[column / RUN] = 0, state->came_second[1][thread()] = 0;
  return !is_early;
}

// The fix-ups that fell to this team in other ways. There are none unless its neighbours ran far out of step with it.
FUNCTION void fix_up_leftovers(local HandOver *state, uint run, CARRY_PARAMETERS) {
  LOOP(after, 2) {
    sync_team(team, CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const uint step = after ? end_step(run) : first_step(run);
    uint any = 0;
    FOR(lane, TILE_COLUMNS) any |= state->came_second[after][lane];
    if (any) fix_up(run, step, state->came_second[after][thread() % TILE_COLUMNS], CARRY_ARGUMENTS);
  }
}
