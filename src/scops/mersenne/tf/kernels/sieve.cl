// Strikes the candidates that a small prime divides out of a bitmap.
//
// Layout   Bit i of a span stands for its i-th candidate, f = first + 9240 p i, and a set bit is struck out. A span is
//          cut into segments of SEGMENT bits.
//          A prime s is a uint4: x = s; y = the first i that it strikes, as a fraction of s in 32 bits; z and w = the
//          high and low half of (-SEGMENT mod s) / s. Fractions wrap by themselves, so no segment needs a division, and
//          nothing is carried from one to the next. y stands half a unit high, which absorbs all truncation while
//          s < 2^29 and a span has under 2^32 segments. AHEAD x GROUP entries after the table may be read.
// Defines  GROUP work-items in a group, 1 or a multiple of 32; SEGMENT, a multiple of 32; AHEAD primes that a work-item
//          loads at a time. `t` is always a work-item's index in its group.
#include "scops.h"

enum { TEAM = 32, RUN = 8 };  // work-items that share a small prime; their marks from one test to the next

FUNCTION uint inverse_mod(uint a, uint s) {
  int before = 0, now = 1;
  for (uint b = s; a > 1;) {
    const uint quotient = b / a, rest = b % a;
    const int next = before - (int)quotient * now;
    b = a, a = rest, before = now, now = next;
  }
  return now < 0 ? now + s : now;
}

// Once for an exponent. `roots` gets -1 / (9240 p) mod s.
kernel void prepare_primes(global const uint *values, uint count, uint exponent, global uint4 *primes,
                           global uint *roots) {
  const uint n = get_global_id(0);
  if (n >= count) return;
  const uint s = values[n];
  const ulong shift = (ulong)(s - 1 - (SEGMENT - 1) % s) << 32;
  primes[n] = (uint4)(s, 0, (uint)(shift / s), (uint)((shift % s << 32) / s));
  roots[n] = s - inverse_mod(9240UL * exponent % s, s);
}

// Once for a span, whose first candidate is 2^32 high + low.
kernel void begin_span(global uint4 *primes, global const uint *roots, uint count, ulong high, uint low) {
  const uint n = get_global_id(0);
  if (n >= count) return;
  const ulong s = primes[n].x, i = (high % s << 32 | low) % s * roots[n] % s;
  primes[n].y = ((2 * i + 1) << 31) / s;
}

// Counted from the segment's start.
FUNCTION uint first_strike(uint4 prime, uint segment) {
  return mul_hi(prime.y + segment * prime.z + mul_hi(segment, prime.w), prime.x);
}

FUNCTION void mark(local uint *words, uint byte, uint bit) {
  local uint *word = (local uint *)((local char *)words + byte);
  if (GROUP == 1) *word |= bit;
  else atomic_or(word, bit);
}

// A team strides by whole words, so each work-item keeps its bit. Its last marks may pass the end, and then go to a
// spare word of its own.
FUNCTION void strike_in_teams(uint t, local uint *words, uint segment, global const uint4 *primes, uint end) {
  const uint lane = t % TEAM, spare = SEGMENT / 8 + 4 * lane;
#pragma unroll 1
  for (uint n = t / TEAM; n < end; n += GROUP / TEAM) {
    const uint4 prime = primes[n];
    const uint i = first_strike(prime, segment) + lane * prime.x, bit = 1u << i % 32, step = opaque_value(4 * prime.x);
    uint byte = i / 32 * 4;
#pragma unroll 1
    for (const int last = SEGMENT / 8 - (RUN - 1) * step; (int)byte < last;)
      FOR(j, RUN) mark(words, byte, bit), byte = opaque_value(byte + step);
    byte = min(byte, spare);
#pragma unroll 1
    do FOR(j, 4) mark(words, byte, bit), byte = min(byte + step, spare);
    while (byte < SEGMENT / 8);
  }
}

// Working out all the first strikes at once makes a work-item wait for its loads only once.
FUNCTION void strike_alone(uint t, local uint *words, uint segment, global const uint4 *primes, uint begin, uint end) {
  const uint one = 1 + (t >> 31);  // a plain 1 would be loaded again for each mark
#pragma unroll 1
  for (uint n = begin + t; n < end; n += AHEAD * GROUP) {
    uint4 prime[AHEAD];
    uint first[AHEAD];
    global const uint4 *own = primes + n;
    FOR(j, AHEAD) prime[j] = own[j * GROUP];
    FOR(j, AHEAD) first[j] = opaque_value(first_strike(prime[j], segment));
    FOR(j, AHEAD) if (n + j * GROUP < end) {
#pragma unroll 1
      for (uint i = first[j]; i < SEGMENT; i += prime[j].x) mark(words, i >> 3 & ~3, one << i % 32);
    }
  }
}

// A whole group sieves one segment in `words`, which has TEAM to spare, and adds the first `length` bits to `bitmap`.
// It takes the primes before index `end`, and shares those before `team_end` in teams.
FUNCTION void sieve_segment(uint t, global uint *bitmap, uint length, local uint *words, uint segment,
                            global const uint4 *primes, uint team_end, uint end) {
#pragma unroll 1
  for (uint n = t; n < SEGMENT / 32; n += GROUP) words[n] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (GROUP > 1) strike_in_teams(t, words, segment, primes, team_end);
  strike_alone(t, words, segment, primes, GROUP > 1 ? team_end : 0, end);
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (uint n = t; 32 * n < length; n += GROUP) atomic_or(bitmap + n, words[n]);
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Primes that would miss most segments strike global memory directly, in a slab of as many segments as stay in the
// cache. It has the bits from `start` to before `stop`, and begins with `segment`. Each of its segments brings a group,
// which takes that `share` of the primes from index `begin` to before `end`.
FUNCTION void strike_slab(uint t, global uint *bitmap, uint start, uint stop, uint segment, uint share,
                          global const uint4 *primes, uint begin, uint end) {
  const uint stride = (stop - start + SEGMENT - 1) / SEGMENT * GROUP;
#pragma unroll 1
  for (uint n = begin + share * GROUP + t; n < end; n += AHEAD * stride) {
    uint4 prime[AHEAD];
    uint first[AHEAD];
    FOR(j, AHEAD)
      prime[j] = as_uint4(load_hinted((global const ulong2 *)primes + min(n + j * stride, end), CACHE_DROP));
    FOR(j, AHEAD) first[j] = opaque_value(start + first_strike(prime[j], segment));
    FOR(j, AHEAD) if (n + j * stride < end) {
#pragma unroll 1
      for (uint i = first[j]; i < stop; i += prime[j].x) atomic_or(bitmap + i / 32, 1u << i % 32);
    }
  }
}
