// The seams between runs. A run's first tile is rounded before its incoming carries are known, so it is parked as
// digits. Mending adds the carries and transforms the tile.
//
// Layout     Run n covers columns n RUN to (n + 1) RUN - 1. `parked` is int4[n][register / 2][row_number()], and
//            `carries`, those into the run, is Carry[n][register][row_number()].
// Ownership  Without HAND_OVER a kernel of its own mends. With it, each group ends by mending the runs that follow its
//            own, whose digits were parked long before. If they were not, it leaves its carries for the last group to
//            finish. Either way no group waits for another, so any schedule is safe.
#include "tiles.cl"

#define CARRY_PARAMETERS global int4 *parked, global Carry *carries, global uint *flags, TILE_PARAMETERS
#define CARRY_ARGUMENTS parked, carries, flags, TILE_ARGUMENTS

enum { PARKED_ENTRIES = (FIRST_RADIX + 1) / 2, RUNS = COLUMNS / RUN, GROUPS = RUNS / TILE_COLUMNS };
// `flags` says for each run whether it is parked and for each group whether it has left its carries, and counts the
// groups that have finished and those among them that left carries. All are zero between launches.
enum { IS_PARKED = 0, HAS_LEFT = RUNS, TALLY = RUNS + GROUPS, FINISHED = 1, LEFT = 1 << 16 };

FUNCTION global int4 *parking_place(global int4 *parked, uint column) {
  return parked + (column / RUN * PARKED_ENTRIES * ROW_STEP + row_number());
}

FUNCTION void park(const int2 *digits, global int4 *parked, uint column) {
  if (takes_part(0)) FOR(i, PARKED_ENTRIES)
    parking_place(parked, column)[ROW_STEP * i] = (int4)(digits[2 * i], digits[min(2 * i + 1, FIRST_RADIX - 1)]);
}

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

// The first word takes the carry, and the second absorbs what is left of it.
FUNCTION void unpark(int2 *digits, const Carry *running, Words first, bool prefetched, uint column, CARRY_PARAMETERS) {
  if (prefetched) await_copies();
  FOR(i, FIRST_RADIX) {
    const int4 two = prefetched ? as_int4(*landing_place(cells, 0, i / 2)) : parking_place(parked, column)[i / 2 * ROW_STEP];
    const int2 digit = i % 2 ? two.zw : two.xy;
    const long sum = (long)digit.x + running[i];
    const int bits = bits_of(first, i), low = sign_extend((int)sum, bits);
    digits[i] = (int2)(low, digit.y + (int)((sum - low) >> bits));
  }
}

// Mends the tile at a group's step 0 or RUN, with carries from memory.
FUNCTION void mend(uint group, uint step, CARRY_PARAMETERS) {
  const uint column = column_of(group, step);
  Carry running[FIRST_RADIX];
  int2 digits[FIRST_RADIX];
  Words words[2];
  load_carries(running, carries, column);
  find_words(words, cells, weights, group, step);
  unpark(digits, running, words[0], false, column, CARRY_ARGUMENTS);
  forward_digits(digits, words, column, false, TILE_ARGUMENTS);
}

// What the work-items of a group tell each other during a hand-over.
typedef struct { uint is_missing, leftovers; } Notes;
enum { PREFETCH_PARKED = PREFETCH && (int)EARLY >= (int)PARKED_ENTRIES };

// Call it after the barrier that follows `park`.
FUNCTION void announce_parking(global uint *flags, uint column) {
  if (thread() < TILE_COLUMNS) publish(flags + IS_PARKED + column / RUN, 1);
}

FUNCTION void look_for_parked(local Notes *notes, uint column, CARRY_PARAMETERS) {
  if (!observe(flags + IS_PARKED + column / RUN)) notes->is_missing = 1;
  else if (PREFETCH_PARKED && takes_part(0)) FOR(i, PARKED_ENTRIES)
    prefetch_point(cells, 0, i, (global const cx *)(parking_place(parked, column) + ROW_STEP * i), CACHE_DROP);
}

// Leaves the carries in memory if `is_missing`, and otherwise lines them up with the parked digits. Returns the tally
// with this group counted, in work-item 0.
FUNCTION uint hand_over(Carry *running, bool is_missing, uint group, CARRY_PARAMETERS) {
  const uint column = column_of(group, RUN);
  if (is_missing || group == GROUPS - 1) {
    store_carries(running, carries, column);
    barrier(CLK_GLOBAL_MEM_FENCE);
    load_carries(running, carries, column);
  }
  if (!is_missing && thread() < TILE_COLUMNS) flags[IS_PARKED + column / RUN] = 0;
  if (thread()) return 0;
  if (is_missing) publish(flags + HAS_LEFT + group, 1), fence_device();
  const uint own = is_missing ? FINISHED + LEFT : FINISHED;
  return atomic_add(flags + TALLY, own) + own;
}

// By the time the last group finishes, every tile is parked.
FUNCTION void mend_leftovers(local Notes *notes, uint tally, CARRY_PARAMETERS) {
  if (thread() == 0) {
    const bool is_last = tally % LEFT == GROUPS;
    if (is_last) flags[TALLY] = 0;
    notes->leftovers = is_last ? tally / LEFT : 0;
    if (notes->leftovers) fence_device();
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (uint group = 0, left = notes->leftovers; left && group < GROUPS; group++) {
    if (!observe(flags + HAS_LEFT + group)) continue;
    copy_weights(cells, weights, group);
    await_copies();
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    mend(group, RUN, CARRY_ARGUMENTS);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread() < TILE_COLUMNS) flags[IS_PARKED + column_of(group, RUN) / RUN] = 0;
    if (thread() == 0) flags[HAS_LEFT + group] = 0;
    left--;
  }
}
