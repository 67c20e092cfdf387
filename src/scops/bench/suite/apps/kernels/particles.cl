// The potential and the force at each particle, from those of its own cell and of the 26 around it in a periodic box:
//   w = charge[j] * 2^(-|d|^2) for d = place[i] - place[j];  potential[i] = sum of w;  force[i] = sum of 2 ln 2 w d.
//
// Layout     particles is float4[DEEP][DOWN][ACROSS][CROWD]: the place within the cell, whose side is SIDE, and the
//            charge. fields has the same layout: the force, and the potential.
// Ownership  A group owns a cell, and a work-item OWN of its particles, so that one read of local memory serves OWN
//            pairs. The group loads one neighbouring cell at a time, between two barriers.
// Defines    ACROSS, DOWN, DEEP, CROWD, OWN, SIDE.
// Cost       16 flops and an exp2 per pair: bound by FP32. Reference: fields_at() in particles.py.

#define GROUP (CROWD / OWN)
#define FOR_OWN(i) _Pragma("unroll") for (int i = 0; i < OWN; i++)

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void particles(
    global const float4 *restrict particles, global float4 *restrict fields, int first_cell) {
  local float4 others[CROWD];
  const int me = get_local_id(0), cell = first_cell + get_group_id(0);
  const int x = cell % ACROSS, y = cell / ACROSS % DOWN, z = cell / (ACROSS * DOWN);
  float4 own[OWN], sum[OWN];
  FOR_OWN(i) own[i] = particles[cell * CROWD + i * GROUP + me], sum[i] = 0.0f;

#pragma unroll 1
  for (int n = 0; n < 27; n++) {
    const int dx = n % 3 - 1, dy = n / 3 % 3 - 1, dz = n / 9 - 1;
    const int row = (z + dz + DEEP) % DEEP * DOWN + (y + dy + DOWN) % DOWN;
    const int neighbour = row * ACROSS + (x + dx + ACROSS) % ACROSS;
    const float4 shift = (float4)(dx * SIDE, dy * SIDE, dz * SIDE, 0.0f);
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_OWN(i) others[i * GROUP + me] = particles[neighbour * CROWD + i * GROUP + me] + shift;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
    for (int j = 0; j < CROWD; j++) {
      const float4 other = others[j];
      FOR_OWN(i) {
        const float a = own[i].x - other.x, b = own[i].y - other.y, c = own[i].z - other.z;
        const float w = other.w * exp2(-(a * a + b * b + c * c));
        sum[i].x += w * a, sum[i].y += w * b, sum[i].z += w * c, sum[i].w += w;
      }
    }
  }
  FOR_OWN(i) fields[cell * CROWD + i * GROUP + me] = (float4)(2 * M_LN2_F * sum[i].xyz, sum[i].w);
}
