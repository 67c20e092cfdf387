// Atomic functions of 32 and 64 bits. CUDA has the 64-bit ones only for unsigned numbers, but for min and max.
namespace ocl {

template <class T> struct Atomic { using Native = T; };
template <> struct Atomic<long long> { using Native = ulong; };

#define OCL_ATOMIC(name, native, Native) \
  template <class T> OCL_INLINE T atomic_##name(volatile T *p, T value) { return native((Native *)p, (Native)value); }
#define OCL_SIGNLESS(name, native) OCL_ATOMIC(name, native, typename Atomic<T>::Native)
OCL_SIGNLESS(add, atomicAdd) OCL_SIGNLESS(xchg, atomicExch) OCL_SIGNLESS(and, atomicAnd) OCL_SIGNLESS(or, atomicOr)
OCL_SIGNLESS(xor, atomicXor) OCL_ATOMIC(min, atomicMin, T) OCL_ATOMIC(max, atomicMax, T)

template <class T> OCL_INLINE T atomic_sub(volatile T *p, T value) {
  if constexpr (sizeof(T) == 8) return atomic_add(p, T(0 - ulong(value)));
  else return atomicSub((T *)p, value);
}
template <class T> OCL_INLINE T atomic_inc(volatile T *p) { return atomic_add(p, T(1)); }
template <class T> OCL_INLINE T atomic_dec(volatile T *p) { return atomic_sub(p, T(1)); }
template <class T> OCL_INLINE T atomic_cmpxchg(volatile T *p, T old, T value) {
  using Native = typename Atomic<T>::Native;
  return atomicCAS((Native *)p, (Native)old, (Native)value);
}

}  // namespace ocl
