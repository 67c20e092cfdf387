// The row pass of a product mod 2^P - 1: finish the forward FFT, multiply pointwise, and begin the inverse FFT.
//
// Layout     The N weighted words form a ROWS x COLUMNS complex matrix, z[r COLUMNS + c] = x[2j] + i x[2j + 1].
//            `data` holds it with its columns transformed, so row k has the frequencies k + ROWS j. Let W be the root
//            of unity of order ROWS COLUMNS. The twiddle between the passes, W^(k c), is applied here.
// Ownership  A group owns a pair of rows, U = row k (side 0) and V = conj(row -k) (side 1). Both then take the same
//            twiddles, and the partners that the real-to-complex packing couples meet in one work-item.
// Tables     places[pair][side] says where a row lies. row_twiddles[pair] has W^(k e), for the e listed in RowTwiddles.
// Cost       Reads and writes `data` once, in place.
#include "transform.cl"
#include "rows.h"

enum { SQUARE, TRANSFORM, MULTIPLY };
enum { CONJUGATED = 1, TWIN = 2, PLACE_FLAGS = 4 };  // a twin is the V of a row that pairs with itself
enum { LAST_RADIX = 1 << LAST_LEVELS, SPECTATORS = POINTS / LAST_RADIX / 2, FINE = 1 << FINE_BITS };

typedef struct {
  cx shifts[COLUMN_BITS];                    // e = 2^b
  cx first[FIRST_RADIX];                     // e = i COLUMNS / FIRST_RADIX
  cx coarse[COLUMNS / FIRST_RADIX / FINE];   // e = i FINE
  cx fine[FINE];                             // e = i, times the factor that normalises the whole product
} RowTwiddles;
enum { ROW_TWIDDLES = sizeof(RowTwiddles) / sizeof(cx) };

FUNCTION cx conjugate_if(cx a, uint condition) {
  return (cx)(a.x, as_double(as_ulong(a.y) ^ (ulong)condition << 63));
}

// With d = (1 + W^K) / 4 (U - V)^2 at frequency K, the square is (U^2 - d, V^2 - d). `w` is W^K / 4.
FUNCTION void square_pair(cx *u, cx *v, cx w) {
  const cx gap = *u - *v;
  const cx d = mul((cx)(w.x + 0.25, w.y), (cx)(fma(gap.x, gap.x, -gap.y * gap.y), (gap.x + gap.x) * gap.y));
  *u = (cx)(fma(u->x, u->x, fma(-u->y, u->y, -d.x)), fma(u->x + u->x, u->y, -d.y));
  *v = (cx)(fma(v->x, v->x, fma(-v->y, v->y, -d.x)), fma(v->x + v->x, v->y, -d.y));
}

FUNCTION void multiply_pair(cx *u, cx *v, cx other_u, cx other_v, cx w) {
  const cx d = mul((cx)(w.x + 0.25, w.y), mul(*u - *v, other_u - other_v));
  *u = mul(*u, other_u) - d, *v = mul(*v, other_v) - d;
}

// The last stage forward, the pointwise work, and the last stage back. `spectrum` is this work-item's part.
FUNCTION void turn_around(cx *v, int job, global cx *spectrum, global const cx *twiddles, local const cx *shifts) {
  FOR(h, SPECTATORS) {
    cx o[LEVELS], *u = v + 2 * LAST_RADIX * h;
    global cx *other = spectrum + 2 * LAST_RADIX * h * GROUP_SIZE;
    load_forward_twist(o, twiddles, LAST_STAGE, 2 * h);
    shift_twist(o, shifts, LAST_STAGE);
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, TWISTED, o);
    FOR(j, LAST_RADIX) {
      const cx w = turn(0.25 * o[0], 32 / LAST_RADIX * j);
      const int k = j + LAST_RADIX;
      if (job == SQUARE) square_pair(u + j, u + k, w);
      else if (job == MULTIPLY) multiply_pair(u + j, u + k, other[GROUP_SIZE * j], other[GROUP_SIZE * k], w);
      else other[GROUP_SIZE * j] = u[j], other[GROUP_SIZE * k] = u[k];
    }
    FOR(side, 2) even_dft(u + LAST_RADIX * side, LAST_RADIX, PLAIN | BACK, o);
  }
}

#define ROW_PARAMETERS                                                                                         \
  global cx *data, global cx *spectrum, global const uint *places, global const cx *row_twiddles, \
      global const cx *twiddles, local cx *cells
#define ROW_ARGUMENTS data, spectrum, places, row_twiddles, twiddles, cells

FUNCTION void process_pair(ROW_PARAMETERS, local RowTwiddles *row, int job) {
  const uint t = thread(), pair = get_group_id(0), place = places[2 * pair + side_of(t)];
  global cx *mine = data + (place / PLACE_FLAGS + thread_place(t));
  row_twiddles += pair * ROW_TWIDDLES;
  cx v[POINTS], o[LEVELS];

  FOR(l, LEVELS) o[l] = row_twiddles[COLUMN_BITS - LEVELS + l];
  FOR(i, POINTS) v[i] = load_point(mine + register_place(i), CACHE_NORMAL);
  // The first exchange's barrier publishes this copy.
  FOR(i, (ROW_TWIDDLES - 1) / GROUP_SIZE + 1) {
    if (t + GROUP_SIZE * i < ROW_TWIDDLES) ((local cx *)row)[t + GROUP_SIZE * i] = row_twiddles[t + GROUP_SIZE * i];
  }
  FOR(i, POINTS) v[i] = conjugate_if(v[i], place & CONJUGATED);
  even_dft(v, POINTS, TWISTED, o);
  forward_between(v, cells, twiddles, true, row->shifts);

  turn_around(v, job, spectrum + (pair * 2 * COLUMNS + t), twiddles, row->shifts);
  if (job == TRANSFORM) return;

  inverse_between(v, o, cells, twiddles);
  // The work-item's share of the twiddle goes into the first level of butterflies, where half of it is free.
  const cx share = mul(row->coarse[column_of(t) / FINE], row->fine[column_of(t) % FINE]);
  FOR(j, POINTS / 2) v[j] = mul(v[j], conjugate(share));
  o[LEVELS - 1] = mul(o[LEVELS - 1], share);
  even_dft(v, POINTS, TWISTED | BACK, o);
  if (!(place & TWIN)) FOR(i, POINTS) {
    const cx point = i ? mul(v[i], conjugate(row->first[i])) : v[i];
    store_point(mine + register_place(i), conjugate_if(point, place & CONJUGATED), CACHE_NORMAL);
  }
}

kernel void square_rows(ROW_PARAMETERS) {
  local RowTwiddles row;
  process_pair(ROW_ARGUMENTS, &row, SQUARE);
}

// Leaves `data` as it is, and writes its whole transform to `spectrum`, as [pair][register][work-item].
kernel void transform_rows(ROW_PARAMETERS) {
  local RowTwiddles row;
  process_pair(ROW_ARGUMENTS, &row, TRANSFORM);
}

kernel void multiply_rows(ROW_PARAMETERS) {
  local RowTwiddles row;
  process_pair(ROW_ARGUMENTS, &row, MULTIPLY);
}
