// The stages of an FFT that a work-group does on chip. Its shape comes from the generated stages.h.
//
// Layout     In stage s, each of the first threads(s) work-items holds points(s) points in v, as butterflies of
//            radix(s) consecutive registers. Between stages the points change hands through `cells`, where each point
//            has one cell for all stages.
// Ownership  The whole group must call every function here. The first and last stages' butterflies are left to the
//            caller, which has its own work to fuse with them.
#include "butterflies.cl"

FUNCTION uint thread(void) { return (uint)get_local_id(0); }
FUNCTION bool takes_part(int s) { return threads(s) == GROUP_SIZE || thread() < threads(s); }

FUNCTION void sync_exchange(int from, int to) {
  if (stays_in_subgroup(from < to ? from : to)) sync_subgroup();
  else barrier(CLK_LOCAL_MEM_FENCE);
}

FUNCTION local void *own_cells(local cx *cells, int s) {
  return anchor((local uint *)cells + thread_cell(s, thread()) * (4 / PARTS));
}

FUNCTION void put_part(local void *cells, uint cell, int part, cx point) {
  const double either = 2 * part < PARTS ? point.x : point.y;
  if (PARTS == 1) ((local cx *)cells)[cell] = point;
  else if (PARTS == 2) ((local double *)cells)[cell] = either;
  else ((local uint *)cells)[cell] = part % 2 ? as_uint2(either).y : as_uint2(either).x;
}

FUNCTION void get_part(local void *cells, uint cell, int part, cx *point) {
  if (PARTS == 1) {
    *point = ((local cx *)cells)[cell];
    return;
  }
  const uint word = PARTS == 4 ? ((local uint *)cells)[cell] : 0, low = as_uint2(part < 2 ? point->x : point->y).x;
  const double either = PARTS == 2 ? ((local double *)cells)[cell] : as_double((uint2)(part % 2 ? low : word, word));
  if (2 * part < PARTS) point->x = either;
  else point->y = either;
}

// Moves the points from one stage's layout to a neighbouring stage's. Where local memory is short, they pass in PARTS,
// and two halves of them may take turns (ROUNDS).
FUNCTION void exchange(cx *v, local cx *cells, int from, int to) {
  const uint t = thread();
  local void *source = own_cells(cells, from), *target = own_cells(cells, to);
  cx u[POINTS];
  FOR(j, POINTS) u[j] = 0;  // what idle work-items left undefined would hold registers all round the caller's loop
  FOR(round, ROUNDS) FOR(part, PARTS) {
    if (round || part) sync_exchange(from, to);
    if (takes_part(from)) FOR(j, POINTS) if (j < points(from) && round_of(from, t, j) == round)
      put_part(source, register_cell(from, j), part, v[j]);
    sync_exchange(from, to);
    if (takes_part(to)) FOR(j, POINTS) if (j < points(to) && round_of(to, t, j) == round)
      get_part(target, register_cell(to, j), part, u + j);
  }
  if (ROUNDS > 1) sync_exchange(from, to);
  FOR(j, POINTS) if (j < points(to)) v[j] = u[j];
}

// Tables that fit are copied to local memory, behind the cells: a read from there never queues behind a cache miss.
// await_tables must follow.
FUNCTION void copy_to_chip(local cx *to, global const cx *from, uint count) {
  _Pragma("unroll 1") for (uint i = thread(); i < count; i += GROUP_SIZE)
    copy_async((local ulong2 *)to + i, (global const ulong2 *)from + i, CACHE_NORMAL);
}
FUNCTION void await_tables(void) { await_copies(), barrier(CLK_LOCAL_MEM_FENCE); }
FUNCTION cx table_entry(local const cx *copy, global const cx *table, uint of_thread, uint constant_part) {
  return TABLES_ON_CHIP ? ((local const cx *)anchor(copy + of_thread))[constant_part] : (table + of_thread)[constant_part];
}
FUNCTION void copy_twiddles(local cx *cells, global const cx *twiddles) {
  if (TABLES_ON_CHIP) copy_to_chip(cells + TWIDDLES_AT, twiddles, TWIDDLES);
}

