// A contention load: work that keeps one unit of a device busy and changes no result. instrument.py calls it from a
// copy of a kernel.
//
// Layout     plan is (kind, whole turns of each group, the chance of one more times 2^32, whether to skip the kernel).
//            shape is (the length of buffer - 1, 2^31 / compute units). buffer holds zeros, and 2^9 or more uint4.
// Ownership  Every work-item of a group takes as many turns. Groups do so before or after the kernel's own code, by
//            turns on each compute unit, so that the two overlap even where all groups start at once.
//            The store at the end, which keeps the work alive, never happens: shape.z is 0.
// Cost       Four independent chains fill a unit from few work-items, within 32 registers. The kinds are in the
//            order of UNITS in findings.py.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define SCOPS_FOUR(step) step step step step
#define SCOPS_CHAINS(next) a = next(a); b = next(b); c = next(c); d = next(d);
#define SCOPS_TURNS _Pragma("unroll 1") for (uint turn = 0; turn < turns; turn++)
// Each is quadratic or mixes bits, because a compiler can merge linear steps.
#define SCOPS_SQUARE(x) mad(x, x, k)
#define SCOPS_MULTIPLY(x) x * x + k
#define SCOPS_STIR(x) rotate(x, 7u) ^ k

static inline __attribute__((always_inline)) void scops_contention(global uint4 *buffer, uint4 plan, uint4 shape,
                                                                uint is_after) {
  const uint row = (uint)get_group_id(1) + (uint)get_num_groups(1) * (uint)get_group_id(2);
  const uint group = (uint)get_group_id(0) + (uint)get_num_groups(0) * row;
  if ((plan.w ? 0 : group * shape.y >> 31) != is_after) return;
  const uint scattered = group * 0x9E3779B9u, turns = plan.y + (scattered < plan.z);
  if (turns == 0) return;
  const uint width = (uint)get_local_size(0), height = (uint)get_local_size(1);
  const uint me = (uint)get_local_id(0) + width * ((uint)get_local_id(1) + height * (uint)get_local_id(2));
  const float seed = as_float(0x3F000000u | me);
  uint kept = 0;
  if (plan.x == 0) {  // memory: runs at random places, so that no group finds another's in the cache
    const uint size = width * height * (uint)get_local_size(2);
    uint state = scattered ^ scattered >> 15;
    SCOPS_TURNS {
      state = state * 0x2C9277B5u + 0xAC564B05u;
      const uint at = (state >> 7 & ~31u) + me;
      const uint4 all = buffer[at & shape.x] ^ buffer[(at + size) & shape.x] ^ buffer[(at + 2 * size) & shape.x] ^
                        buffer[(at + 3 * size) & shape.x];
      kept ^= all.x ^ all.y ^ all.z ^ all.w;
    }
  } else if (plan.x == 1) {  // the nearest cache, whose path local memory shares
    SCOPS_TURNS {
      global const uint4 *from = buffer + ((me + 32 * turn) & 255);
      const uint4 all = from[0] ^ from[64] ^ from[128];
      kept ^= all.x ^ all.y ^ all.z ^ all.w;
    }
  } else if (plan.x == 2) {  // FP32
    float a = seed, b = a + 0.1f, c = a + 0.2f, d = a + 0.3f, k = -1 - a;
    SCOPS_TURNS { SCOPS_FOUR(SCOPS_FOUR(SCOPS_CHAINS(SCOPS_SQUARE))) }
    kept = as_uint(a + b + c + d);
#ifdef cl_khr_fp64
  } else if (plan.x == 3) {  // FP64
    double a = seed, b = a + 0.1f, c = a + 0.2f, d = a + 0.3f, k = -1 - a;
    SCOPS_TURNS { SCOPS_FOUR(SCOPS_CHAINS(SCOPS_SQUARE) SCOPS_CHAINS(SCOPS_SQUARE)) }
    kept = (uint)as_ulong(a + b + c + d);
#endif
  } else if (plan.x == 4) {  // integer logic. No sums: a compiler may give those to the multiplier.
    uint a = me, b = me ^ 1, c = me ^ 2, d = me ^ 3, k = scattered;
    SCOPS_TURNS { SCOPS_FOUR(SCOPS_CHAINS(SCOPS_STIR)) }
    kept = a + b + c + d;
  } else if (plan.x == 5) {  // integer products
    uint a = me, b = me ^ 1, c = me ^ 2, d = me ^ 3, k = scattered;
    SCOPS_TURNS { SCOPS_FOUR(SCOPS_CHAINS(SCOPS_MULTIPLY) SCOPS_CHAINS(SCOPS_MULTIPLY)) }
    kept = a + b + c + d;
  } else {  // special functions
    float a = seed, b = a + 0.1f, c = a + 0.2f, d = a + 0.3f;
    SCOPS_TURNS { SCOPS_CHAINS(native_cos) SCOPS_CHAINS(native_cos) }
    kept = as_uint(a + b + c + d);
  }
  if (kept & shape.z) *(global uint *)buffer = kept;
}
