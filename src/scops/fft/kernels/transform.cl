// The stages of an FFT that a team does on chip. Its shape comes from the generated stages.h.
//
// Layout     In stage s, each of the first threads(s) work-items holds points(s) points in v, as butterflies of
//            radix(s) consecutive registers. Between stages the points change hands through the cells of chip.cl, where
//            each point has one cell for all stages.
// Ownership  The whole team must call every function here. The first and last stages' butterflies are left to the
//            caller, which has its own work to fuse with them.
#include "chip.cl"

FUNCTION bool takes_part(int s) { return threads(s) == TEAM_SIZE || thread() < threads(s); }

FUNCTION void sync_exchange(Chip chip, int from, int to) {
  if (stays_in_subgroup(from < to ? from : to)) sync_subgroup();
  else sync_team(chip, CLK_LOCAL_MEM_FENCE);
}

// A point that passes whole has its first 16 bytes in its cell. A third unit has a plane of its own, behind the cells.
typedef struct { local void *cells; local ulong *third_units; } Own;

FUNCTION Own own_cells(Chip chip, int s) {
  local uchar *first = (local uchar *)cells_of(chip);
  const uint cell = thread_cell(s, thread());
  const Own own = {anchor(first + cell * CELL_BYTES), (local ulong *)anchor(first + CELLS * CELL_BYTES + cell * 8)};
  return own;
}

FUNCTION void put_part(Own own, uint cell, int part, cx a) {
  if (CELL_BYTES == 16) ((local ulong2 *)own.cells)[cell] = (ulong2)(unit_of(a, 0), unit_of(a, 1));
  if (CELL_BYTES == 16 && UNITS > 2) own.third_units[cell] = unit_of(a, 2);
  if (CELL_BYTES == 8) ((local ulong *)own.cells)[cell] = unit_of(a, part);
  if (CELL_BYTES == 4) ((local uint *)own.cells)[cell] = (uint)(unit_of(a, part / 2) >> part % 2 * 32);
}

FUNCTION cx get_part(Own own, uint cell, int part, cx a) {
  if (CELL_BYTES == 16) {
    const ulong2 both = ((local ulong2 *)own.cells)[cell];
    return with_unit(with_unit(UNITS > 2 ? with_unit(a, 2, own.third_units[cell]) : a, 0, both.x), 1, both.y);
  }
  if (CELL_BYTES == 8) return with_unit(a, part, ((local ulong *)own.cells)[cell]);
  const ulong word = ((local uint *)own.cells)[cell];
  return with_unit(a, part / 2, part % 2 ? word << 32 | (uint)unit_of(a, part / 2) : word);
}

// Moves the points from one stage's layout to a neighbouring stage's. Where local memory is short, they pass in PARTS,
// and two halves of them may take turns (ROUNDS).
FUNCTION void exchange(cx *v, Chip chip, int from, int to) {
  const uint t = thread();
  const Own source = own_cells(chip, from), target = own_cells(chip, to);
  cx u[POINTS];
  FOR(j, POINTS) u[j] = zero();  // what idle work-items left undefined would hold registers all round the caller's loop
  FOR(round, ROUNDS) FOR(part, PARTS) {
    if (round || part) sync_exchange(chip, from, to);
    if (takes_part(from)) FOR(j, POINTS) if (j < points(from) && round_of(from, t, j) == round)
      put_part(source, register_cell(from, j), part, v[j]);
    sync_exchange(chip, from, to);
    if (takes_part(to)) FOR(j, POINTS) if (j < points(to) && round_of(to, t, j) == round)
      u[j] = get_part(target, register_cell(to, j), part, u[j]);
  }
  if (ROUNDS > 1) sync_exchange(chip, from, to);
  FOR(j, POINTS) if (j < points(to)) v[j] = u[j];
}

