// The occupied bins of the input of an FFT, for a run of trials:
//   sums[trial][slot] = sum over the slot's terms of amplitude exp(-2 pi i (phase + band per_band + step per_step)).
//
// Layout     A slot's terms are terms[starts[slot] .. starts[slot + 1] - 1]. Phases are fractions of a turn in 32 bits,
//            which the host has reduced in FP64. Trials count through the steps of one band, and then the next.
// Ownership  A work-item owns one slot of one trial, so sums need no atomics and always come out the same.
// Cost       16 bytes a term and 12 a slot: bound by memory.
#include "phasor.cl"

SCALAR_KERNEL void sum_terms(global const uint *restrict starts, global const uint4 *restrict terms,
                             global float2 *restrict sums, uint slots, uint band, uint step, uint steps) {
  const uint slot = get_global_id(0), trial = get_global_id(1);
  await_previous_kernel();
  if (slot >= slots) return;
  step += trial;
  if (step >= steps) band += step / steps, step %= steps;
  float2 sum = 0;
  _Pragma("unroll 1") for (uint i = starts[slot], end = starts[slot + 1]; i < end; i++) {
    const uint4 term = terms[i];  // phase, per_band, per_step, amplitude
    sum += as_float(term.w) * phasor(term.x + band * term.y + step * term.z);
  }
  sums[trial * slots + slot] = sum;
}
