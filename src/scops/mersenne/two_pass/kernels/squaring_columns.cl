// The column kernels that every engine has. columns.cl gives their layout and ownership.
#include "columns.cl"

SCALAR_KERNEL void carry_columns(KERNEL_CARRY_PARAMETERS) {
  const Chip chip = chip_at(memory, twiddles, 0);
  local Notes notes[TEAMS];
  prepare_tiles(team_number(), 0, true, TILE_ARGUMENTS);
  walk_run(CARRY_ARGUMENTS, notes + team(), false, arrivals, NO_BIT, false, 1);
}

// Also measures the round-off and, unless `factor` is 0, subtracts 2 shifted left by (*shift * factor mod P) bits.
SCALAR_KERNEL void carry_columns_carefully(global uint *round_off, global const uint *shift, uint factor,
                                           KERNEL_CARRY_PARAMETERS) {
  const Chip chip = chip_at(memory, twiddles, 0);
  local Notes notes[TEAMS];
  prepare_tiles(team_number(), 0, true, TILE_ARGUMENTS);
  walk_run(CARRY_ARGUMENTS, notes + team(), true, round_off, factor ? ((ulong)*shift * factor + 1) % P : NO_BIT,
           false, 1);
}

SCALAR_KERNEL void mend_seams(KERNEL_CARRY_PARAMETERS) {
  const Chip chip = chip_at(memory, twiddles, 0);
  if (HAND_OVER) return;
  prepare_tiles(team_number(), 0, false, TILE_ARGUMENTS);
  mend(team_number(), 0, true, CARRY_ARGUMENTS);
}
