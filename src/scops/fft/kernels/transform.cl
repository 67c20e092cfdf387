// The stages of an FFT that a work-group does on chip. Its shape comes from the generated stages.h.
//
// Layout     In stage s, each of the first threads(s) work-items holds points(s) points in v, as butterflies of
//            radix(s) consecutive registers. Between stages the points change hands through `cells`, where each point
//            has one cell for all stages.
// Ownership  The whole group must call every function here. The first and last stages' butterflies are left to the
//            caller, which has its own work to fuse with them.
#include "field.cl"

FUNCTION uint thread(void) { return (uint)get_local_id(0); }
FUNCTION bool takes_part(int s) { return threads(s) == GROUP_SIZE || thread() < threads(s); }

FUNCTION void sync_exchange(int from, int to) {
  if (stays_in_subgroup(from < to ? from : to)) sync_subgroup();
  else barrier(CLK_LOCAL_MEM_FENCE);
}

FUNCTION local void *own_cells(local cx *cells, int s) {
  return anchor((local uchar *)cells + thread_cell(s, thread()) * CELL_BYTES);
}

// A point that passes in one part but is larger than a cell has its units in planes, CELLS apart.
FUNCTION void put_part(local void *cells, uint cell, int part, cx a) {
  if (CELL_BYTES == 16) ((local ulong2 *)cells)[cell] = (ulong2)(unit_of(a, 0), unit_of(a, 1));
  else if (CELL_BYTES == 4) ((local uint *)cells)[cell] = (uint)(unit_of(a, part / 2) >> part % 2 * 32);
  else FOR(plane, UNITS) if (PARTS == 1 || plane == 0)
    ((local ulong *)cells)[CELLS * plane + cell] = unit_of(a, part + plane);
}

FUNCTION cx get_part(local void *cells, uint cell, int part, cx a) {
  if (CELL_BYTES == 16) {
    const ulong2 both = ((local ulong2 *)cells)[cell];
    return with_unit(with_unit(a, 0, both.x), 1, both.y);
  }
  if (CELL_BYTES == 4) {
    const ulong word = ((local uint *)cells)[cell];
    return with_unit(a, part / 2, part % 2 ? word << 32 | (uint)unit_of(a, part / 2) : word);
  }
  FOR(plane, UNITS) if (PARTS == 1 || plane == 0)
    a = with_unit(a, part + plane, ((local ulong *)cells)[CELLS * plane + cell]);
  return a;
}

// Moves the points from one stage's layout to a neighbouring stage's. Where local memory is short, they pass in PARTS,
// and two halves of them may take turns (ROUNDS).
FUNCTION void exchange(cx *v, local cx *cells, int from, int to) {
  const uint t = thread();
  local void *source = own_cells(cells, from), *target = own_cells(cells, to);
  cx u[POINTS];
  FOR(j, POINTS) u[j] = zero();  // what idle work-items left undefined would hold registers all round the caller's loop
  FOR(round, ROUNDS) FOR(part, PARTS) {
    if (round || part) sync_exchange(from, to);
    if (takes_part(from)) FOR(j, POINTS) if (j < points(from) && round_of(from, t, j) == round)
      put_part(source, register_cell(from, j), part, v[j]);
    sync_exchange(from, to);
    if (takes_part(to)) FOR(j, POINTS) if (j < points(to) && round_of(to, t, j) == round)
      u[j] = get_part(target, register_cell(to, j), part, u[j]);
  }
  if (ROUNDS > 1) sync_exchange(from, to);
  FOR(j, POINTS) if (j < points(to)) v[j] = u[j];
}

// Tables that fit are copied to local memory, behind the cells: a read from there never queues behind a cache miss.
// await_tables must follow.
FUNCTION void copy_to_chip(local cx *to, global const cx *from, uint count) {
  _Pragma("unroll 1") for (uint i = thread(); i < count * (uint)(sizeof(cx) / 16); i += GROUP_SIZE)
    copy_async((local ulong2 *)to + i, (global const ulong2 *)from + i, CACHE_NORMAL);
}
FUNCTION void await_tables(void) { await_copies(), barrier(CLK_LOCAL_MEM_FENCE); }
FUNCTION cx table_entry(local const cx *copy, global const cx *table, uint of_thread, uint constant_part) {
  if (TABLES_ON_CHIP) return ((local const cx *)anchor(copy + of_thread))[constant_part];
  return (table + of_thread)[constant_part];
}
FUNCTION void copy_twiddles(local cx *cells, global const cx *twiddles) {
  if (TABLES_ON_CHIP) copy_to_chip(cells + TWIDDLES_AT, twiddles, TWIDDLES);
}

