// The seams between runs. A run's first tile is rounded before its incoming carries are known, so it is parked as
// digits. Mending adds the carries and transforms the tile.
//
// Layout     Run n covers columns n RUN to (n + 1) RUN - 1. `carries`, those into the run, is
//            Carry[n][register][row_number()]. arrivals[n] counts the teams that have reached the run's seam, and is
//            zero between launches. Digits are parked in their tile's own place, to take no room in the cache.
// Ownership  Without HAND_OVER a kernel of its own mends. With it, two teams arrive at each seam, one with the digits
//            and one with the carries, and the second to arrive mends it. That is nearly always the one with the
//            carries, which are then still in its registers. No team waits for another, so any schedule is safe.
#include "tiles.cl"

#define CARRY_PARAMETERS global Carry *carries, global uint *arrivals, TILE_PARAMETERS
#define KERNEL_CARRY_PARAMETERS global Carry *carries, global uint *arrivals, KERNEL_TILE_PARAMETERS
#define CARRY_ARGUMENTS carries, arrivals, TILE_ARGUMENTS

enum { PER_ENTRY = sizeof(ulong2) / sizeof(Digit2), PARKED_ENTRIES = (FIRST_RADIX + PER_ENTRY - 1) / PER_ENTRY };

FUNCTION global ulong2 *parking_place(global ulong2 *data, uint column, int entry) {
  const uint first = column_place(column) + number_place(row_number());
  return data + first + (slot_place(entry % SLOTS) + entry / SLOTS * HALF_RANKS * RANK_PLACE);
}

FUNCTION void park(const Digit2 *digits, global ulong2 *data, uint column) {
  if (takes_part(0)) FOR(entry, PARKED_ENTRIES) *parking_place(data, column, entry) = entry_of(digits, entry);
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
FUNCTION void unpark(Digit2 *digits, const Carry *running, Words first, bool prefetched, uint column,
                     CARRY_PARAMETERS) {
  FOR(i, FIRST_RADIX) {
    const ulong2 entry = prefetched ? *(local ulong2 *)landing_place(chip, i / PER_ENTRY)
                                    : *parking_place(data, column, i / PER_ENTRY);
    const Digit2 digit = digits_in(entry, i);
    const long sum = (long)digit.x + running[i];
    const int bits = bits_of(first, i);
    const Digit low = low_digit(sum, bits);
    digits[i] = (Digit2)(low, digit.y + (Digit)((sum - low) >> bits));
  }
}

// Mends the tile at a team's step 0 or RUN, with carries from memory. Only the `wanted` columns are stored.
FUNCTION void mend(uint run, uint step, bool wanted, CARRY_PARAMETERS) {
  const uint column = column_of(run, step);
  Carry running[FIRST_RADIX];
  Digit2 digits[FIRST_RADIX];
  Words words[2];
  load_carries(running, carries, column);
  find_words(words, chip, weights, run, step);
  unpark(digits, running, words[0], false, column, CARRY_ARGUMENTS);
  forward_digits(digits, words, column, wanted, false, TILE_ARGUMENTS);
}

// What the work-items of a team tell each other during a hand-over. A barrier lies between each write and its reads.
typedef struct {
  uint is_early;                  // some digits of the following runs were not yet parked when the team looked
  uint came_second[2][TILE_COLUMNS];  // to the seam before each run, and to the one after it
} Notes;
enum { PARKED_FIT = (int)LAST_POINTS >= (int)PARKED_ENTRIES && (int)DOCKED_THREADS >= ROW_STEP * TILE_COLUMNS };
enum { PREFETCH_PARKED = PREFETCH ? PARKED_FIT : false };

// Call it after a barrier that follows the stores of the digits or, `after` the run, of the carries.
FUNCTION void arrive_at_seam(local Notes *notes, uint column, bool after, global uint *arrivals) {
  if (thread() >= TILE_COLUMNS) return;
  global uint *count = arrivals + column / RUN;
  const uint second = arrive(count);
  if (second) *count = 0;
  notes->came_second[after][thread()] = second;
}

FUNCTION void look_for_parked(local Notes *notes, uint column, CARRY_PARAMETERS) {
  if (!observe(arrivals + column / RUN)) notes->is_early = 1;  // all who write it write the same
  else if (PREFETCH_PARKED && takes_part(0)) FOR(i, PARKED_ENTRIES)
    prefetch_point(next_step(chip), i, parking_place(data, column, i), CACHE_DROP);
}

// Returns whether the team can mend the following seams at once, with `running`.
FUNCTION bool hand_over(Carry *running, local Notes *notes, uint run, uint column, CARRY_PARAMETERS) {
  const bool is_early = notes->is_early, wraps = run == COLUMNS / RUN / TILE_COLUMNS - 1;
  if (is_early || wraps) {
    store_carries(running, carries, column);
    sync_team(chip, CLK_GLOBAL_MEM_FENCE);
    if (is_early) arrive_at_seam(notes, column, true, arrivals);
    else load_carries(running, carries, column);
  }
  if (!is_early && thread() < TILE_COLUMNS) arrivals[column / RUN] = 0, notes->came_second[1][thread()] = 0;
  return !is_early;
}

// The seams that fell to this team in other ways. There are none unless its neighbours ran far out of step with it.
FUNCTION void mend_leftovers(local Notes *notes, uint run, CARRY_PARAMETERS) {
  LOOP(after, 2) {
    sync_team(chip, CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    uint any = 0;
    FOR(lane, TILE_COLUMNS) any |= notes->came_second[after][lane];
    if (any) mend(run, RUN * after, notes->came_second[after][thread() % TILE_COLUMNS], CARRY_ARGUMENTS);
  }
}
