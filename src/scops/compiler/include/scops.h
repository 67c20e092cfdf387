// What OpenCL C 1.2 lacks, as named primitives. Each has a portable body, and a native one where that is faster.
// Back ends define SCOPS_PTX as the compute capability of an NVIDIA card (90 for an H100), and as 0 for other devices.
// SCOPS_CUDA is defined in a translation, for CUDA or for HIP, and SCOPS_HIP only for HIP.
#ifndef SCOPS_H
#define SCOPS_H

#define FUNCTION static inline __attribute__((always_inline))
// A kernel that Intel's CPU driver must not vectorise across work-items. Version 2026.2 then gets the sign of some
// imaginary parts wrong, and for kernels with many barriers it compiles four times as long and gains nothing.
#if SCOPS_PTX || SCOPS_CUDA
#define ANY_SCALAR_KERNEL kernel
#else
#define ANY_SCALAR_KERNEL kernel __attribute__((vec_type_hint(int4)))
#endif
// The same, for groups of SCOPS_GROUP work-items if that is defined. A compiler then knows how many registers it has.
#ifdef SCOPS_GROUP
#define SCALAR_KERNEL ANY_SCALAR_KERNEL __attribute__((reqd_work_group_size(SCOPS_GROUP, 1, 1)))
#else
#define SCALAR_KERNEL ANY_SCALAR_KERNEL
#endif
// A loop to unroll fully, so that the private arrays it indexes stay in registers. `n` must be a constant.
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

// The same constant, hidden from the compiler, in a launch with one axis. NVRTC unrolls a short loop in spite of any
// pragma, unless its count is hidden.
FUNCTION int opaque_count(int n) { return n + (int)get_group_id(1); }
#define LOOP(i, n) _Pragma("unroll 1") for (int i = 0; i < opaque_count(n); i++)

