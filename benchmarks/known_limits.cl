// Kernels that are built to have one limit each.
//
// Layout     Every array is flat. A chain's result is out[i], from a start that depends on i % 1024 alone.
// Ownership  A work-item writes one element, and shares nothing except in pull_together.
// Cost       Given with each kernel. The references are in limited_workloads.py.

#define CHAINS _Pragma("unroll") for (int chain = 0; chain < 4; chain++)
#define EIGHT_TIMES _Pragma("unroll") for (int repeat = 0; repeat < 8; repeat++)

// 12 bytes for one operation, from work-items that live for a moment.
kernel void triad(global float *a, global const float *b, global const float *c) {
  const size_t i = get_global_id(0);
  a[i] = b[i] + 0.5f * c[i];
}

// Reads alone, from groups that all start at once and stay to the end.
kernel void stride_sum(global const uint4 *data, global uint *sums, uint length) {
  uint4 sum = 0;
  for (uint i = get_global_id(0); i < length; i += get_global_size(0)) sum += data[i];
  sums[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
}

// x * x + c near c = 1/4 creeps towards its fixed point, so the result shows how many steps were taken.
kernel void square_floats(global float *out, int turns) {
  const float c = 0.25f - (get_global_id(0) % 1024) * 0x1p-24f;
  float x[4] = {0.0f, 0.1f, 0.2f, 0.3f};
  for (int turn = 0; turn < turns; turn++) EIGHT_TIMES CHAINS x[chain] = x[chain] * x[chain] + c;
  out[get_global_id(0)] = x[0] + x[1] + x[2] + x[3];
}

// FP32 again, with barriers, local memory and one wave of groups.
kernel void pull_together(global const float *places, global float *pulls, int count) {
  local float tile[128];
  const float mine = places[get_global_id(0) % count];
  float pull = 0.0f;
  for (int start = 0; start < count; start += 128) {
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[get_local_id(0)] = places[start + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int other = 0; other < 128; other++) {
      const float apart = tile[other] - mine;
      float series = 1.0f;
      EIGHT_TIMES series = (series * apart + 0.25f) * apart + 1.0f;
      pull += series;
    }
  }
  pulls[get_global_id(0)] = pull;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void square_doubles(global double *out, int turns) {
  const double c = 0.25 - (get_global_id(0) % 1024) * 0x1p-24;
  double x[4] = {0.0, 0.1, 0.2, 0.3};
  for (int turn = 0; turn < turns; turn++) EIGHT_TIMES CHAINS x[chain] = x[chain] * x[chain] + c;
  out[get_global_id(0)] = x[0] + x[1] + x[2] + x[3];
}
#endif

// Shifts and exclusive ors: Marsaglia's xorshift.
kernel void shift_bits(global uint *out, int turns) {
  uint bits = get_global_id(0) % 1024 + 1;
  for (int turn = 0; turn < turns; turn++) EIGHT_TIMES {
    bits ^= bits << 13;
    bits ^= bits >> 17;
    bits ^= bits << 5;
  }
  out[get_global_id(0)] = bits;
}

// 64-bit products, as in modular arithmetic: the middle of a square.
kernel void square_integers(global ulong *out, int turns) {
  ulong number = get_global_id(0) % 1024 + 0x9E3779B97F4A7C15UL;
  for (int turn = 0; turn < turns; turn++) EIGHT_TIMES number = rotate(number * number + 12345, 32UL);
  out[get_global_id(0)] = number;
}

// Next to nothing.
kernel void count_up(global uint *counts) { counts[get_global_id(0)] += 1; }

// One group follows links. Each load waits for the last, so no unit is busy.
kernel void follow_links(global const uint *next, global uint *ends, int links) {
  uint at = get_global_id(0);
  for (int link = 0; link < links; link++) at = next[at];
  ends[get_global_id(0)] = at;
}
