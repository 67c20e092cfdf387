// A batch of forward transforms of complex floats, from and to natural order. The stages come from scops.fft.
//
// Layout     in and out are float2[transforms][LENGTH]. In the first and the last stage, register j of work-item t
//            holds point t + j TEAM_SIZE, so every access to memory is coalesced.
// Ownership  A group owns one transform.
// Cost       16 bytes and 5 log2(LENGTH) flops a point: bound by memory. Reference: numpy.fft.fft.
#include "transform.cl"

enum { LENGTH = POINTS * TEAM_SIZE };

SCALAR_KERNEL void transform(global const cx *restrict in, global cx *restrict out, global const Twiddle *twiddles) {
  local Twiddle memory[BUFFER];
  const Team team = team_at(memory, twiddles, 0);
  const uint first = get_group_id(0) * LENGTH + thread();
  cx v[POINTS];
  FOR(j, POINTS) v[j] = (in + first)[j * TEAM_SIZE];
  even_dft(v, POINTS, PLAIN, 0);
  FOR(s, LAST_STAGE) forward_stage(v, team, false, memory, s + 1);
  FOR(j, POINTS) (out + first)[j * TEAM_SIZE] = v[j];
}
