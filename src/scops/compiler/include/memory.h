// Loads and stores of vectors that are aligned only as their lanes are, and a group's copies.
namespace ocl {

template <int N, class T> OCL_INLINE Vec<T, N> vload(ulong offset, const T *p) {
  Vec<T, N> value{};
  OCL_EACH(i, N) value.s[i] = p[offset * N + i];
  return value;
}
template <int N, class T> OCL_INLINE void vstore(Vec<T, N> value, ulong offset, T *p) {
  OCL_EACH(i, N) p[offset * N + i] = value.s[i];
}

// STRIDE is 4 for an aligned vector of three, and otherwise N.
template <int N, int STRIDE> OCL_INLINE auto vload_half(ulong offset, const Half *p) {
  if constexpr (N == 1) return float(p[offset]);
  else {
    Vec<float, N> value{};
    OCL_EACH(i, N) value.s[i] = float(p[offset * STRIDE + i]);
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
