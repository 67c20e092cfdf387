// As much of CUDA as translated source uses, for g++. Each work-item is a fibre, and passes on when it may wait.
// It checks a translation's logic: it has no PTX, and the host's maths.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#define __device__
#define __global__
#define __constant__
#define __shared__ thread_local
#define __forceinline__ inline
#define __launch_bounds__(items)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct Axes { unsigned x, y, z; };
static thread_local Axes threadIdx, blockIdx, blockDim, gridDim;
__shared__ __align__(128) unsigned char __ocl_local_arguments[1 << 18];

namespace host {

constexpr size_t STACK_BYTES = 1 << 18;
struct Fibre { ucontext_t context; bool has_ended; char stack[STACK_BYTES]; };
static thread_local ucontext_t scheduler;
static thread_local Fibre *current;
static thread_local size_t finished, at_barrier, barriers_passed, changes;
static thread_local void **values;
static thread_local void (*body)();

static Axes place(size_t n, Axes size) {
  return {unsigned(n % size.x), unsigned(n / size.x % size.y), unsigned(n / size.x / size.y)};
}
static size_t volume(Axes size) { return size_t(size.x) * size.y * size.z; }

static void pass_on() { swapcontext(&current->context, &scheduler); }

// Returns false if the work-items wait for ever, as when only some of them reach a barrier.
static bool run_group(Fibre *fibres, size_t count) {
  for (size_t i = 0; i < count; i++) {
    ucontext_t &context = fibres[i].context;
    context.uc_stack.ss_sp = fibres[i].stack, context.uc_stack.ss_size = STACK_BYTES, context.uc_link = &scheduler;
    fibres[i].has_ended = false;
    makecontext(&context, [] { body(), current->has_ended = true, finished++, changes++; }, 0);
  }
  finished = at_barrier = 0;
  for (int idle_rounds = 0; finished < count && idle_rounds < 100; idle_rounds = changes ? 0 : idle_rounds + 1) {
    changes = 0;
    for (current = fibres; current < fibres + count; current++) {
      threadIdx = place(current - fibres, blockDim);
      if (!current->has_ended) swapcontext(&scheduler, &current->context);
    }
  }
  return finished == count;
}

static void barrier() {
  const size_t before = barriers_passed;
  changes++;
  if (++at_barrier == volume(blockDim)) at_barrier = 0, barriers_passed++;
  do pass_on();
  while (barriers_passed == before);
}

// A warp waits until all the lanes in its mask have arrived.
struct Warp { unsigned arrived, passed, words[32]; };
static thread_local Warp warps[32];
static unsigned item() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
static void warp_barrier(unsigned mask) {
  Warp &warp = warps[item() / 32];
  const unsigned before = warp.passed;
  changes++;
  if ((warp.arrived |= 1u << item() % 32) == mask) warp.arrived = 0, warp.passed++;
  do pass_on();
  while (warp.passed == before);
}

template <class T> T exchange(T *place, T value) {
  const T old = std::exchange(*place, value);
  changes += old != value;
  pass_on();
  return old;
}

static bool run(Axes groups, Axes size) {
  gridDim = groups, blockDim = size;
  Fibre *fibres = new Fibre[volume(size)];
  for (size_t i = 0; i < volume(size); i++) getcontext(&fibres[i].context);
  bool uniform = true;
  for (size_t group = 0; uniform && group < volume(groups); group++)
    blockIdx = place(group, groups), uniform = run_group(fibres, volume(size));
  delete[] fibres;
  fflush(stdout);
  return uniform;
}

template <class T> T load(const void *bytes) { T value; memcpy(&value, bytes, sizeof value); return value; }
template <class... A, size_t... I> void call(void (*kernel)(A...), std::index_sequence<I...>) {
  kernel(load<A>(values[I])...);
}
template <class... A> void call(void (*kernel)(A...)) { call(kernel, std::index_sequence_for<A...>()); }

}  // namespace host

#define HOST_ENTRY(name, symbol)                                                                              \
  extern "C" __attribute__((visibility("default"))) bool launch_##name(void **arguments, const Axes *shape) { \
    host::values = arguments, host::body = [] { host::call(program::symbol); };                               \
    return host::run(shape[0], shape[1]);                                                                     \
  }

inline void __syncthreads() { host::barrier(); }
inline void __syncwarp(unsigned mask) { host::warp_barrier(mask); }
inline unsigned __shfl_sync(unsigned mask, unsigned word, int lane) {
  unsigned *words = host::warps[host::item() / 32].words;
  words[host::item() % 32] = word, host::warp_barrier(mask);
  word = mask >> lane & 1 ? words[lane] : 0xdeadbeef, host::warp_barrier(mask);
  return word;
}
inline bool __isLocal(const void *p) { return size_t((char *)p - host::current->stack) < host::STACK_BYTES; }
inline bool __isShared(const void *p) { return size_t((unsigned char *)p - __ocl_local_arguments) < 1 << 18; }
#define __builtin_assume(truth) ((void)0)
inline void __threadfence() {}
inline void __threadfence_block() {}
inline size_t __cvta_generic_to_shared(const void *p) { return (unsigned char *)p - __ocl_local_arguments + (1 << 30); }
inline void *__cvta_shared_to_generic(size_t address) { return __ocl_local_arguments + (address - (1 << 30)); }

#define HOST_ATOMIC(name, update) \
  template <class T> T name(T *p, T x) { const T old = *p; return host::exchange<T>(p, update); }
HOST_ATOMIC(atomicAdd, old + x) HOST_ATOMIC(atomicSub, old - x) HOST_ATOMIC(atomicExch, x)
HOST_ATOMIC(atomicMin, x < old ? x : old) HOST_ATOMIC(atomicMax, x > old ? x : old)
HOST_ATOMIC(atomicAnd, old & x) HOST_ATOMIC(atomicOr, old | x) HOST_ATOMIC(atomicXor, old ^ x)
template <class T> T atomicCAS(T *p, T expected, T x) { return atomicExch(p, *p == expected ? x : *p); }

inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
struct uint2 { unsigned x, y; };
struct uint4 { unsigned x, y, z, w; };
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned word = 0;
  for (int i = 0; i < 4; i++) word |= (((unsigned long long)high << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return word;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

// Renamed, because some C libraries declare these names too.
#define rsqrt host_rsqrt
#define sinpi host_sinpi
#define cospi host_cospi
inline double rsqrt(double x) { return 1 / sqrtl(x); }
inline double sinpi(double x) {
  const long double whole = rint(x), rest = x - whole;
  return rest == 0 ? copysign(0, x) : sinl(M_PIl * rest) * (fmodl(whole, 2) ? -1 : 1);
}
inline double cospi(double x) { return sinl(M_PIl * (0.5L - fabsl(remainderl(x, 2)))); }
#define rsqrtf host_rsqrt
#define sinpif host_sinpi
#define cospif host_cospi
#define __sinf ::sinf
#define __cosf ::cosf
#define __expf ::expf
#define __logf ::logf
#define __exp10f ::exp10f
#define __log2f ::log2f
#define __log10f ::log10f
#define __powf ::powf
#define __tanf ::tanf
#define __fdividef(x, y) ((x) / (y))
