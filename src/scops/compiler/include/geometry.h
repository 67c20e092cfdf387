// The geometric functions, and shuffles. `length` and `normalize` neither overflow nor underflow on the way, unless
// the maths is relaxed.
namespace ocl {

template <class T, int N> OCL_INLINE Vec<T, N> cross(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> product{};
  OCL_EACH(i, 3) product.s[i] = a.s[(i + 1) % 3] * b.s[(i + 2) % 3] - a.s[(i + 2) % 3] * b.s[(i + 1) % 3];
  return product;
}

// A power of two by which to scale a vector whose squares add up to `sum`, so that they lose nothing.
template <class T> OCL_INLINE T safe_scale(T sum) {
#ifdef OCL_RELAXED
  if (sizeof(T) == 4) return 1;
#endif
  if (sizeof(T) == 4) return isinf(sum) ? T(0x1p-66) : sum < T(0x1p-100) ? T(0x1p100) : T(1);
  return isinf(sum) ? T(0x1p-514) : sum < 0x1p-960 ? T(0x1p600) : T(1);
}

template <class T> OCL_INLINE T length(T p) { return fabs(p); }
template <class T, int N> OCL_INLINE T length(Vec<T, N> p) {
  const T sum = dot(p, p), scale = safe_scale(sum);
  return scale == 1 ? sqrt(sum) : sqrt(dot(p * scale, p * scale)) / scale;
}
template <class V> OCL_INLINE auto distance(V a, V b) { return length(a - b); }

template <class T> OCL_INLINE T normalize(T p) { return p == 0 || p != p ? p : copysign(T(1), p); }
template <class T, int N> OCL_INLINE Vec<T, N> normalize(Vec<T, N> p) {
  p *= safe_scale(dot(p, p));
  if (isinf(dot(p, p))) OCL_EACH(i, N) p.s[i] = copysign(T(isinf(p.s[i])), p.s[i]);
  return dot(p, p) == 0 ? p : p * rsqrt(dot(p, p));
}

template <class V> OCL_INLINE float fast_length(V p) { return sqrt(dot(p, p)); }
template <class V> OCL_INLINE float fast_distance(V a, V b) { return fast_length(a - b); }
template <class V> OCL_INLINE V fast_normalize(V p) { return dot(p, p) == 0 ? p : p * rsqrt(dot(p, p)); }

template <class T, int M, class U, int N> OCL_INLINE Vec<T, N> shuffle(Vec<T, M> x, Vec<U, N> mask) {
  Vec<T, N> result;
  OCL_EACH(i, N) result.s[i] = x.s[mask.s[i] % M];
  return result;
}
template <class T, int M, class U, int N> OCL_INLINE Vec<T, N> shuffle2(Vec<T, M> x, Vec<T, M> y, Vec<U, N> mask) {
  Vec<T, N> result;
  OCL_EACH(i, N) result.s[i] = mask.s[i] & M ? y.s[mask.s[i] % M] : x.s[mask.s[i] % M];
  return result;
}

}  // namespace ocl
