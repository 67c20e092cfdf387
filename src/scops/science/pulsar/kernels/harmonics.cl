// The sums of the H-test, for trials near one spin: for k = 1 .. HARMONICS, the sum over photons of
//   weight exp(-2 pi i k (phase + shift.x time + shift.y time^2 / 2)).
//
// Layout     A phase is a fraction of a turn in 32 bits, which the host has reduced in FP64. Times are shares of the
//            span, and shifts are of a turn or so over it: floats are enough. sums is float2[trials][HARMONICS][lanes].
// Ownership  A work-item owns one lane of one trial, which is every lanes-th photon. The host adds the lanes up.
// Defines    HARMONICS.
#include "phasor.cl"

SCALAR_KERNEL void sum_harmonics(global const uint *phases, global const float2 *times_and_weights, uint count,
                                 global const float2 *shifts, global float2 *sums) {
  const uint lane = get_global_id(0), lanes = get_global_size(0), trial = get_global_id(1);
  const float2 shift = shifts[trial];
  float2 sum[HARMONICS];
  FOR(k, HARMONICS) sum[k] = 0;
  for (uint i = lane; i < count; i += lanes) {
    const float time = times_and_weights[i].x, turns = time * (shift.x + 0.5f * shift.y * time);
    const float2 first = phasor(phases[i] + (as_uint((int)((turns - rint(turns)) * 0x1p31f)) << 1));
    float2 term = times_and_weights[i].y * first;
    FOR(k, HARMONICS) {
      sum[k] += term;
      term = (float2)(term.x * first.x - term.y * first.y, term.x * first.y + term.y * first.x);
    }
  }
  FOR(k, HARMONICS) sums[(trial * HARMONICS + k) * lanes + lane] = sum[k];
}