FUNCTION Factor twiddle(Chip chip, uint of_thread, uint of_entry) {
  return table_entry(chip.memory + TWIDDLES_AT, chip.twiddles, of_thread, of_entry);
}
FUNCTION Factor product(Factor a, Factor b) { return factor_of(mul(value_of(a), b)); }
FUNCTION int forward_entries(int s) { return max(twist_entries(s), 1); }  // o itself is there even for a radix of 1

// The twist of a work-item's first butterfly in stage s.
FUNCTION void load_forward_twist(Factor *o, Chip chip, int s) {
  FOR(l, TWIST) if (l < forward_entries(s)) {
    o[l] = twiddle(chip, forward_of_thread(s, thread()), forward_of_entry(s, l));
    if (FACTORED && s == LAST_STAGE)  // two small tables for one large one
      o[l] = product(o[l], twiddle(chip, factor_of_thread(0, thread()), factor_of_entry(0, l)));
  }
}

// In the last stage a work-item may have several butterflies, which together hold `count` evenly spaced frequencies.
FUNCTION int spectator_turns(int h, int count) { return 32 / count * h; }

// An FFT may have all its frequencies raised by a fraction. `shifts` then lists, for each stage after the first, what
// that multiplies the entries of its twist by. All those stages but the last have the same radix.
FUNCTION void shift_twist(Factor *o, local const Factor *shifts, int s) {
  FOR(l, TWIST) if (l < forward_entries(s)) o[l] = product(shifts[(s - 1) * forward_entries(1) + l], o[l]);
}

// Where registers allow, twists are fetched ahead of the exchange, which hides their latency.
FUNCTION void forward_stage(cx *v, Chip chip, bool shifted, local const Factor *shifts,
                            int s) {
  const bool twisted = shifted || is_twisted(s);
  Factor o[TWIST];
  if (!HAS_SHORT_TWISTS) exchange(v, chip, s - 1, s);
  if (twisted) load_forward_twist(o, chip, s);
  if (HAS_SHORT_TWISTS) exchange(v, chip, s - 1, s);
  if (shifted) shift_twist(o, shifts, s);
  if (takes_part(s)) even_dft(v, radix(s), twisted ? TWISTED : PLAIN, o);
}

// Goes back to the layout of stage s, and leaves its inverse twist in o.
FUNCTION void return_to_stage(cx *v, Factor *o, Chip chip, int s) {
  if (!HAS_SHORT_TWISTS) exchange(v, chip, s + 1, s);
  FOR(l, TWIST) if (l < twist_entries(s))
    o[l] = twiddle(chip, inverse_of_thread(s, thread()), inverse_of_entry(s, l));
  if (HAS_SHORT_TWISTS) exchange(v, chip, s + 1, s);
}

FUNCTION void inverse_stage(cx *v, Chip chip, int s) {
  Factor o[TWIST];
  return_to_stage(v, o, chip, s);
  if (takes_part(s)) even_dft(v, radix(s), TWISTED | BACK, o);
}

// From the first stage's outputs to the last stage's inputs.
FUNCTION void forward_between(cx *v, Chip chip, bool shifted, local const Factor *shifts) {
  if (LAST_STAGE > 1) forward_stage(v, chip, shifted, shifts, 1);
  if (LAST_STAGE > 2) forward_stage(v, chip, shifted, shifts, 2);
  if (LAST_STAGE > 3) forward_stage(v, chip, shifted, shifts, 3);
  exchange(v, chip, LAST_STAGE - 1, LAST_STAGE);
}

// From the last stage's inverse butterflies back to the first stage's, whose twist it leaves in o.
FUNCTION void inverse_between(cx *v, Factor *o, Chip chip) {
  if (LAST_STAGE > 3) inverse_stage(v, chip, 3);
  if (LAST_STAGE > 2) inverse_stage(v, chip, 2);
  if (LAST_STAGE > 1) inverse_stage(v, chip, 1);
  return_to_stage(v, o, chip, 0);
}