// With PREFETCH, a group copies its next tile to local memory while it works on this one. A work-item reads back only
// what it asked for itself, so that takes no barrier.
FUNCTION local cx *landing_place(local cx *cells, int j) {
  return (local cx *)anchor(cells + thread()) + (LANDING_AT + GROUP_SIZE * j);
}
FUNCTION void prefetch_point(local cx *cells, int j, global const cx *from, int hint) {
  copy_async((local ulong2 *)landing_place(cells, j), (global const ulong2 *)from, hint);
}

FUNCTION int levels(int s) { return 31 - clz(radix(s) & -radix(s)); }

// The twist of a work-item's first butterfly in stage s. Level 0 is there even for a radix of 1.
FUNCTION void load_forward_twist(cx *o, local cx *cells, global const cx *twiddles, int s) {
  local const cx *copy = cells + TWIDDLES_AT;
  FOR(l, LEVELS) if (l == 0 || l < levels(s)) {
    o[l] = table_entry(copy, twiddles, forward_of_thread(s, thread()), forward_of_level(s, l));
    if (FACTORED && s == LAST_STAGE)  // two small tables for one large one
      o[l] = mul(o[l], table_entry(copy, twiddles, factor_of_thread(0, thread()), factor_of_level(0, l)));
  }
}

FUNCTION void load_inverse_twist(cx *o, local cx *cells, global const cx *twiddles, int s) {
  FOR(l, LEVELS) if (l < levels(s))
    o[l] = table_entry(cells + TWIDDLES_AT, twiddles, inverse_of_thread(s, thread()), inverse_of_level(s, l));
}

// In the last stage a work-item may have several butterflies, which together hold `count` evenly spaced frequencies.
FUNCTION void twist_of_spectator(cx *o, const cx *first, int h, int count) {
  FOR(l, LEVELS) if (l == 0 || l < levels(LAST_STAGE)) o[l] = turn(first[l], (32 / count * h << l) % 32);
}

// An FFT may have all its frequencies raised by a fraction f. Then shifts[b] = exp(-2 pi i f 2^b / length).
FUNCTION void shift_twist(cx *o, local const cx *shifts, int s) {
  int below = 0;
  FOR(later, LAST_STAGE + 1) if (later > s) below += levels(later);
  FOR(l, LEVELS) if (l == 0 || l < levels(s)) o[l] = mul(shifts[below + l], o[l]);
}

// Twists are fetched ahead of the exchange, which hides their latency.
FUNCTION void forward_stage(cx *v, local cx *cells, global const cx *twiddles, bool shifted, local const cx *shifts, int s) {
  cx o[LEVELS];
  if (shifted || is_twisted(s)) load_forward_twist(o, cells, twiddles, s);
  exchange(v, cells, s - 1, s);
  if (shifted) shift_twist(o, shifts, s);
  if (takes_part(s)) even_dft(v, radix(s), shifted || is_twisted(s) ? TWISTED : PLAIN, o);
}

FUNCTION void inverse_stage(cx *v, local cx *cells, global const cx *twiddles, int s) {
  cx o[LEVELS];
  load_inverse_twist(o, cells, twiddles, s);
  exchange(v, cells, s + 1, s);
  if (takes_part(s)) even_dft(v, radix(s), TWISTED | BACK, o);
}

// From the first stage's outputs to the last stage's inputs.
FUNCTION void forward_between(cx *v, local cx *cells, global const cx *twiddles, bool shifted, local const cx *shifts) {
  if (LAST_STAGE > 1) forward_stage(v, cells, twiddles, shifted, shifts, 1);
  if (LAST_STAGE > 2) forward_stage(v, cells, twiddles, shifted, shifts, 2);
  if (LAST_STAGE > 3) forward_stage(v, cells, twiddles, shifted, shifts, 3);
  exchange(v, cells, LAST_STAGE - 1, LAST_STAGE);
}

// From the last stage's inverse butterflies back to the first stage's, whose twist it leaves in o.
FUNCTION void inverse_between(cx *v, cx *o, local cx *cells, global const cx *twiddles) {
  if (LAST_STAGE > 3) inverse_stage(v, cells, twiddles, 3);
  if (LAST_STAGE > 2) inverse_stage(v, cells, twiddles, 2);
  if (LAST_STAGE > 1) inverse_stage(v, cells, twiddles, 1);
  load_inverse_twist(o, cells, twiddles, 0);
  exchange(v, cells, 1, 0);
}
