// The `store` of an FFT (pass.cl of scops.fft.large) that keeps only the highest value of each tile.
//
// Layout     A point holds VALUES values: its power, or two neighbours of a real spectrum. Points are counted from
//            `lead` below zero frequency, and only the first `width` count. peaks is uint2[trials][GROUPS]: a value as
//            a float, and its place among the values counted. A tile with no positive value gets 0.
// Ownership  The work-item with the highest value writes the tile's peak. Values within 2^-13 of each other may tie.
// Defines    VALUES.
FUNCTION uint counted_place(int j, uint lead) { return (output_index(j) + lead) % LENGTH; }
FUNCTION float highest_of(cx a) { return VALUES == 2 ? fmax(a.x, a.y) : a.x * a.x + a.y * a.y; }

FUNCTION void store(cx *v, local void *spare, global uint2 *peaks, uint first_trial, uint lead, uint width) {
  float values[POINTS], best = 0;
  FOR(j, POINTS) values[j] = counted_place(j, lead) < width ? highest_of(v[j]) : 0, best = fmax(best, values[j]);
  local uint *leader = (local uint *)spare;
  const uint bid = (as_uint(best) & 0x7ffffc00) | thread();  // positive floats are ordered like their bits
  barrier(CLK_LOCAL_MEM_FENCE);
  if (thread() == 0) *leader = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_max(leader, bid);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (*leader == bid) {
    uint place = 0;
    FOR(j, POINTS) if (values[j] == best) place = VALUES * counted_place(j, lead) + (VALUES == 2 && v[j].y == best);
    peaks[(first_trial + transform_number()) * GROUPS + tile_number()] = (uint2)(as_uint(best), place);
  }
}
