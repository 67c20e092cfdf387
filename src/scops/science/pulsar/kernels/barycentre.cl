// Refers the terms of sums.cl to the barycentre from another point of the sky: phase = centre's phase + lever . shift.
//
// Layout     A term's entry in `levers` has the seconds that its lag gains for a unit of direction, as three floats,
//            and then its phase at the centre. `shift` is the change of direction times the frequency, in Hz. Their
//            product is at most some thousand turns, for which floats are enough.
// Ownership  A work-item writes the phase of one term.
// Cost       20 bytes a term, once for all the trials of a point.
#include "scops.h"

kernel void barycentre(global const uint4 *restrict levers, uint count, float east, float north, float outwards,
                       global uint *restrict terms) {
  const uint i = (uint)get_global_id(0);
  if (i >= count) return;
  const uint4 own = levers[i];
  const float turns = as_float(own.x) * east + as_float(own.y) * north + as_float(own.z) * outwards;
  terms[4 * i] = own.w + (as_uint((int)((turns - rint(turns)) * 0x1p31f)) << 1);
}
