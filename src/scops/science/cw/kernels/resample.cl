// Samples one segment at even steps of the barycentre's time, where a star's tone has no Doppler shift:
//   series[n] = exp(-2 pi i n heterodyne)  sum, over the SFTs that cover sample n, of response times strain.
// A second spin-down is taken out too. The detectors are added here, so a spin-down takes two FFTs however
// many there are.
//
// Layout     strains is float2[the segment's SFTs][1 << LOG_LENGTH]: coefficients of periodic cubic B-splines, from
//            load_bins.cl, which also describes `middles`. series is float2[segments][2][samples], for the responses a
//            and b. No stretch starts over `slack` samples before an earlier one, or has more than `longest`.
// Ownership  A work-item writes one sample of both series. For find_stretches, which runs once for each view, see
//            barycentre.cl.
// Defines    LOG_LENGTH, FRACTION_BITS, GROUP.
// Cost       4 cached loads for each sample and detector, once for all spin-downs.
#include "barycentre.cl"
#include "phase.cl"

typedef struct {
  ulong time, step;  // of its first sample and to the next, in units of 2^-64 of the SFT's duration
  ulong phase, phase_step;  // of the second spin-down, likewise
  float a, b;
  int first, count;  // samples
} Stretch;

typedef struct {  // for one f2
  Spin middle, step;  // of the first slice, and of the frequency
  Factor samples;  // from a time, in units of 2^-32
  Factor slopes[2];  // from a time, the phase that the first spin-down and its step add to each sample
  Factor rate;  // from a time squared, that which f2 adds
  long interval, half_sft, step_at_rest;  // two times, and a Stretch's step without the Doppler shift
} Sampling;

// A segment's samples count from `slack` before the start of its first SFT. The slopes are those of load_series.cl.
ANY_SCALAR_KERNEL void find_stretches(VIEW_PARAMETERS, global const Sampling *restrict samplings, int slack,
                                      global Stretch *restrict stretches, global ulong2 *restrict middles,
                                      global ulong2 *restrict slopes) {
  local float4 sums[GROUP];
  global const Point *point = points + point_number;
  global const Sampling *grid = samplings + f2_number;
  const uint2 segment = segments[get_group_id(0)];
  const float4 mixing = orthogonal_mixing(detectors, point, segment, sums);
  const Arrival earliest = arrival_at(detectors + segment.x, point, second);
  const long origin = earliest.time - grid->half_sft - mul_hi(grid->half_sft, earliest.approach)
                    + grid->interval / 2 - slack * grid->interval;
  if (get_local_id(0) == 0)
    slopes[get_group_id(0)] = (ulong2)(scaled(grid->slopes[0], origin), scaled(grid->slopes[1], origin));
  for (uint sft = segment.x + (uint)get_local_id(0); sft < segment.y; sft += GROUP) {
    const Arrival arrival = arrival_at(detectors + sft, point, second);
    middles[sft] = (ulong2)(place_of(&grid->middle, arrival), place_of(&grid->step, arrival));
    const long x = arrival.time, v = arrival.approach, reach = grid->half_sft + mul_hi(grid->half_sft, v);
    const ulong start = scaled(grid->samples, x - reach - origin), end = scaled(grid->samples, x + reach - origin);
    const ulong late = (0 - start) << 32;  // the share of an interval from the start to the first sample
    Stretch own;
    own.first = (int)((start + 0xffffffffu) >> 32), own.count = (int)((end + 0xffffffffu) >> 32) - own.first;
    long step = grid->step_at_rest;
    FOR(k, 3) step = grid->step_at_rest - mul_hi(step, v);  // over 1 + v, to the third order
    own.step = (ulong)step, own.time = mul_hi(late, own.step);
    // Within one SFT, f2 only shifts the frequency.
    const long square = mul_hi(x, x), from_middle = (long)mul_hi(late, (ulong)grid->interval) - reach;
    own.phase = scaled(grid->middle.phase[2], mul_hi(square, x + 3 * from_middle));
    own.phase_step = scaled(grid->rate, square);
    const float2 responses = responses_of(detectors + sft, point, mixing) * ((float)step * 0x1p-64f);
    own.a = responses.x, own.b = responses.y;
    stretches[sft] = own;
  }
}

FUNCTION float2 spline_at(global const float2 *points, ulong time) {
  const uint last = (1 << LOG_LENGTH) - 1, k = (uint)(time >> (64 - LOG_LENGTH));
  const float x = (float)(uint)(time >> (32 - LOG_LENGTH)) * 0x1p-32f, y = 1 - x;
  return points[(k - 1) & last] * (y * y * y * (1.0f / 6))
       + points[k] * (2.0f / 3 + x * x * (0.5f * x - 1))
       + points[(k + 1) & last] * (2.0f / 3 + y * y * (0.5f * y - 1))
       + points[(k + 2) & last] * (x * x * x * (1.0f / 6));
}

kernel void resample(global const float2 *restrict strains, global const Stretch *restrict stretches, int longest,
                     int slack, global const ulong2 *restrict middles, uint first_bin, uint frequency, ulong heterodyne,
                     uint segment, uint first_sft, uint end_sft, int samples, global float2 *restrict series) {
  const int n = (int)get_global_id(0);
  if (n >= samples) return;
  uint low = first_sft;
  for (uint high = end_sft; low < high;) {
    const uint between = (low + high) / 2;
    if (stretches[between].first + longest + slack <= n) low = between + 1;
    else high = between;
  }
  float2 a = 0, b = 0;
  for (; low < end_sft && stretches[low].first <= n + slack; low++) {
    const Stretch own = stretches[low];
    if (n < own.first || n - own.first >= own.count) continue;
    const ulong time = own.time + own.step * (uint)(n - own.first);
    const ulong bin = first_bin + ((middles[low].x + middles[low].y * frequency) >> FRACTION_BITS);
    const float2 shifted = spline_at(strains + ((size_t)(low - first_sft) << LOG_LENGTH), time);
    const ulong second = own.phase + own.phase_step * (uint)(n - own.first);
    const float2 strain = turned_back(shifted, heterodyne * (uint)n + second - bin * time);
    a += own.a * strain, b += own.b * strain;
  }
  series += (size_t)(2 * segment) * samples + n;
  series[0] = a, series[samples] = b;
}
