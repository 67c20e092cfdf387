// Samples one segment at even steps of the barycentre's time, where a star's tone has no Doppler shift:
//   series[n] = exp(-2 pi i n heterodyne)  sum, over the SFTs that cover sample n, of response times strain.
// A second spin-down is taken out too. The detectors are added here, so a spin-down takes two FFTs however
// many there are.
//
// Layout     strains is float2[the segment's SFTs][1 << LOG_LENGTH]: coefficients of periodic cubic B-splines, from
//            load_bins.cl, which also describes `middles`. series is float2[segments][2][samples], for the responses a
//            and b. A segment's stretches are sorted by their first sample, and none has more than `longest`.
// Ownership  A work-item writes one sample of both series.
// Defines    LOG_LENGTH, FRACTION_BITS.
// Cost       4 cached loads for each sample and detector, once for all spin-downs.
#include "phase.cl"

typedef struct {
  ulong time, step;  // of its first sample and to the next, in units of 2^-64 of the SFT's duration
  ulong phase, phase_step;  // of the second spin-down, likewise
  float a, b;
  int first, count;  // samples
  uint sft, unused;
} Stretch;

FUNCTION float2 spline_at(global const float2 *points, ulong time) {
  const uint last = (1 << LOG_LENGTH) - 1, k = (uint)(time >> (64 - LOG_LENGTH));
  const float x = (float)(uint)(time >> (32 - LOG_LENGTH)) * 0x1p-32f, y = 1 - x;
  return points[(k - 1) & last] * (y * y * y * (1.0f / 6))
       + points[k] * (2.0f / 3 + x * x * (0.5f * x - 1))
       + points[(k + 1) & last] * (2.0f / 3 + y * y * (0.5f * y - 1))
       + points[(k + 2) & last] * (x * x * x * (1.0f / 6));
}

kernel void resample(global const float2 *restrict strains, global const Stretch *restrict stretches, int longest,
                     global const ulong2 *restrict middles, uint first_bin, uint frequency, ulong heterodyne,
                     uint segment, uint first_sft, uint end_sft, int samples, global float2 *restrict series) {
  const int n = (int)get_global_id(0);
  if (n >= samples) return;
  uint low = first_sft;
  for (uint high = end_sft; low < high;) {
    const uint between = (low + high) / 2;
    if (stretches[between].first + longest <= n) low = between + 1;
    else high = between;
  }
  float2 a = 0, b = 0;
  for (; low < end_sft && stretches[low].first <= n; low++) {
    const Stretch own = stretches[low];
    if (n - own.first >= own.count) continue;
    const ulong time = own.time + own.step * (uint)(n - own.first);
    const ulong bin = first_bin + ((middles[own.sft].x + middles[own.sft].y * frequency) >> FRACTION_BITS);
    const float2 shifted = spline_at(strains + ((size_t)(own.sft - first_sft) << LOG_LENGTH), time);
    const ulong second = own.phase + own.phase_step * (uint)(n - own.first);
    const float2 strain = turned_back(shifted, heterodyne * (uint)n + second - bin * time);
    a += own.a * strain, b += own.b * strain;
  }
  series += (size_t)(2 * segment) * samples + n;
  series[0] = a, series[samples] = b;
}
