// How each SFT sees one point of the sky: the wave's arrival at the barycentre, its Doppler shift, and the responses.
// These are the formulas of geometry.py, in fixed point where floats are too short, so they need no FP64.
//
// Layout     A `long` is a fraction within -1/2 to 1/2, in units of 2^-64, so mul_hi multiplies two. Times are such
//            fractions of a unit that barycentring.py chooses. A Factor is a number of 128 bits, which turns a fraction
//            into a phase or another fixed-point number that may wrap. Vectors lie along J2000 axes.
// Ownership  A work-group of GROUP has one segment, and a work-item every GROUP-th of its SFTs.
// Defines    GROUP, a power of two.
// Cost       Some hundred operations for each SFT, once for all the templates of a point.
#include "scops.h"

#define QUARTER ((long)1 << 62)
#define TWICE_SUN_MASS 9.850981894e-6f  // 2 G M / c^3, in seconds
#define GRAZING 1.08e-5f  // au: the argument of the Shapiro delay at the Sun's limb
#define ONE_POLARISATION 1e-9f  // as in demodulation.py

typedef struct {  // at the middle of an SFT
  long time, position[3], velocity[3];  // the last two are 4 times the light time, and 4 times the share of c
  float from_sun[3], distance;  // a unit vector, and au
  float response[6];  // xx, xy, xz, yy, yz and zz, times the root of the SFT's weight
} Detector;
typedef struct { long towards[3]; float west[3], north[3]; } Point;  // the first is a quarter of the unit vector
typedef struct { ulong whole; long fraction; } Factor;
typedef struct { Factor phase[3], place[3]; ulong offset; } Spin;  // for f0, f1 and f2
typedef struct { long time, approach; } Arrival;  // a frequency is seen times 1 + approach

FUNCTION ulong scaled(Factor c, long x) { return c.whole * (ulong)x + (ulong)mul_hi(c.fraction, x); }

FUNCTION Arrival arrival_at(global const Detector *own, global const Point *point, float second) {
  Arrival arrival = {own->time, 0};
  float chord = 0;  // squared. Half of that is 1 + cosine, with no cancellation behind the Sun.
  FOR(k, 3) {
    arrival.time += mul_hi(own->position[k], point->towards[k]);
    arrival.approach += mul_hi(own->velocity[k], point->towards[k]);
    const float side = own->from_sun[k] + (float)point->towards[k] * 0x1p-62f;
    chord += side * side;
  }
  arrival.time += (long)(second * TWICE_SUN_MASS * log(fmax(0.5f * own->distance * chord, GRAZING)));
  return arrival;
}

FUNCTION ulong phase_of(global const Spin *spin, Arrival arrival) {
  ulong phase = 0;
  long power = arrival.time;
  FOR(k, 3) phase += scaled(spin->phase[k], power), power = mul_hi(power, arrival.time);
  return phase;
}

FUNCTION ulong place_of(global const Spin *spin, Arrival arrival) {  // among the SFT's bins
  ulong place = spin->offset;
  long power = QUARTER + (arrival.approach >> 2);
  FOR(k, 3) place += scaled(spin->place[k], power), power = mul_hi(power, arrival.time);
  return place;
}

FUNCTION float form(global const float *d, global const float *u, global const float *v) {
  return u[0] * (d[0] * v[0] + d[1] * v[1] + d[2] * v[2]) + u[1] * (d[1] * v[0] + d[3] * v[1] + d[4] * v[2])
       + u[2] * (d[2] * v[0] + d[4] * v[1] + d[5] * v[2]);
}

// The antenna patterns a and b, times a matrix whose rows are mixing.xy and mixing.zw.
FUNCTION float2 responses_of(global const Detector *own, global const Point *point, float4 mixing) {
  const float a = form(own->response, point->west, point->west) - form(own->response, point->north, point->north);
  const float b = 2 * form(own->response, point->west, point->north);
  return (float2)(mixing.x * a + mixing.y * b, mixing.z * a + mixing.w * b);
}

// Sums a a, b b and a b over the segment. The whole group must call it.
FUNCTION float4 products(global const Detector *detectors, global const Point *point, uint2 segment, float4 mixing,
                         local float4 *sums) {
  const uint me = (uint)get_local_id(0);
  float4 sum = 0;
  for (uint sft = segment.x + me; sft < segment.y; sft += GROUP) {
    const float2 r = responses_of(detectors + sft, point, mixing);
    sum += (float4)(r.x * r.x, r.y * r.y, r.x * r.y, 0.0f);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  sums[me] = sum;
  for (uint reach = GROUP / 2; reach; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < reach) sums[me] += sums[me + reach];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums[0];
}

// The mixing that makes a segment's two responses orthogonal and of norm root 2, so that 2F is |Fa|^2 + |Fb|^2. They
// are first turned to their principal axes, as the sums of nearly parallel patterns are too coarse for the weaker one.
// A polarisation that the segment does not see gets zeros. The whole group must call it.
FUNCTION float4 orthogonal_mixing(global const Detector *detectors, global const Point *point, uint2 segment,
                                  local float4 *sums) {
  const float4 plain = products(detectors, point, segment, (float4)(1.0f, 0.0f, 0.0f, 1.0f), sums);
  const float angle = 0.5f * atan2pi(2 * plain.z, plain.x - plain.y), c = cospi(angle), s = sinpi(angle);
  const float4 turned = products(detectors, point, segment, (float4)(c, s, -s, c), sums);
  if (turned.x == 0) return (float4)(0.0f);
  const float along = turned.z / turned.x, rest = turned.y - along * turned.z;
  const float strong = sqrt(2 / turned.x), weak = rest > ONE_POLARISATION * turned.x ? sqrt(2 / rest) : 0.0f;
  return (float4)(strong * c, strong * s, weak * (-s - along * c), weak * (c - along * s));
}

// What barycentring.py passes to a kernel that turns a method to a view. `second` is one second as a time.
#define VIEW_PARAMETERS global const Detector *restrict detectors, global const uint2 *restrict segments, \
  float second, global const Point *restrict points, uint point_number, uint f2_number