// With PREFETCH, a group copies its next tile to local memory while it works on this one. A work-item reads back only
// what it asked for itself, so that takes no barrier. Only for points of 16 bytes.
FUNCTION local cx *landing_place(local cx *cells, int j) {
  return (local cx *)anchor(cells + thread()) + (LANDING_AT + GROUP_SIZE * j);
}
FUNCTION void prefetch_point(local cx *cells, int j, global const void *from, int hint) {
  copy_async((local ulong2 *)landing_place(cells, j), (global const ulong2 *)from, hint);
}

FUNCTION int forward_entries(int s) { return max(twist_entries(s), 1); }  // o itself is there even for a radix of 1

// The twist of a work-item's first butterfly in stage s.
FUNCTION void load_forward_twist(cx *o, local cx *cells, global const cx *twiddles, int s) {
  local const cx *copy = cells + TWIDDLES_AT;
  FOR(l, TWIST) if (l < forward_entries(s)) {
    o[l] = table_entry(copy, twiddles, forward_of_thread(s, thread()), forward_of_entry(s, l));
    if (FACTORED && s == LAST_STAGE)  // two small tables for one large one
      o[l] = mul(o[l], table_entry(copy, twiddles, factor_of_thread(0, thread()), factor_of_entry(0, l)));
  }
}

// In the last stage a work-item may have several butterflies, which together hold `count` evenly spaced frequencies.
FUNCTION void twist_of_spectator(cx *o, const cx *first, int h, int count) {
  FOR(l, TWIST) if (l < forward_entries(LAST_STAGE)) o[l] = turn(first[l], 32 / count * h * twist_power(l) % 32);
}

// An FFT may have all its frequencies raised by a fraction. `shifts` then lists, for each stage after the first, what
// that multiplies the entries of its twist by. All those stages but the last have the same radix.
FUNCTION void shift_twist(cx *o, local const cx *shifts, int s) {
  FOR(l, TWIST) if (l < forward_entries(s)) o[l] = mul(shifts[(s - 1) * forward_entries(1) + l], o[l]);
}

// Where registers allow, twists are fetched ahead of the exchange, which hides their latency.
FUNCTION void forward_stage(cx *v, local cx *cells, global const cx *twiddles, bool shifted, local const cx *shifts,
                            int s) {
  const bool twisted = shifted || is_twisted(s);
  cx o[TWIST];
  if (!LOADS_TWISTS_EARLY) exchange(v, cells, s - 1, s);
  if (twisted) load_forward_twist(o, cells, twiddles, s);
  if (LOADS_TWISTS_EARLY) exchange(v, cells, s - 1, s);
  if (shifted) shift_twist(o, shifts, s);
  if (takes_part(s)) even_dft(v, radix(s), twisted ? TWISTED : PLAIN, o);
}

// Goes back to the layout of stage s, and leaves its inverse twist in o.
FUNCTION void return_to_stage(cx *v, cx *o, local cx *cells, global const cx *twiddles, int s) {
  if (!LOADS_TWISTS_EARLY) exchange(v, cells, s + 1, s);
  FOR(l, TWIST) if (l < twist_entries(s))
    o[l] = table_entry(cells + TWIDDLES_AT, twiddles, inverse_of_thread(s, thread()), inverse_of_entry(s, l));
  if (LOADS_TWISTS_EARLY) exchange(v, cells, s + 1, s);
}

FUNCTION void inverse_stage(cx *v, local cx *cells, global const cx *twiddles, int s) {
  cx o[TWIST];
  return_to_stage(v, o, cells, twiddles, s);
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
  return_to_stage(v, o, cells, twiddles, 0);
}
