// The column kernels that every engine has. columns.cl gives their layout and ownership.
#include "columns.cl"

SCALAR_KERNEL void carry_columns(KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  local HandOver state[TEAMS];
  prepare_tiles(team_number(), first_step(team_number()), true, TILE_ARGUMENTS);
  const Extras extras = {false, NO_BIT, false, 1};
  walk_run(CARRY_ARGUMENTS, state + team_index(), extras, 0);
}

// Also measures the round-off and, unless `factor` is 0, subtracts 2 shifted left by (*shift * factor mod P) bits.
SCALAR_KERNEL void carry_columns_carefully(global uint *round_off, global const uint *shift, uint factor,
                                           KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  local HandOver state[TEAMS];
  prepare_tiles(team_number(), first_step(team_number()), true, TILE_ARGUMENTS);
  const Extras extras = {true, factor ? (uint)(((ulong)*shift * factor + 1) % P) : NO_BIT, false, 1};
  walk_run(CARRY_ARGUMENTS, state + team_index(), extras, round_off);
}

SCALAR_KERNEL void fix_up_carries(KERNEL_CARRY_PARAMETERS) {
  DECLARE_TILE_STATE;
  if (HAND_OVER) return;
  prepare_tiles(team_number(), first_step(team_number()), false, TILE_ARGUMENTS);
  fix_up(team_number(), first_step(team_number()), true, CARRY_ARGUMENTS);
}
