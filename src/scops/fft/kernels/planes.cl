// The parts of an FFT that runs in three planes: in the Gaussian integers mod two primes below 2^29, and in FP32.
// A team transforms one plane at a time. The two primes share their code, so that it fits the instruction cache.
//
// Layout     Stage s has LENGTH / radix(s) butterflies for each of LANES transforms, whose points are stride(s) apart.
//            Between stages the points pass through the exchange buffer, where each has one element for all stages.
// Ownership  Work-item t has lane t % LANES, and one butterfly in each of rounds(s) rounds.
// Codelets   The generated codelets.h has these functions. Mod a prime, a twiddle w is in Montgomery's form.
//              multiply, multiply_conjugate, multiply_real  Any v times w, conj(w) or w.x, reduced.
//              centre                                       Reduces any v.
//              dft_of_size                                  Takes reduced points, and leaves them unreduced.
//            fft/planar/rings.py proves that none of them can overflow.
#include "scops.h"
#include "stages.h"

typedef int2 Point;    // in one plane; floats travel as their bits
typedef int4 Twiddle;  // two neighbouring points of a table
typedef struct { Point in[3]; } cx;

// `is_real` must be a constant. The planes are numbered 0 and 1 for the primes, and REAL for FP32.
enum { REAL = 2 };
typedef struct {
  bool is_real;
  uint number;
  uint modulus, minus_modulus, montgomery_factor;  // opaque, or NVRTC compiles long stretches once for each prime
} Plane;
FUNCTION Plane prime_plane(uint number) {
  const uint q = number ? SECOND_PRIME : FIRST_PRIME, factor = number ? SECOND_MONTGOMERY : FIRST_MONTGOMERY;
  const Plane plane = {false, number, opaque_value(q), opaque_value(-q), opaque_value(factor)};
  return plane;
}
FUNCTION Plane real_plane(void) {
  const Plane plane = {true, REAL, 0, 0, 0};
  return plane;
}
// A loop that no compiler unrolls or peels.
#define FOR_PRIMES(number) _Pragma("unroll 1") for (uint number = opaque_count(0); number < 2; number++)

FUNCTION int less_multiple(Plane plane, uint a, uint multiple) { return as_int(a + multiple * plane.minus_modulus); }
FUNCTION int rounded_mul_hi(int a, int b) { return signed_multiply_add_high(a, b, 1L << 31); }

// x / 2^32 mod q, within q / 2 of the true quotient.
FUNCTION int montgomery(Plane plane, long x) {
  return signed_multiply_add_high(as_int((uint)x * plane.montgomery_factor), plane.modulus, x);
}

// a times factor.x mod q, where factor.y is factor.x 2^32 / q. The first is near [0, q), and the second is centred.
FUNCTION int shoup(Plane plane, int a, int2 factor) {
  return less_multiple(plane, (uint)a * factor.x, mul_hi(a, factor.y));
}
FUNCTION int centred_shoup(Plane plane, int a, int2 factor) {
  return less_multiple(plane, (uint)a * factor.x, rounded_mul_hi(a, factor.y));
}

FUNCTION int halve(Plane plane, int a) { return (a >> 1) + (a & 1) * -(int)(plane.modulus >> 1); }

#include "codelets.h"
#include "team.cl"

FUNCTION Point conjugate(Plane plane, Point a) { return (Point)(a.x, plane.is_real ? as_int(-as_float(a.y)) : -a.y); }
FUNCTION Point times_minus_i(Plane plane, Point a) { return conjugate(plane, a.yx); }

// In natural order. `n` and `back` must be constants.
FUNCTION void dft(Plane plane, Point *v, int n, bool back) {
  dft_of_size(plane, v, n);
  if (back) FOR(j, MOST_RADIX / 2 + 1) if (j && 2 * j < n) {
    const Point other = v[n - j];
    v[n - j] = v[j], v[j] = other;
  }
}

enum { THREADS = TEAM_SIZE / LANES };  // for each lane
FUNCTION uint butterfly_of(int s, int round) {
  const uint n = thread() / LANES, own = n + sharers(s) * round;
  return sharers(s) == THREADS ? own : own + n / sharers(s) * sharers(s) * (rounds(s) - 1);
}
FUNCTION bool has_butterfly(int s, int round) {
  const int butterflies = LENGTH / radix(s);
  return round < rounds(s) && (THREADS * (round + 1) <= butterflies || butterfly_of(s, round) < butterflies);
}

// Point j of a butterfly has the element first_element(...)[j * element_step(s)].
FUNCTION uint padded(uint position) { return position + position / LAST_RADIX * PADDING; }
FUNCTION int element_step(int s) { return LANES * padded(stride(s)); }
FUNCTION local Point *first_element(Team team, int s, uint butterfly) {
  const uint element = butterfly / stride(s) * padded(stride(s) * radix(s)) + padded(butterfly % stride(s));
  return (local Point *)opaque_pointer((local Point *)exchange_buffer(team) + (LANES * element + thread() % LANES));
}

FUNCTION void put_points(const Point *v, Team team, int s, uint butterfly) {
  local Point *first = first_element(team, s, butterfly);
  FOR(j, MOST_RADIX) if (j < radix(s)) first[j * element_step(s)] = v[j];
}
FUNCTION void get_points(Point *v, Team team, int s, uint butterfly) {
  local const Point *first = first_element(team, s, butterfly);
  FOR(j, MOST_RADIX) if (j < radix(s)) v[j] = first[j * element_step(s)];
}

// Between the accesses of stage s and those of stage s + 1.
FUNCTION void sync_stages(int s) {
  if (stays_in_subgroup(s)) sync_subgroup();
  else barrier(CLK_LOCAL_MEM_FENCE);
}