// Orders local memory among the work-items of a sub-group. The whole group must call it.
FUNCTION void sync_subgroup(void) {
#if SCOPS_PTX >= 70
  __asm__ volatile("bar.warp.sync 0xffffffff;" : : : "memory");
#elif SCOPS_HIP
  __asm__ volatile("; wave barrier" : : : "memory");  // a wave runs in step, so only the compiler could reorder it
#else
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// Waiting for a part of a group, on devices whose Limits promise `partial_barriers`. Others may hang.
// An mbarrier completes a phase each time that `count` more work-items have arrived. mbarrier_wait waits until so many
// `phases` are complete, and must be called for each before the next can complete. A named barrier is for `count`
// work-items, in whole sub-groups, and needs an mbarrier and a number below 15 of its own.
typedef ulong MBarrier;
#if SCOPS_PTX >= 80
FUNCTION void mbarrier_init(local MBarrier *mbarrier, uint count) {
  __asm__ volatile("mbarrier.init.shared.b64 [%0], %1;" : : "r"((uint)(size_t)mbarrier), "r"(count) : "memory");
}
FUNCTION void mbarrier_arrive(local MBarrier *mbarrier) {
  __asm__ volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}"
                   : : "r"((uint)(size_t)mbarrier) : "memory");
}
FUNCTION void mbarrier_wait(local MBarrier *mbarrier, uint count, uint phases) {
  for (uint is_complete = 0; !is_complete;)
    __asm__ volatile("{.reg .pred p; mbarrier."
#if SCOPS_PTX >= 90
                     "try_wait"
#else
                     "test_wait"
#endif
                     ".parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                     : "=r"(is_complete) : "r"((uint)(size_t)mbarrier), "r"((phases - 1) % 2) : "memory");
}
FUNCTION void named_barrier(local MBarrier *mbarrier, uint number, uint count) {
  __asm__ volatile("bar.sync %0, %1;" : : "r"(number + 1), "r"(count) : "memory");
}
#else
FUNCTION void mbarrier_init(local MBarrier *mbarrier, uint count) { *(local uint *)mbarrier = 0; }
FUNCTION uint mbarrier_arrive(local MBarrier *mbarrier) {
  mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return atomic_inc((local uint *)mbarrier);
}
FUNCTION void mbarrier_wait(local MBarrier *mbarrier, uint count, uint phases) {
  while (atomic_or((local uint *)mbarrier, 0) < count * phases) continue;
  mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}
FUNCTION void named_barrier(local MBarrier *mbarrier, uint number, uint count) {
  mbarrier_wait(mbarrier, count, mbarrier_arrive(mbarrier) / count + 1);
}
#endif

// Bit operations that are one instruction each, which compilers miss. Counts of bits lie in 1 to 31.
#if SCOPS_PTX >= 80
FUNCTION int sign_extend(int x, int bits) {
  __asm__("szext.wrap.s32 %0, %0, %1;" : "+r"(x) : "r"(bits));
  return x;
}
FUNCTION uint merge_bits(uint kept, uint mask, uint others) {
  __asm__("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(kept) : "r"(mask), "r"(others));
  return kept;
}
#else
FUNCTION int sign_extend(int x, int bits) { return as_int(as_uint(x) << (32 - bits)) >> (32 - bits); }
FUNCTION uint merge_bits(uint kept, uint mask, uint others) { return (kept & mask) | others; }
#endif

// The same value, but what depends on it is computed here. Left alone, compilers work out all they can ahead of a
// loop, and spill the results.
FUNCTION uint opaque_value(uint x) {
#if SCOPS_PTX || SCOPS_HIP
  __asm__ volatile("" : "+r"(x));
#elif defined(__AMDGCN__)
  __asm__ volatile("" : "+v"(x));
#endif
  return x;
}

// a b + c, with the whole 64-bit product. The sum may wrap. As two halves, because ptxas takes a chain of mad.wide
// apart into products and sums, and joins these into one instruction.
#if SCOPS_PTX
FUNCTION ulong multiply_add(uint a, uint b, ulong c) {
  __asm__("{.reg .b32 x, y; mov.b64 {x, y}, %0; mad.lo.cc.u32 x, %1, %2, x; madc.hi.u32 y, %1, %2, y;"
          "mov.b64 %0, {x, y};}" : "+l"(c) : "r"(a), "r"(b));
  return c;
}
FUNCTION long signed_multiply_add(int a, int b, long c) {
  __asm__("{.reg .b32 x, y; mov.b64 {x, y}, %0; mad.lo.cc.s32 x, %1, %2, x; madc.hi.s32 y, %1, %2, y;"
          "mov.b64 %0, {x, y};}" : "+l"(c) : "r"(a), "r"(b));
  return c;
}
FUNCTION long signed_multiply(int a, int b) {
  long product;
  __asm__("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
}
FUNCTION long signed_multiply_subtract(int a, int b, long c) {
  __asm__("{.reg .b64 x; mul.wide.s32 x, %1, %2; sub.s64 %0, x, %0;}" : "+l"(c) : "r"(a), "r"(b));
  return c;
}
FUNCTION int signed_multiply_add_high(int a, int b, long c) {  // or the compiler keeps both halves across a loop
  int high;
  __asm__("{.reg .b32 x, y; mov.b64 {x, y}, %3; mad.lo.cc.s32 x, %1, %2, x; madc.hi.s32 %0, %1, %2, y;}"
          : "=r"(high) : "r"(a), "r"(b), "l"(c));
  return high;
}
#else
// AMD's compiler would widen a constant b ahead of the loop, and then multiply by all its 64 bits.
FUNCTION int signed_multiply_add_high(int a, int b, long c) {
  return (int)(((long)a * as_int(opaque_value(b)) + c) >> 32);
}
FUNCTION long signed_multiply(int a, int b) { return (long)a * b; }
FUNCTION long signed_multiply_subtract(int a, int b, long c) { return (long)a * b - c; }
FUNCTION ulong multiply_add(uint a, uint b, ulong c) { return (ulong)a * b + c; }
FUNCTION long signed_multiply_add(int a, int b, long c) { return as_long(as_ulong((long)a * b) + as_ulong(c)); }
#endif

// Sums of whole products that are longer than 64 bits, with the carry flag where there is one. A pair (low, high) is
// low + 2^64 high, and may wrap.
//   multiply_whole    a b, for a sum to start from. ptxas may take a multiply_add to zero apart.
//   multiply_add_96   (low, high) += a b
//   multiply_add_128  (low, high) += a b + 2^64 c d
//   add_to_low_word   adds c to the low word of `sum`, and returns a b plus the carry that it leaves out
//   add_96_bits       words = (low, high) + bottom + 2^32 upper
#if SCOPS_PTX
FUNCTION ulong multiply_whole(uint a, uint b) {
  ulong product;
  __asm__("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
}
FUNCTION void multiply_add_96(ulong *low, uint *high, uint a, uint b) {
  __asm__("{.reg .b32 w, x; mov.b64 {w, x}, %0; mad.lo.cc.u32 w, %2, %3, w; madc.hi.cc.u32 x, %2, %3, x;"
          "addc.u32 %1, %1, 0; mov.b64 %0, {w, x};}" : "+l"(*low), "+r"(*high) : "r"(a), "r"(b));
}
FUNCTION void multiply_add_128(ulong *low, ulong *high, uint a, uint b, uint c, uint d) {
  __asm__("{.reg .b32 w, x, y, z; mov.b64 {w, x}, %0; mov.b64 {y, z}, %1;"
          "mad.lo.cc.u32 w, %2, %3, w; madc.hi.cc.u32 x, %2, %3, x;"
          "madc.lo.cc.u32 y, %4, %5, y; madc.hi.u32 z, %4, %5, z;"
          "mov.b64 %0, {w, x}; mov.b64 %1, {y, z};}" : "+l"(*low), "+l"(*high) : "r"(a), "r"(b), "r"(c), "r"(d));
}
FUNCTION ulong add_to_low_word(ulong *sum, uint c, uint a, uint b) {
  ulong product;
  __asm__("{.reg .b32 w, x, y, z; mov.b64 {w, x}, %0; add.cc.u32 w, w, %2;"
          "madc.lo.cc.u32 y, %3, %4, 0; madc.hi.u32 z, %3, %4, 0;"
          "mov.b64 %0, {w, x}; mov.b64 %1, {y, z};}" : "+l"(*sum), "=l"(product) : "r"(c), "r"(a), "r"(b));
  return product;
}
FUNCTION void add_96_bits(uint *words, ulong low, uint high, uint bottom, ulong upper) {
  __asm__("add.cc.u32 %0, %3, %6; addc.cc.u32 %1, %4, %7; addc.u32 %2, %5, %8;"
          : "=&r"(words[0]), "=&r"(words[1]), "=r"(words[2])
          : "r"((uint)low), "r"((uint)(low >> 32)), "r"(high), "r"(bottom), "r"((uint)upper), "r"((uint)(upper >> 32)));
}
#else
FUNCTION ulong multiply_whole(uint a, uint b) { return (ulong)a * b; }
FUNCTION void multiply_add_96(ulong *low, uint *high, uint a, uint b) {
  const ulong before = *low;
  *low += (ulong)a * b, *high += *low < before;
}
FUNCTION void multiply_add_128(ulong *low, ulong *high, uint a, uint b, uint c, uint d) {
  const ulong before = *low;
  *low += (ulong)a * b, *high += (ulong)c * d + (*low < before);
}
FUNCTION ulong add_to_low_word(ulong *sum, uint c, uint a, uint b) {
  const uint word = (uint)*sum + c;
  *sum = *sum >> 32 << 32 | word;
  return (ulong)a * b + (word < c);
}
FUNCTION void add_96_bits(uint *words, ulong low, uint high, uint bottom, ulong upper) {
  const ulong first = (ulong)(uint)low + bottom, rest = upper + ((ulong)high << 32 | low >> 32) + (first >> 32);
  words[0] = (uint)first, words[1] = (uint)rest, words[2] = (uint)(rest >> 32);
}
#endif

// The high word of a pair after a shift to the left by 0 to 31 bits.
FUNCTION uint funnel_shift(uint high, uint low, uint bits) {
#if SCOPS_PTX
  __asm__("shf.l.wrap.b32 %0, %1, %0, %2;" : "+r"(high) : "r"(low), "r"(bits));
  return high;
#else
  return high << bits | low >> 1 >> (31 - bits);
#endif
}

// 1 / x to 2.5 units in the last place, which native_recip does not promise, for x and 1 / x in the normal range.
FUNCTION float float_reciprocal(float x) {
#if SCOPS_PTX
  __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

// 1 / x to 18 bits or better, for x and 1 / x in the normal range.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
FUNCTION double rough_reciprocal(double x) {
#if SCOPS_PTX
  __asm__("rcp.approx.ftz.f64 %0, %0;" : "+d"(x));
  return x;
#else
  return 1 / x;
#endif
}
#endif

// The same pointer, with its origin hidden. Otherwise NVIDIA's compiler spends two instructions and a register on each
// constant offset from it, and ptxas 12.9 and 13.0 may build an illegal instruction from a hinted copy_async to it.
FUNCTION local void *opaque_pointer(local const void *pointer) {
#if SCOPS_PTX
  uint address = (uint)(size_t)pointer;
  __asm__("min.u32 %0, %0, 0x7fffffff;" : "+r"(address));  // changes nothing, but ptxas cannot know that
  return (local void *)(size_t)address;
#else
  return (local void *)pointer;
#endif
}

// get_local_id(0). The compilers for AMD's cards and NVIDIA's older ones spill where they can work ahead from this.
FUNCTION uint local_index(void) {
#if SCOPS_PTX >= 70
  return (uint)get_local_id(0);
#else
  return opaque_value((uint)get_local_id(0));
#endif
}

// What the last-level cache should do with a line. Only a hint. With CACHE_WHOLE_LINE, copy_async brings in the part
// that another group is about to read too.
enum { CACHE_NORMAL, CACHE_DROP, CACHE_KEEP, CACHE_WHOLE_LINE };

// load_hinted and store_hinted move 16 bytes that this compute unit will not use again. `hint` must be a constant.
#if SCOPS_PTX >= 80
FUNCTION ulong cache_policy(int hint) {
  ulong policy;
  if (hint == CACHE_KEEP) __asm__("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  else __asm__("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}
FUNCTION ulong2 load_hinted(global const ulong2 *from, int hint) {
  ulong x, y;
  if (hint == CACHE_NORMAL)
    __asm__ volatile("ld.global.L1::no_allocate.v2.b64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(from) : "memory");
  else
    __asm__ volatile("ld.global.L1::no_allocate.L2::cache_hint.v2.b64 {%0, %1}, [%2], %3;"
                     : "=l"(x), "=l"(y) : "l"(from), "l"(cache_policy(hint)) : "memory");
  return (ulong2)(x, y);
}
FUNCTION void store_hinted(global ulong2 *to, ulong2 value, int hint) {
  if (hint == CACHE_NORMAL) *to = value;
  else
    __asm__ volatile("st.global.L2::cache_hint.v2.b64 [%0], {%1, %2}, %3;"
                     : : "l"(to), "l"(value.x), "l"(value.y), "l"(cache_policy(hint)) : "memory");
}
#else
FUNCTION ulong2 load_hinted(global const ulong2 *from, int hint) { return *from; }
FUNCTION void store_hinted(global ulong2 *to, ulong2 value, int hint) { *to = value; }
#endif

// The same for 8 bytes.
#if SCOPS_PTX >= 80
FUNCTION int2 load_int2_hinted(global const int2 *from, int hint) {
  int x, y;
  if (hint == CACHE_NORMAL)
    __asm__ volatile("ld.global.L1::no_allocate.v2.b32 {%0, %1}, [%2];" : "=r"(x), "=r"(y) : "l"(from) : "memory");
  else
    __asm__ volatile("ld.global.L1::no_allocate.L2::cache_hint.v2.b32 {%0, %1}, [%2], %3;"
                     : "=r"(x), "=r"(y) : "l"(from), "l"(cache_policy(hint)) : "memory");
  return (int2)(x, y);
}
FUNCTION void store_int2_hinted(global int2 *to, int2 value, int hint) {
  if (hint == CACHE_NORMAL) *to = value;
  else
    __asm__ volatile("st.global.L2::cache_hint.v2.b32 [%0], {%1, %2}, %3;"
                     : : "l"(to), "r"(value.x), "r"(value.y), "l"(cache_policy(hint)) : "memory");
}
#else
FUNCTION int2 load_int2_hinted(global const int2 *from, int hint) { return *from; }
FUNCTION void store_int2_hinted(global int2 *to, int2 value, int hint) { *to = value; }
#endif

// Asks the last-level cache for a line.
FUNCTION void prefetch_line(global const void *address) {
#if SCOPS_PTX
  __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

// copy_async starts a copy of 16 bytes. After await_copies, this work-item may read all that it has copied.
#if SCOPS_PTX >= 80
FUNCTION void copy_async(local ulong2 *to, global const ulong2 *from, int hint) {
  const uint address = (uint)(size_t)to;
  if (hint == CACHE_NORMAL)
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(address), "l"(from) : "memory");
  else if (hint == CACHE_WHOLE_LINE)
    __asm__ volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" : : "r"(address), "l"(from) : "memory");
  else
    __asm__ volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
                     : : "r"(address), "l"(from), "l"(cache_policy(hint)) : "memory");
}
FUNCTION void await_copies(void) { __asm__ volatile("cp.async.wait_all;" : : : "memory"); }
#else
FUNCTION void copy_async(local ulong2 *to, global const ulong2 *from, int hint) { *to = *from; }
FUNCTION void await_copies(void) {}
#endif

// Counters between the groups of one launch, for devices whose Limits promise `coherent_groups`. `arrive` adds one and
// returns the old count. A work-item that sees another's arrival, by either function, also sees all that the other had
// written or had seen at a barrier.
#if SCOPS_PTX >= 70
FUNCTION uint arrive(global uint *counter) {
  uint count;
  __asm__ volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;" : "=r"(count) : "l"(counter) : "memory");
  return count;
}
FUNCTION uint observe(global uint *counter) {
  uint count;
  __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
  return count;
}
#else
FUNCTION uint add_in_order(global uint *counter, uint amount) {
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  const uint count = atomic_add(counter, amount);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  return count;
}
FUNCTION uint arrive(global uint *counter) { return add_in_order(counter, 1); }
FUNCTION uint observe(global uint *counter) { return add_in_order(counter, 0); }
#endif

// A kernel built to overlap may start before the previous one has ended. Every work-item must then call this before it
// touches memory that any kernel writes. The next kernel is not released early: its groups would crowd onto the few
// compute units that are free, which more than doubles the time of a small transform.
FUNCTION void await_previous_kernel(void) {
#if SCOPS_CUDA && SCOPS_PTX >= 90
  __asm__ volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

#endif
