// How the work-items of a group share local memory. Its layout comes from the generated stages.h.
//
// Teams      A team is the TEAM_SIZE work-items that transform a tile together. Most groups are one team. Two teams
//            (on devices with `partial_barriers`) take tiles in turns, half a tile out of step, and share a ring of
//            three exchange buffers. Each works in one, while the next tile of either is copied into the third.
// Layout     Local memory holds, in this order: the exchange buffers; with one team and PREFETCH, the prefetch slots;
//            with LOCAL_TABLES, the twiddles; the teams' mbarriers; and for each team, the caller's own tables.
// Needs      The types `cx` and `Twiddle`, and the constants of stages.h.

FUNCTION uint team_index(void) { return TEAMS > 1 ? (uint)get_local_id(0) / TEAM_SIZE : 0; }
FUNCTION uint thread(void) { return TEAMS > 1 ? (uint)get_local_id(0) % TEAM_SIZE : local_index(); }

typedef struct {
  local Twiddle *memory;
  global const Twiddle *twiddles;
  uint step;  // the tiles that this team has had before
} Team;

FUNCTION Team team_at(local Twiddle *memory, global const Twiddle *twiddles, uint step) {
  const Team team = {memory, twiddles, step};
  return team;
}
FUNCTION Team next_step(Team team) { return team_at(team.memory, team.twiddles, team.step + 1); }
FUNCTION local Twiddle *exchange_buffer(Team team) {
  return team.memory + (TEAMS > 1 ? (TEAMS * team.step + team_index()) % (TEAMS + 1) * BUFFER : 0);
}
FUNCTION local Twiddle *own_tables(Team team, uint entries) {
  return team.memory + OWN_TABLES_AT + entries * team_index();
}

// Each team has an mbarrier for each of its warps, and one for its barriers. A last one starts the second team.
enum { WARPS = (TEAM_SIZE + WARP - 1) / WARP };
FUNCTION local MBarrier *mbarrier_of(Team team, uint owner, uint warp) {
  return (local MBarrier *)(team.memory + MBARRIERS_AT) + (owner * (WARPS + 1) + warp);
}

#define sync_team(team, fences) \
  (TEAMS > 1 ? named_barrier(mbarrier_of(team, team_index(), WARPS), team_index(), TEAM_SIZE) : barrier(fences))

// With two teams, each warp has its own part of an exchange buffer, the warp buffer. After its last read of that, the
// warp arrives at its mbarrier, so that the same warp of the other team may prefetch into it.
FUNCTION void release_warp_buffer(Team team) {
  if (TEAMS > 1) mbarrier_arrive(mbarrier_of(team, team_index(), thread() / WARP));
}
FUNCTION void claim_next_warp_buffer(Team team) {
  const uint releases = team.step + team_index();  // the first team's second buffer is free from the start
  if (TEAMS > 1 && releases) mbarrier_wait(mbarrier_of(team, 1 - team_index(), thread() / WARP), WARP, releases);
}

// With PREFETCH, a team copies its next tile to local memory while it works on this one. A work-item reads back only
// what it asked for itself, so that takes no barrier. Only for points of 16 bytes.
FUNCTION local cx *prefetch_slot(Team team, int j) {
  return (local cx *)opaque_pointer(exchange_buffer(team) + first_prefetch_slot(thread())) + WARP * j;
}
FUNCTION void prefetch_point(Team team, int j, global const ulong2 *from, int hint) {
  copy_async((local ulong2 *)prefetch_slot(team, j), from, hint);
}
// With two teams the prefetch slots lie in the warp buffer. Call this before the first exchange overwrites them.
FUNCTION void sync_warp_buffer(Team team) {
  if (TEAMS == 1) return;
  if (WARPS_ARE_SUBGROUPS) sync_subgroup();
  else sync_team(team, CLK_LOCAL_MEM_FENCE);
}

// Tables that fit are copied to local memory: a read from there never queues behind a cache miss.
FUNCTION void copy_to_local(local Twiddle *to, global const Twiddle *from, uint count) {
  _Pragma("unroll 1") for (uint i = thread(); i < count * (uint)(sizeof(Twiddle) / 16); i += TEAM_SIZE)
    copy_async((local ulong2 *)to + i, (global const ulong2 *)from + i, CACHE_NORMAL);
}
FUNCTION Twiddle table_entry(local const Twiddle *copy, global const Twiddle *table, uint of_thread, uint of_entry) {
  if (LOCAL_TABLES) return ((local const Twiddle *)opaque_pointer(copy + of_thread))[of_entry];
  return (table + of_thread)[of_entry];
}
FUNCTION Twiddle twiddle(Team team, uint of_thread, uint of_entry) {
  return table_entry(team.memory + TWIDDLES_AT, team.twiddles, of_thread, of_entry);
}

// A kernel copies its own tables, and then calls these two on either side of its first prefetch. A lone team that
// starts late finds memory saturated, so it asks for its tables and its tile in one go. A second team asks for its
// tile after the first, which can then start sooner.
FUNCTION void await_first_turn(Team team) {
  const uint first = team_index() * (TWIDDLES / TEAMS), count = (TWIDDLES + team_index()) / TEAMS;
  if (LOCAL_TABLES) copy_to_local(team.memory + TWIDDLES_AT + first, team.twiddles + first, count);
  if (TEAMS > 1) {
    if (thread() <= WARPS) mbarrier_init(mbarrier_of(team, team_index(), thread()), WARP);
    if (get_local_id(0) == 0) mbarrier_init(mbarrier_of(team, TEAMS, 0), TEAM_SIZE);
    await_copies(), barrier(CLK_LOCAL_MEM_FENCE);
  }
  await_previous_kernel();
  if (team_index()) mbarrier_wait(mbarrier_of(team, TEAMS, 0), TEAM_SIZE, 1);
}
FUNCTION void await_tables(Team team) {
  if (TEAMS == 1) await_copies(), barrier(CLK_LOCAL_MEM_FENCE);
  else if (!team_index()) mbarrier_arrive(mbarrier_of(team, TEAMS, 0));
}
