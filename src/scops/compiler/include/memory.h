// Loads and stores of vectors that are aligned only as their lanes are; halves; and a group's copies.
namespace ocl {

template <int N, class T> OCL_INLINE Vec<T, N> vload(ulong offset, const T *p) {
  Vec<T, N> value{};
  OCL_EACH(i, N) value.s[i] = p[offset * N + i];
  return value;
}
template <int N, class T> OCL_INLINE void vstore(Vec<T, N> value, ulong offset, T *p) {
  OCL_EACH(i, N) p[offset * N + i] = value.s[i];
}

OCL_INLINE float from_half(Half half) {
#if defined(__HIP__)
  return as<_Float16>(half);
#elif defined(__CUDACC_RTC__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
#else
  const int exponent = half.bits >> 10 & 31, fraction = half.bits & 1023;
  const float finite = ldexp(float(exponent ? fraction + 1024 : fraction), max(exponent, 1) - 25);
  return copysign(exponent < 31 ? finite : as<float>(0x7f800000 | fraction << 13), half.bits >> 15 ? -1.f : 1.f);
#endif
}

template <Rounding MODE, class T> OCL_INLINE Half to_half(T x) {
  if constexpr (MODE == rte && sizeof(T) == 4) {
#if defined(__HIP__)
    return as<Half>(_Float16(x));
#elif defined(__CUDACC_RTC__)
    Half half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
    return half;
#endif
  }
  const int sign = signbit(x) << 15;
  if (!isfinite(x)) return {(unsigned short)(sign | (x != x ? 0x7e00 : 0x7c00))};
  const T size = fmin(fabs(x), T(65535));  // rounds as anything larger does
  const int fraction_bits = sizeof(T) == 4 ? 23 : 52, bias = sizeof(T) == 4 ? 127 : 1023;
  const int exponent = max(int(as<Signed<T>>(size) >> fraction_bits) - bias, -14);
  const T units = ldexp(size, 10 - exponent);
  const T rounded = MODE == rte ? rint(units) : MODE == (sign ? rtn : rtp) ? ceil(units) : floor(units);
  return {(unsigned short)(sign | ((exponent + 14) << 10) + int(rounded))};  // a carry goes into the exponent
}

// STRIDE is 4 for an aligned vector of three, and otherwise N.
template <int N, int STRIDE> OCL_INLINE auto vload_half(ulong offset, const Half *p) {
  if constexpr (N == 1) return from_half(p[offset]);
  else {
    Vec<float, N> value{};
    OCL_EACH(i, N) value.s[i] = from_half(p[offset * STRIDE + i]);
    return value;
  }
}
template <int N, int STRIDE, Rounding MODE, class V> OCL_INLINE void vstore_half(V value, ulong offset, Half *p) {
  OCL_EACH(i, N) p[offset * STRIDE + i] = to_half<MODE>(lane(value, i));
}

// The group's work-items share a copy out among them and make it at once, so that waiting for it is a barrier.
template <class T> OCL_INLINE Event copy(T *to, ulong to_stride, const T *from, ulong from_stride, ulong count) {
  const uint items = blockDim.x * blockDim.y * blockDim.z;
  for (ulong i = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; i < count; i += items)
    to[i * to_stride] = from[i * from_stride];
  return 1;
}
template <class T> OCL_INLINE Event async_work_group_copy(T *to, const T *from, ulong count, Event) {
  return copy(to, 1, from, 1, count);
}
template <bool TO_LOCAL, class T>
OCL_INLINE Event async_work_group_strided_copy(T *to, const T *from, ulong count, ulong stride, Event) {
  return copy(to, TO_LOCAL ? 1 : stride, from, TO_LOCAL ? stride : 1, count);
}
OCL_INLINE void wait_group_events(int, Event *) { __syncthreads(); }
OCL_INLINE void prefetch(const void *, ulong) {}

}  // namespace ocl
