// Phases are fixed-point numbers in units of 2^-64 cycles. They wrap by themselves, and need no FP64.
#include "scops.h"

FUNCTION float2 turned_back(float2 a, ulong phase) {  // a exp(-2 pi i phase)
  const float angle = (float)as_int((uint)(phase >> 32)) * (M_PI_F * 0x1p-31f);
  const float c = native_cos(angle), s = native_sin(angle);
  return (float2)(a.x * c + a.y * s, a.y * c - a.x * s);
}
