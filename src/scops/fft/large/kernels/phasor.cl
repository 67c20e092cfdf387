// exp(-2 pi i phase / 2^32), to 1e-7. A phase in fixed point wraps exactly, and needs neither FP64 nor a table.
#ifndef PHASOR_CL
#define PHASOR_CL
#include "scops.h"

FUNCTION float2 phasor(uint phase) {
  // The nearest quarter turn is exact. Least-squares polynomials cover the rest, x quarter turns with |x| <= 1/2.
  const float x = (float)as_int(phase << 2) * 0x1p-32f, xx = x * x;
  const float sine = x * (1.57079625f + xx * (-0.645961642f + xx * (0.0796669945f + xx * -0.00457377965f)));
  const float cosine = 1 + xx * (-1.23370051f + xx * (0.253668636f + xx * (-0.0208565034f + xx * 0.000896678597f)));
  const uint quarter = phase + 0x20000000, next = quarter + 0x40000000;
  const bool is_odd = (quarter & 0x40000000) != 0;
  return (float2)(as_float(as_uint(is_odd ? sine : cosine) ^ (next & 0x80000000)),
                  as_float(as_uint(is_odd ? cosine : sine) ^ (~quarter & 0x80000000)));
}
#endif
