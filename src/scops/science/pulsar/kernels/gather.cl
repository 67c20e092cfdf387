// The `load` of an FFT (pass.cl of scops.fft.large) whose input is mostly zero, and is never laid out in memory.
//
// Layout     sums is float2[trials][slots], the occupied bins in the order of who holds them. For each work-item of a
//            transform, `held` has a bit for each of its registers that is occupied, and its first slot.
FUNCTION void load(cx *v, local void *spare, global const uint2 *held, global const cx *sums, uint slots) {
  const uint2 mine = held[tile_number() * TEAM_SIZE + thread()];
  uint slot = transform_number() * slots + mine.y;
  FOR(j, POINTS) {
    v[j] = zero();
    if (mine.x >> j & 1) v[j] = sums[slot++];
  }
}
