// One pass of a batch of long forward FFTs of complex floats. Its stages come from scops.fft, its indices from pass.h.
//
// Layout     Register j of a work-item starts as point input_index(j) of transform transform_number(), and ends as
//            point output_index(j). The first pass's input and the last pass's output count in natural order.
// Ownership  A group owns a tile: a few neighbouring columns, which it transforms on chip. Every other pass takes the
//            tiles backwards, to begin with what the cache still holds.
// Ends       `load` fills v[0 .. POINTS - 1] and `store` consumes it. The whole group calls them. `spare` is local
//            memory of 4 bytes a point: `load` must end its use with a barrier, and `store` must begin with one.
// Cost       16 bytes a point: bound by memory. Twists are computed, not read. Reference: numpy.fft.fft.
#include "transform.cl"
#include "phasor.cl"
#include "pass.h"
#include "ends.h"

FUNCTION uint group_number(void) { return BACKWARDS ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0); }
FUNCTION uint transform_number(void) { return group_number() / GROUPS; }
FUNCTION uint tile_number(void) { return group_number() % GROUPS; }
FUNCTION uint input_index(int j) { return input_of_item(thread(), tile_number()) + input_of_register(j); }
FUNCTION uint output_index(int j) { return output_of_item(thread(), tile_number()) + output_of_register(j); }

#include "load.h"
#include "store.h"

// Every other power of the twist is a square, whose error is still that of one product.
FUNCTION void find_twist(cx *o, int s) {
  const uint phase = twist_phase(s, thread(), tile_number());
  FOR(l, LEVELS) if (l < twist_entries(s)) o[l] = l % 2 ? mul(o[l - l % 2], o[l - l % 2]) : phasor(phase << l);
}

// even_dft(v, n, TWISTED, o) in six operations a butterfly and not eight: a - b w is 2 a - (a + b w). Arithmetic shows
// where the points come from the cache, and where a compute unit has room for only one group.
FUNCTION void twisted_dft(cx *v, int n, const cx *o) {
  FOR(level, LEVELS) FOR(u, MOST_EVEN / 2) {
    const int l = LEVELS - 1 - level, i = u + (u >> l << l);
    if (1 << l >= n || 2 * u >= n) continue;
    const cx a = v[i], b = v[i + (1 << l)], w = turn(o[l], reverse_bits(u >> l, 16));
    v[i] = (cx)(a.x + b.x * w.x - b.y * w.y, a.y + b.x * w.y + b.y * w.x);
    v[i + (1 << l)] = (cx)(mad(2.0f, a.x, -v[i].x), mad(2.0f, a.y, -v[i].y));
  }
  cx sorted[MOST_EVEN];
  FOR(j, MOST_EVEN) if (j < n) sorted[j] = v[reverse_bits(j, n)];
  FOR(j, MOST_EVEN) if (j < n) v[j] = sorted[j];
}

SCALAR_KERNEL void fft_pass(local Twiddle *memory, LOAD_PARAMETERS, STORE_PARAMETERS) {
  cx v[POINTS], o[LEVELS];
  await_previous_kernel();
  load(v, memory, LOAD_ARGUMENTS);
  if (!IS_FIRST) find_twist(o, 0);
  FOR(b, POINTS / FIRST_RADIX) {
    if (IS_FIRST) even_dft(v + b * FIRST_RADIX, FIRST_RADIX, PLAIN, o);
    else twisted_dft(v + b * FIRST_RADIX, FIRST_RADIX, o);
  }
  FOR(s, LAST_STAGE) {
    exchange(v, team_at(memory, 0, 0), s, s + 1);
    find_twist(o, s + 1);
    twisted_dft(v, POINTS, o);
  }
  store(v, memory, STORE_ARGUMENTS);
}
