// What OpenCL C 2.0 adds for memory: C11's atomics, and the tests of a generic pointer. An atomic function that is not
// relaxed has a fence for the whole device on each side, which is at least as strong as any order and scope.
namespace ocl {

constexpr int RELAXED = 0, SEQUENTIAL = 5;
struct Fenced {
  const int order;
  OCL_INLINE Fenced(int order) : order(order) { if (order != RELAXED) __threadfence(); }
  OCL_INLINE ~Fenced() { if (order != RELAXED) __threadfence(); }
};

// The translator has cast each value to the type that OpenCL gives it, which for a pointer's offset is not T.
#define OCL_FETCH(name)                                                                 \
  template <class T, class V>                                                           \
  OCL_INLINE T atomic_fetch_##name(volatile T *p, V x, int order = SEQUENTIAL, int = 0) { \
    const Fenced fenced(order);                                                         \
    return atomic_##name(p, T(x));                                                      \
  }
OCL_FETCH(add) OCL_FETCH(sub) OCL_FETCH(and) OCL_FETCH(or) OCL_FETCH(xor) OCL_FETCH(min) OCL_FETCH(max)

template <class T> OCL_INLINE void atomic_init(volatile T *p, T x) { *p = x; }
template <class T> OCL_INLINE T atomic_load(volatile T *p, int order = SEQUENTIAL, int = 0) {
  const Fenced fenced(order);
  return *p;
}
template <class T> OCL_INLINE void atomic_store(volatile T *p, T x, int order = SEQUENTIAL, int = 0) {
  const Fenced fenced(order);
  *p = x;
}
template <class T> OCL_INLINE T atomic_exchange(volatile T *p, T x, int order = SEQUENTIAL, int = 0) {
  const Fenced fenced(order);
  return as<T>(atomic_xchg((volatile Unsigned<T> *)p, as<Unsigned<T>>(x)));
}
template <class T>
OCL_INLINE bool atomic_compare_exchange_strong(volatile T *p, T *expected, T x, int order = SEQUENTIAL, int = 0,
                                               int = 0) {
  const Fenced fenced(order);
  const auto wanted = as<Unsigned<T>>(*expected);
  const auto found = atomic_cmpxchg((volatile Unsigned<T> *)p, wanted, as<Unsigned<T>>(x));
  if (found != wanted) *expected = as<T>(found);
  return found == wanted;
}
template <class... A> OCL_INLINE bool atomic_compare_exchange_weak(A... a) {
  return atomic_compare_exchange_strong(a...);
}
template <class... A> OCL_INLINE bool atomic_flag_test_and_set(volatile int *p, A... a) {
  return atomic_exchange(p, 1, a...);
}
template <class... A> OCL_INLINE void atomic_flag_clear(volatile int *p, A... a) { atomic_store(p, 0, a...); }
OCL_INLINE void atomic_work_item_fence(uint flags, int, int) { mem_fence(flags); }

#ifdef __HIP__
OCL_INLINE bool is_local(const void *p) { return __builtin_amdgcn_is_shared(p); }
OCL_INLINE bool is_private(const void *p) { return __builtin_amdgcn_is_private(p); }
#else
OCL_INLINE bool is_local(const void *p) { return __isShared(p); }
OCL_INLINE bool is_private(const void *p) { return __isLocal(p); }
#endif
template <class T> OCL_INLINE T *to_local(T *p) { return is_local((const void *)p) ? p : nullptr; }
template <class T> OCL_INLINE T *to_private(T *p) { return is_private((const void *)p) ? p : nullptr; }
template <class T> OCL_INLINE T *to_global(T *p) { return to_local(p) || to_private(p) ? nullptr : p; }

}  // namespace ocl

namespace program {
using atomic_int = int;
using atomic_flag = int;
using atomic_uint = uint;
using atomic_long = long long;
using atomic_intptr_t = long long;
using atomic_ptrdiff_t = long long;
using atomic_ulong = ulong;
using atomic_uintptr_t = ulong;
using atomic_size_t = ulong;
using atomic_float = float;
using atomic_double = double;
}  // namespace program
