// How the work-items of a group share local memory. Its layout comes from the generated stages.h.
//
// Teams      A team is the TEAM_SIZE work-items that transform a tile together. Most groups are one team. Two teams
//            (on devices with `partial_barriers`) take tiles in turns, half a tile out of step, and pass three buffers
//            round: while each works in one, its next tile or the other's lands in the third.
// Layout     Buffers of cells; with one team and PREFETCH, room for the next tile; with TABLES_ON_CHIP, the twiddles;
//            the gates of the teams; and for each team the caller's own tables.
#include "field.cl"

FUNCTION uint team(void) { return TEAMS > 1 ? (uint)get_local_id(0) / TEAM_SIZE : 0; }
FUNCTION uint thread(void) { return TEAMS > 1 ? (uint)get_local_id(0) % TEAM_SIZE : local_index(); }

typedef struct {
  local Factor *memory;
  global const Factor *twiddles;
  uint step;  // the tiles that this team has had before
} Chip;

FUNCTION Chip chip_at(local Factor *memory, global const Factor *twiddles, uint step) {
  const Chip chip = {memory, twiddles, step};
  return chip;
}
FUNCTION Chip next_step(Chip chip) { return chip_at(chip.memory, chip.twiddles, chip.step + 1); }
FUNCTION local Factor *cells_of(Chip chip) {
  return chip.memory + (TEAMS > 1 ? (TEAMS * chip.step + team()) % (TEAMS + 1) * BUFFER : 0);
}
FUNCTION local Factor *own_tables(Chip chip, uint entries) { return chip.memory + OWN_TABLES_AT + entries * team(); }

// Each team has a gate for each of its warps, and one for its barriers. A last one starts the second team.
enum { WARPS = (TEAM_SIZE + WARP - 1) / WARP };
FUNCTION local Gate *gate_of(Chip chip, uint owner, uint warp) {
  return (local Gate *)(chip.memory + GATES_AT) + (owner * (WARPS + 1) + warp);
}

#define sync_team(chip, fences) (TEAMS > 1 ? meet(gate_of(chip, team(), WARPS), team(), TEAM_SIZE) : barrier(fences))

// A warp releases its dock when it has read the cells there for the last time, if the other team will claim them.
FUNCTION void release_dock(Chip chip) {
  if (TEAMS > 1) signal_gate(gate_of(chip, team(), thread() / WARP));
}
FUNCTION void claim_next_dock(Chip chip) {
  const uint releases = chip.step + team();  // the first team's second buffer is free from the start
  if (TEAMS > 1 && releases) await_gate(gate_of(chip, 1 - team(), thread() / WARP), WARP, releases);
}

// With PREFETCH, a team copies its next tile to local memory while it works on this one. A work-item reads back only
// what it asked for itself, so that takes no barrier. Only for points of 16 bytes.
FUNCTION local cx *landing_place(Chip chip, int j) {
  return (local cx *)anchor(cells_of(chip) + landing_of(thread())) + WARP * j;
}
FUNCTION void prefetch_point(Chip chip, int j, global const ulong2 *from, int hint) {
  copy_async((local ulong2 *)landing_place(chip, j), from, hint);
}
// With two teams a warp's points land in its own cells, its "dock". Call this before the first exchange overwrites it.
FUNCTION void leave_dock(Chip chip) {
  if (TEAMS == 1) return;
  if (WARPS_ARE_SUBGROUPS) sync_subgroup();
  else sync_team(chip, CLK_LOCAL_MEM_FENCE);
}

// Tables that fit are copied to local memory: a read from there never queues behind a cache miss.
FUNCTION void copy_to_chip(local Factor *to, global const Factor *from, uint count) {
  _Pragma("unroll 1") for (uint i = thread(); i < count * (uint)(sizeof(Factor) / 16); i += TEAM_SIZE)
    copy_async((local ulong2 *)to + i, (global const ulong2 *)from + i, CACHE_NORMAL);
}
FUNCTION Factor table_entry(local const Factor *copy, global const Factor *table, uint of_thread, uint constant_part) {
  if (TABLES_ON_CHIP) return ((local const Factor *)anchor(copy + of_thread))[constant_part];
  return (table + of_thread)[constant_part];
}

// A kernel copies its own tables, and then calls these two on either side of its first prefetch. A lone team that
// starts late finds memory saturated, so it asks for its tables and its tile in one go. A second team asks for its
// tile after the first, which can then start sooner.
FUNCTION void await_first_turn(Chip chip) {
  const uint first = team() * (TWIDDLES / TEAMS), count = (TWIDDLES + team()) / TEAMS;
  if (TABLES_ON_CHIP) copy_to_chip(chip.memory + TWIDDLES_AT + first, chip.twiddles + first, count);
  if (TEAMS > 1) {
    if (thread() <= WARPS) prepare_gate(gate_of(chip, team(), thread()), WARP);
    if (get_local_id(0) == 0) prepare_gate(gate_of(chip, TEAMS, 0), TEAM_SIZE);
    await_copies(), barrier(CLK_LOCAL_MEM_FENCE);
  }
  await_previous_kernel();
  if (team()) await_gate(gate_of(chip, TEAMS, 0), TEAM_SIZE, 1);
}
FUNCTION void await_tables(Chip chip) {
  if (TEAMS == 1) await_copies(), barrier(CLK_LOCAL_MEM_FENCE);
  else if (!team()) signal_gate(gate_of(chip, TEAMS, 0));
}
