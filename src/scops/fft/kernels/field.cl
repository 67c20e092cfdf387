// What fp64.cl and ntt.cl each provide, for a number type `cx` in which w_n is the root of unity of order n, and a type
// `Twiddle` of the same size, which is a `cx` made ready for products:
//
//   zero, copy_of, conjugate, conjugate_if (0 or 1), twiddle_of, value_of, mul, mul_conjugate (a conj(b)), and
//   turn (a w_32^e, for a constant e).
//   even_dft(v, n, how, o)    A DFT of up to 32 points in registers, in natural order:
//                             v[j] <- sum over i of v[i] (o w_n^j)^i. The "twist" o stands for the twiddles between
//                             the stages of a longer FFT, and is given as o[l] = o^twist_power(l).
//                             HAS_SHORT_TWISTS says that these are few, so that changing them costs little.
//   odd_dft(v)                A plain one of FIRST_ODD points.
//   scale_back_dft(v, n, o, f)  Prepares v and o so that the next TWISTED | BACK DFT is also multiplied by conj(f).
//   unit_of, with_unit        A point as UNITS pieces of 64 bits.
//   load_point, store_point   The point at base + offset of an array of STORED_POINTS.
//
// Sizes and options must be constants.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#include "scops.h"
#include "stages.h"

enum {
  PLAIN = 0,
  TWISTED = 1,      // otherwise o = 1
  BACK = 2,         // conjugate o and w_n
  SIGNED = 4,       // the upper half of the inputs stands for i - n ...
  MIDDLE_HIGH = 8,  // ... except i = n / 2
  TURNED = 16,      // times e: with TWISTED alone, the twist is o w_32^e
};

FUNCTION int reverse_bits(int i, int n) {  // of i < n, a power of two up to 32
  return (i % 2 * 16 + (i & 2) * 4 + (i & 4) + (i & 8) / 4 + i / 16) * n / 32;
}

// Where radix-2 butterflies leave output j.
FUNCTION int output_register(int j, int n, int how) { return reverse_bits(how & BACK ? (n - j) % n : j, n); }

#include "chosen_field.h"

// The first stage's DFT, by the prime-factor method. Input i is twisted by the power i mod FIRST_EVEN. With SIGNED,
// inputs i and -i have opposite powers.
FUNCTION void first_dft(cx *v, int how, const Twiddle *o) {
  cx x[FIRST_ODD][FIRST_EVEN];
  FOR(i, FIRST_RADIX) x[i % FIRST_ODD][i % FIRST_EVEN] = copy_of(v[i]);
  FOR(i, FIRST_ODD) even_dft(x[i], FIRST_EVEN, 2 * i < FIRST_ODD ? how | MIDDLE_HIGH : how, o);
  FOR(k, FIRST_EVEN) {
    cx y[FIRST_ODD];
    FOR(i, FIRST_ODD) y[i] = copy_of(x[i][k]);
    if (FIRST_ODD > 1) odd_dft(y);
    FOR(j, FIRST_ODD) v[(FIRST_EVEN * (how & BACK ? FIRST_ODD - j : j) + FIRST_ODD * k) % FIRST_RADIX] = copy_of(y[j]);
  }
}
