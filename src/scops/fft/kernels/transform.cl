// The stages of an FFT that a team does on chip. Its shape comes from the generated stages.h.
//
// Layout     In stage s, each of the first threads(s) work-items holds points(s) points in v, as butterflies of
//            radix(s) consecutive registers. Between stages the points pass through the exchange buffer of team.cl,
//            where each point has one element for all stages.
// Ownership  The whole team must call every function here. The first and last stages' butterflies are left to the
//            caller, which has its own work to fuse with them.
#include "field.cl"
#include "team.cl"

FUNCTION bool takes_part(int s) { return threads(s) == TEAM_SIZE || thread() < threads(s); }

FUNCTION void sync_exchange(Team team, int from, int to) {
  if (stays_in_subgroup(from < to ? from : to)) sync_subgroup();
  else sync_team(team, CLK_LOCAL_MEM_FENCE);
}

// A point that passes whole has its first 16 bytes in its element. The third units follow all the elements.
typedef struct { local void *elements; local ulong *third_units; } Own;

FUNCTION Own own_elements(Team team, int s) {
  local uchar *first = (local uchar *)exchange_buffer(team);
  const uint element = thread_element(s, thread());
  const Own own = {opaque_pointer(first + element * ELEMENT_BYTES),
                   (local ulong *)opaque_pointer(first + ELEMENTS * ELEMENT_BYTES + element * 8)};
  return own;
}

FUNCTION void put_part(Own own, uint element, int part, cx a) {
  if (ELEMENT_BYTES == 16) ((local ulong2 *)own.elements)[element] = (ulong2)(unit_of(a, 0), unit_of(a, 1));
  if (ELEMENT_BYTES == 16 && UNITS > 2) own.third_units[element] = unit_of(a, 2);
  if (ELEMENT_BYTES == 8) ((local ulong *)own.elements)[element] = unit_of(a, part);
  if (ELEMENT_BYTES == 4) ((local uint *)own.elements)[element] = (uint)(unit_of(a, part / 2) >> part % 2 * 32);
}

FUNCTION cx get_part(Own own, uint element, int part, cx a) {
  if (ELEMENT_BYTES == 16) {
    const ulong2 both = ((local ulong2 *)own.elements)[element];
    return with_unit(with_unit(UNITS > 2 ? with_unit(a, 2, own.third_units[element]) : a, 0, both.x), 1, both.y);
  }
  if (ELEMENT_BYTES == 8) return with_unit(a, part, ((local ulong *)own.elements)[element]);
  const ulong word = ((local uint *)own.elements)[element];
  return with_unit(a, part / 2, part % 2 ? word << 32 | (uint)unit_of(a, part / 2) : word);
}

// Moves the points from one stage's layout to a neighbouring stage's. Where local memory is short, they pass in PARTS,
// and two halves of them may take turns (ROUNDS).
FUNCTION void exchange(cx *v, Team team, int from, int to) {
  const uint t = thread();
  const Own source = own_elements(team, from), target = own_elements(team, to);
  cx u[POINTS];
  FOR(j, POINTS) u[j] = zero();  // what idle work-items left undefined would hold registers all round the caller's loop
  FOR(round, ROUNDS) FOR(part, PARTS) {
    if (round || part) sync_exchange(team, from, to);
    if (takes_part(from)) FOR(j, POINTS) if (j < points(from) && round_of(from, t, j) == round)
      put_part(source, register_element(from, j), part, v[j]);
    sync_exchange(team, from, to);
    if (takes_part(to)) FOR(j, POINTS) if (j < points(to) && round_of(to, t, j) == round)
      u[j] = get_part(target, register_element(to, j), part, u[j]);
  }
  if (ROUNDS > 1) sync_exchange(team, from, to);
  FOR(j, POINTS) if (j < points(to)) v[j] = u[j];
}

FUNCTION Twiddle product(Twiddle a, Twiddle b) { return twiddle_of(mul(value_of(a), b)); }
FUNCTION int forward_entries(int s) { return max(twist_entries(s), 1); }  // o itself is there even for a radix of 1

// The twist of a work-item's first butterfly in stage s.
FUNCTION void load_forward_twist(Twiddle *o, Team team, int s) {
  FOR(l, TWIST) if (l < forward_entries(s)) {
    o[l] = twiddle(team, forward_of_thread(s, thread()), forward_of_entry(s, l));
    if (FACTORED && s == LAST_STAGE)  // two small tables for one large one
      o[l] = product(o[l], twiddle(team, factor_of_thread(0, thread()), factor_of_entry(0, l)));
  }
}

// In the last stage a work-item may have several butterflies, which together hold `count` evenly spaced frequencies.
FUNCTION int batch_turns(int h, int count) { return 32 / count * h; }

// An FFT may have all its frequencies raised by a fraction. `shifts` then lists, for each stage after the first, what
// that multiplies the entries of its twist by. All those stages but the last have the same radix.
FUNCTION void shift_twist(Twiddle *o, local const Twiddle *shifts, int s) {
  FOR(l, TWIST) if (l < forward_entries(s)) o[l] = product(shifts[(s - 1) * forward_entries(1) + l], o[l]);
}

// Where registers allow, twists are fetched ahead of the exchange, which hides their latency.
FUNCTION void forward_stage(cx *v, Team team, bool shifted, local const Twiddle *shifts,
                            int s) {
  const bool twisted = shifted || is_twisted(s);
  Twiddle o[TWIST];
  if (!HAS_SHORT_TWISTS) exchange(v, team, s - 1, s);
  if (twisted) load_forward_twist(o, team, s);
  if (HAS_SHORT_TWISTS) exchange(v, team, s - 1, s);
  if (shifted) shift_twist(o, shifts, s);
  if (takes_part(s)) even_dft(v, radix(s), twisted ? TWISTED : PLAIN, o);
}

// Goes back to the layout of stage s, and leaves its inverse twist in o.
FUNCTION void return_to_stage(cx *v, Twiddle *o, Team team, int s) {
  if (!HAS_SHORT_TWISTS) exchange(v, team, s + 1, s);
  FOR(l, TWIST) if (l < twist_entries(s))
    o[l] = twiddle(team, inverse_of_thread(s, thread()), inverse_of_entry(s, l));
  if (HAS_SHORT_TWISTS) exchange(v, team, s + 1, s);
}

FUNCTION void inverse_stage(cx *v, Team team, int s) {
  Twiddle o[TWIST];
  return_to_stage(v, o, team, s);
  if (takes_part(s)) even_dft(v, radix(s), TWISTED | BACK, o);
}

// From the first stage's outputs to the last stage's inputs.
FUNCTION void forward_between(cx *v, Team team, bool shifted, local const Twiddle *shifts) {
  if (LAST_STAGE > 1) forward_stage(v, team, shifted, shifts, 1);
  if (LAST_STAGE > 2) forward_stage(v, team, shifted, shifts, 2);
  if (LAST_STAGE > 3) forward_stage(v, team, shifted, shifts, 3);
  exchange(v, team, LAST_STAGE - 1, LAST_STAGE);
}

// From the last stage's inverse butterflies back to the first stage's, whose twist it leaves in o.
FUNCTION void inverse_between(cx *v, Twiddle *o, Team team) {
  if (LAST_STAGE > 3) inverse_stage(v, team, 3);
  if (LAST_STAGE > 2) inverse_stage(v, team, 2);
  if (LAST_STAGE > 1) inverse_stage(v, team, 1);
  return_to_stage(v, o, team, 0);
}
