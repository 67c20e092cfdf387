// One launch tests the survivors of a chunk of candidates, and sieves the next chunk. Neither waits for the other, so
// the sieve's memory traffic hides behind the arithmetic.
//
// Layout     A chunk has a bitmap as in sieve.cl. `tested` is left cleared, and the next launch sieves into it.
//            `counters` has the count of survivors in two halves, that of reports, a flag, and a cursor for launches
//            with an even `tag` and one for the others. A report is the tag and the candidate's index in its chunk.
//            Those past `capacity` are only counted.
//            `memory` is a stack of STACK survivors, far more than a working sieve leaves: the flag says that it
//            overflowed. All of it but the first round's worth also serves to sieve a segment.
// Ownership  Groups claim steps from the cursor until none is left. Step n pushes the survivors of the n-th
//            GROUP x WORDS words, and one step in SPACING also sieves a segment. Survivors come off the stack in rounds
//            of LANES for each work-item. Less than a round waits for the next step, so none idles before the last.
// Output     Every survivor whose result agrees with a factor's in the bits of `mask`. The host tells the factors from
//            the near misses, which check the whole search.
// Registers  ptxas interleaves the lanes only if it has registers to spare. Otherwise the arithmetic waits for its own
//            results while other groups sieve.
// Defines    Those of sieve.cl; WORDS; LANES; STACK; SPACING; SLAB segments in a slab. SQUARINGS and DOUBLINGS, if
//            given, replace those parameters. "arithmetic.h" has ARITHMETIC_PARAMETERS, ARITHMETIC and
//            looks_like_factors.
#include "scops.h"
#include "sieve.cl"

// Bit n of DOUBLINGS belongs to the squaring that n more follow.
#ifdef SQUARINGS
#define EACH_SQUARING_BUT_LAST(n) _Pragma("unroll") for (int n = SQUARINGS - 1; n > 0; n--)
#else
#define EACH_SQUARING_BUT_LAST(n) _Pragma("unroll 1") for (int n = squarings - 1; n > 0; n--)
#define DOUBLINGS doublings
#endif
#include "arithmetic.h"

enum { ROUND = GROUP * LANES, USUAL = 8 };  // few words have more survivors than that, which need a loop
enum { SURVIVORS_LOW, SURVIVORS_HIGH, REPORTS, OVERFLOWED, CURSORS };

// `pushed` counts all that the group has ever pushed, and `popped` all that it has taken off.
FUNCTION void push_survivors(local uint *stack, local uint *pushed, uint popped, global uint *bitmap, uint length,
                             uint step) {
  const uint first = step * WORDS * GROUP + local_index();
  uint alive[WORDS], count = 0;
  FOR(j, WORDS) alive[j] = 32 * (first + j * GROUP) < length ? ~bitmap[first + j * GROUP] : 0;
  FOR(j, WORDS) {
    const uint n = first + j * GROUP;
    if (32 * n < length) bitmap[n] = 0;
    if (n == length / 32) alive[j] &= (1u << length % 32) - 1;
    count += popcount(alive[j]);
  }
  const uint height = atomic_add(pushed, count) - popped;
  if (height + count > STACK) return;
  local uint *top = stack + height;
  FOR(j, WORDS) {
    const uint base = opaque_value(32 * (first + j * GROUP));
    uint left = alive[j];
    FOR(n, USUAL) {
      const uint bit = 31 - clz(left);
      if (left) top[n] = base + bit;
      left &= (1u << bit % 32) - 1;
    }
#pragma unroll 1
    for (local uint *rest = top + USUAL; left; rest++) {
      const uint bit = 31 - clz(left);
      *rest = base + bit, left ^= 1u << bit;
    }
    top += popcount(alive[j]);
  }
}

// The three ends are indices into `primes`: two for sieve_segment, and the end of those for strike_slab.
SCALAR_KERNEL void search(global uint *tested, uint tested_length, uint tag, uint mask,
                          global uint *sieved, uint sieved_length, uint first_segment,
                          global const uint4 *primes, uint team_end, uint local_end, uint global_end, uint steps,
                          global uint *counters, global uint2 *reports, uint capacity, local uint *memory,
                          ARITHMETIC_PARAMETERS) {
  local uint claimed, pushed;
  local uint *stack = opaque_pointer(memory);
  const uint t = local_index();
  if (t == 0) pushed = 0, counters[CURSORS + 1 - tag % 2] = 0;
  uint popped = 0;
  for (bool is_last = false; !is_last;) {
    if (t == 0) claimed = atomic_inc(counters + CURSORS + tag % 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint step = claimed, segment = step / SPACING, slab = segment - segment % SLAB;
    is_last = step >= steps;
    if (step % SPACING == 0 && segment * SEGMENT < sieved_length) {
      const uint own = t + (step >> 31);  // t, but nothing that follows from it can be kept in registers for all steps
      sieve_segment(own, sieved + segment * (SEGMENT / 32), min(sieved_length - segment * SEGMENT, (uint)SEGMENT),
                    stack + ROUND, first_segment + segment, primes, team_end, local_end);
      strike_slab(own, sieved, slab * SEGMENT, min((slab + SLAB) * SEGMENT, sieved_length), first_segment + slab,
                  segment - slab, primes, local_end, global_end);
    }
    push_survivors(stack, &pushed, popped, tested, tested_length, step);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint height = pushed - popped;
    if (height > STACK) counters[OVERFLOWED] = 1, popped += height, height = 0;
#pragma unroll 1
    while (height >= (is_last ? 1 : ROUND)) {
      const uint count = min(height, (uint)ROUND);
      height -= count, popped += count;
      uint offsets[LANES];
      bool hits[LANES], any_hit = false;
      FOR(j, LANES) offsets[j] = stack[height + j * GROUP + t];  // past `count` it is any number, and is not reported
      looks_like_factors(hits, offsets, mask, ARITHMETIC);
      FOR(j, LANES) any_hit |= hits[j];
      if (any_hit) FOR(j, LANES) if (hits[j] && j * GROUP + t < count) {
        const uint slot = atomic_inc(counters + REPORTS);
        const uint offset = ((volatile local uint *)stack)[height + j * GROUP + t];  // read again to save a register
        if (slot < capacity) reports[slot] = (uint2)(tag, offset);
      }
    }
  }
  if (t == 0 && atomic_add(counters + SURVIVORS_LOW, popped) > ~popped) atomic_inc(counters + SURVIVORS_HIGH);
}
