// The column kernels of P-1's stage 1, which multiply a square by 3^c as they carry it, for two bits c of the exponent.
// columns.cl gives their layout and ownership.
//
// Layout  c begins at bit `place` of *bits. It is read here, so that one recorded batch serves for any exponent.
//         Such a multiple of a carry seldom fits 32 bits, so `Carry` has 64 in this program.
#include "columns.cl"

FUNCTION uint multiplier_at(global const ulong *bits, uint place) {
  const uint c = (uint)(*bits >> place);
  return (c & 1 ? 3 : 1) * (c & 2 ? 9 : 1);
}

SCALAR_KERNEL void triple_columns(global const ulong *bits, uint place, KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  local HandOver state[TEAMS];
  prepare_tiles(team_number(), first_step(team_number()), true, TILE_ARGUMENTS);
  const Extras extras = {false, NO_BIT, true, multiplier_at(bits, place)};
  walk_run(CARRY_ARGUMENTS, state + team_index(), extras, 0);
}

// Also measures the round-off.
SCALAR_KERNEL void triple_columns_carefully(global uint *round_off, global const ulong *bits, uint place,
                                            KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  local HandOver state[TEAMS];
  prepare_tiles(team_number(), first_step(team_number()), true, TILE_ARGUMENTS);
  const Extras extras = {true, NO_BIT, true, multiplier_at(bits, place)};
  walk_run(CARRY_ARGUMENTS, state + team_index(), extras, round_off);
}

SCALAR_KERNEL void fix_up_wide_carries(KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  if (HAND_OVER) return;
  prepare_tiles(team_number(), first_step(team_number()), false, TILE_ARGUMENTS);
  fix_up(team_number(), first_step(team_number()), true, CARRY_ARGUMENTS);
}
