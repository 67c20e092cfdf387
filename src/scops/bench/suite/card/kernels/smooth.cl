// A short kernel of the usual sort, whose compilation is timed:
//   out[i] = SCALE sqrt(in[i - 1] + 2 in[i] + in[i + 1] + 4 OFFSET),  round a ring of GROUP floats.
//
// Ownership  One group. A work-item writes one float.
// Defines    GROUP; OFFSET and SCALE, random numbers that make both the text and the code new to every cache.
kernel void smooth(global const float *in, global float *out) {
  local float ring[GROUP];
  const uint i = get_local_id(0);
  ring[i] = in[i] + OFFSET;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = sqrt(ring[(i + GROUP - 1) % GROUP] + 2 * ring[i] + ring[(i + 1) % GROUP]) * SCALE;
}
