// The row pass of a product mod 2^P - 1: finish the forward FFT, multiply pointwise, and begin the inverse FFT.
//
// Layout     The N weighted words form a ROWS x COLUMNS complex matrix, z[r COLUMNS + c] = x[2j] + i x[2j + 1].
//            `data` holds it with its columns transformed, so row k has the frequencies k + ROWS j. Let W be the root
//            of unity of order ROWS COLUMNS. The twiddle between the passes, W^(k c), is applied here.
// Ownership  A group owns a pair of rows, U = row k (side 0) and V = conj(row -k) (side 1). Both then take the same
//            twiddles, and the partners that the real-to-complex packing couples meet in one work-item. With
//            d = (1 + W^K) / 4 (U - V)^2 at frequency K, the square is (U^2 - d, V^2 - d).
//            Group g takes the pairs g, g + GROUPS, ..., whose Pair tables are its slice of `pairs`.
// Cost       Reads and writes `data` once, in place.
#include "transform.cl"
#include "rows.h"
#include "chosen_pairs.h"

enum { SQUARE, TRANSFORM, MULTIPLY };
enum { CONJUGATED = 1, TWIN = 2, PLACE_FLAGS = 4 };  // a twin is the V of a row that pairs with itself
enum { SPECTATORS = POINTS / LAST_RADIX / 2, FINE = 1 << FINE_BITS };

typedef struct {  // W^(k e), for:
  cx shifts[SHIFTS];                         // what shift_twist needs
  cx first[FIRST_RADIX];                     // e = i COLUMNS / FIRST_RADIX
  cx coarse[COLUMNS / FIRST_RADIX / FINE];   // e = i FINE
  cx fine[FINE];                             // e = i, times the factor that normalises the whole product
  uint places[sizeof(cx) / 4];               // of each side: where it starts, times PLACE_FLAGS, plus its flags
} Pair;
enum { PAIR_ENTRIES = sizeof(Pair) / sizeof(cx) };

// The last stage forward, the pointwise work, and the last stage back. `spectrum` is this work-item's part.
FUNCTION void turn_around(cx *v, int job, global cx *spectrum, local cx *cells, global const cx *twiddles,
                          local const cx *shifts) {
  cx first[TWIST];
  load_forward_twist(first, cells, twiddles, LAST_STAGE);
  shift_twist(first, shifts, LAST_STAGE);
  FOR(h, SPECTATORS) {
    cx o[TWIST], *u = v + 2 * LAST_RADIX * h;
    global cx *other = spectrum + 2 * LAST_RADIX * h * GROUP_SIZE;
    twist_of_spectator(o, first, h, POINTS / 2);
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, TWISTED, o);
    FOR(j, LAST_RADIX) {
      const int k = j + LAST_RADIX, e = 32 / LAST_RADIX * j;
      if (job == SQUARE) square_pair(u + j, u + k, o[0], e);
      else if (job == MULTIPLY) multiply_pair(u + j, u + k, other[GROUP_SIZE * j], other[GROUP_SIZE * k], o[0], e);
      else other[GROUP_SIZE * j] = u[j], other[GROUP_SIZE * k] = u[k];
    }
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, PLAIN | BACK, o);
  }
}

#define ROW_PARAMETERS \
  global ulong2 *data, global cx *spectrum, global const cx *pairs, global const cx *twiddles, local cx *cells
#define ROW_ARGUMENTS data, spectrum, pairs, twiddles, cells

FUNCTION uint place_of(local const Pair *pair) { return pair->places[side_of(thread())]; }
FUNCTION uint first_point(uint place) { return place / PLACE_FLAGS + thread_place(thread()); }

FUNCTION void prefetch_pair(global ulong2 *data, local cx *cells, uint place) {
  if (PREFETCH) FOR(i, POINTS) prefetch_point(cells, i, data + first_point(place) + register_place(i), CACHE_NORMAL);
}

FUNCTION void process_pair(ROW_PARAMETERS, local const Pair *pair, bool more, int job) {
  const uint t = thread();
  cx v[POINTS], o[TWIST];
  if (PREFETCH) await_copies();
  const uint first = first_point(place_of(pair));
  FOR(i, POINTS) v[i] = PREFETCH ? *landing_place(cells, i) : load_point(data, first, register_place(i), CACHE_NORMAL);
  if (more) prefetch_pair(data, cells, place_of(pair + 1));
  const uint conjugated = place_of(pair) & CONJUGATED;
  FOR(i, POINTS) v[i] = conjugate_if(v[i], conjugated);
  FOR(l, TWIST) o[l] = pair->first[twist_power(l)];
  even_dft(v, POINTS, TWISTED, o);
  forward_between(v, cells, twiddles, true, pair->shifts);

  turn_around(v, job, spectrum + t, cells, twiddles, pair->shifts);

  if (job == TRANSFORM) {
    barrier(CLK_LOCAL_MEM_FENCE);  // the cells go back to the first stage's work-items
    return;
  }

  inverse_between(v, o, cells, twiddles);
  scale_back_dft(v, POINTS, o, mul(pair->coarse[column_of(t) / FINE], pair->fine[column_of(t) % FINE]));
  even_dft(v, POINTS, TWISTED | BACK, o);
  const uint place = place_of(pair);
  // Side 0 overwrites what a twin has read, but only with results that depend on those reads.
  if (!(place & TWIN)) FOR(i, POINTS) {
    const cx point = i ? mul_conjugate(v[i], pair->first[i]) : v[i];
    store_point(data, first_point(place), register_place(i), conjugate_if(point, place & CONJUGATED), CACHE_NORMAL);
  }
}

FUNCTION void walk_pairs(ROW_PARAMETERS, int job) {
  const uint group = get_group_id(0), count = RUN == 1 ? 1 : (PAIRS - 1 - group) / GROUPS + 1;
  local const Pair *own = (local const Pair *)(cells + OWN_TABLES_AT);
  copy_to_chip(cells + OWN_TABLES_AT, pairs + group * RUN * PAIR_ENTRIES, RUN * PAIR_ENTRIES);
  copy_twiddles(cells, twiddles);
  // A group that starts late finds memory saturated, so it asks for its tables and its first pair in one go.
  const uint place = PREFETCH ? ((global const Pair *)pairs)[group * RUN].places[side_of(thread())] : 0;
  await_previous_kernel();
  prefetch_pair(data, cells, place);
  await_tables();
  _Pragma("unroll 1") for (uint step = 0; step < count; step++) {
    global cx *own_spectrum = spectrum + (group + GROUPS * step) * 2 * COLUMNS;
    process_pair(data, own_spectrum, pairs, twiddles, cells, own + step, step + 1 < count, job);
  }
}

SCALAR_KERNEL void square_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, SQUARE); }

// Leaves `data` as it is, and writes its whole transform to `spectrum`, as [pair][register][work-item].
SCALAR_KERNEL void transform_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, TRANSFORM); }

SCALAR_KERNEL void multiply_rows(ROW_PARAMETERS) { walk_pairs(ROW_ARGUMENTS, MULTIPLY); }
