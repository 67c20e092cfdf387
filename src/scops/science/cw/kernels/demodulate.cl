// 2F of one segment, for templates (i, j) of frequency and spin-down. Where the template lies at the place K + d among
// an SFT's whitened bins z, with a whole K, that SFT gives
//   Q = exp(-2 pi i phase) sum of (-1)^k z[k] sinc(K + d - k)
//     = exp(-2 pi i (phase + K / 2)) sin(pi d) / pi  sum of z[K + n] / (d - n),   for n from 1 - SIDE to SIDE,
// and 2F = |sum of a Q|^2 + |sum of b Q|^2, as the responses a and b are orthogonal and scaled.
//
// Layout     bins is float2[SFTs][row]. A segment is its first SFT and the one after its last. two_f is
//            float[spin-downs][segments][width], of which `count` frequencies are written.
// Ownership  A work-item has one template and one segment; its axes are frequency, segment and spin-down. For
//            find_tracks, which runs once for each view, see barycentre.cl.
// Defines    SIDE; FRACTION_BITS of a place; GROUP.
// Cost       About 150 operations for each template and SFT, on bins that neighbours share: bound by arithmetic.
#include "barycentre.cl"
#include "phase.cl"

typedef struct { ulong first, for_frequency, for_spindown; } Linear;
typedef struct { Linear phase, place; } Track;

FUNCTION ulong value_at(Linear line, uint i, uint j) {
  return line.first + line.for_frequency * i + line.for_spindown * j;
}

// For each f2, `spins` has the first template, the step of the frequency, and that of the spin-down.
ANY_SCALAR_KERNEL void find_tracks(VIEW_PARAMETERS, global const Spin *restrict spins, global Track *restrict tracks,
                                   global float2 *restrict responses) {
  local float4 sums[GROUP];
  global const Point *point = points + point_number;
  const uint2 segment = segments[get_group_id(0)];
  const float4 mixing = orthogonal_mixing(detectors, point, segment, sums);
  spins += 3 * f2_number;
  for (uint sft = segment.x + (uint)get_local_id(0); sft < segment.y; sft += GROUP) {
    const Arrival arrival = arrival_at(detectors + sft, point, second);
    const Linear phase = {phase_of(spins, arrival), phase_of(spins + 1, arrival), phase_of(spins + 2, arrival)};
    const Linear place = {place_of(spins, arrival), place_of(spins + 1, arrival), place_of(spins + 2, arrival)};
    tracks[sft].phase = phase, tracks[sft].place = place;
    responses[sft] = responses_of(detectors + sft, point, mixing);
  }
}

kernel void demodulate(global const float2 *restrict bins, uint row, global const Track *restrict tracks,
                       global const float2 *restrict responses, global const uint2 *restrict segments,
                       uint first_frequency, uint first_spindown, uint count, uint width,
                       global float *restrict two_f) {
  const uint me = (uint)get_global_id(0), i = first_frequency + me, j = first_spindown + (uint)get_global_id(2);
  if (me >= count) return;
  const uint2 segment = segments[get_global_id(1)];
  float2 fa = 0, fb = 0;
  for (uint sft = segment.x; sft < segment.y; sft++) {
    const ulong place = value_at(tracks[sft].place, i, j), whole = place >> FRACTION_BITS;
    // Its last bit is set, so that neither d nor 1 - d is ever 0.
    const float d = (float)(((uint)(place >> (FRACTION_BITS - 24)) & 0xffffff) | 1) * 0x1p-24f;
    global const float2 *z = bins + (sft * row + (uint)whole);
    float2 sum = 0;
    FOR(n, SIDE) {  // one reciprocal serves two bins
      const float below = d + (float)n, above = d - (float)(n + 1);
      sum += (z[-n] * above + z[n + 1] * below) * native_recip(below * above);
    }
    const float2 q = turned_back(sum * (sinpi(d) * M_1_PI_F), value_at(tracks[sft].phase, i, j) + (whole << 63));
    fa += responses[sft].x * q, fb += responses[sft].y * q;
  }
  two_f[(get_global_id(2) * get_global_size(1) + get_global_id(1)) * width + me] = dot(fa, fa) + dot(fb, fb);
}
