// Integer functions that do not overflow, and conversions that saturate or round in a given direction.
namespace ocl {

template <class T> constexpr bool IS_FLOAT = T(0.5) != T(0);
template <class T> constexpr bool IS_SIGNED = T(-1) < T(0);
template <class T> constexpr T HIGHEST = T(Unsigned<T>(-1) >> int(IS_SIGNED<T>));
template <class T> constexpr T LOWEST = T(~HIGHEST<T>);

template <class To, class From> OCL_INLINE To saturate(From x) {
  if constexpr (IS_FLOAT<From>)  // as a float, HIGHEST is exact or one too high
    return x != x ? To(0) : x <= From(LOWEST<To>) ? LOWEST<To> : x >= From(HIGHEST<To>) ? +HIGHEST<To> : To(x);
  else if (x < 0) return (long long)x < (long long)LOWEST<To> ? +LOWEST<To> : To(x);
  else return ulong(x) > ulong(HIGHEST<To>) ? +HIGHEST<To> : To(x);
}

template <Rounding MODE, class T> OCL_INLINE T round_as(T x) {
  if constexpr (!IS_FLOAT<T> || MODE == rtz) return x;  // the cast that follows truncates
  else return MODE == rte ? rint(x) : MODE == rtp ? ceil(x) : floor(x);
}

// The nearest float, or its neighbour if the nearest lies on the wrong side.
template <class To, Rounding MODE, class From> OCL_INLINE To round_to_float(From x) {
  const To nearest = To(x);
  bool is_above, is_below;
  if constexpr (IS_FLOAT<From>) is_above = nearest > x, is_below = nearest < x;
  else {
    is_above = nearest >= 2 * To(HIGHEST<From> / 2 + 1) || From(nearest) > x;
    is_below = !is_above && From(nearest) < x;
  }
  const bool down = MODE == rtn || (MODE == rtz && x > 0);
  if (MODE == rte || !(down ? is_above : is_below)) return nearest;
  return as<To>(Signed<To>(as<Signed<To>>(nearest) + (down == (x < 0) ? 1 : -1)));
}

template <class To, Rounding MODE, bool SATURATED, class From> OCL_INLINE To convert_rounded(From x) {
  if constexpr (IS_FLOAT<To>) return round_to_float<To, MODE>(x);
  else if constexpr (SATURATED) return saturate<To>(round_as<MODE>(x));
  else return To(round_as<MODE>(x));
}

template <class To, Rounding MODE, bool SATURATED, class H> OCL_INLINE To convert_half(H x) {
  return convert_rounded<To, MODE, SATURATED>(float(x));
}

template <class T> OCL_INLINE Unsigned<T> abs_diff(T a, T b) { return Unsigned<T>(max(a, b)) - Unsigned<T>(min(a, b)); }
template <class T> OCL_INLINE T hadd(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
template <class T> OCL_INLINE T rhadd(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
template <class T> OCL_INLINE T add_sat(T a, T b) {
  return b < 0 ? max(a, T(LOWEST<T> - b)) + b : min(a, T(HIGHEST<T> - b)) + b;
}
template <class T> OCL_INLINE T sub_sat(T a, T b) {
  return b < 0 ? min(a, T(HIGHEST<T> + b)) - b : max(a, T(LOWEST<T> + b)) - b;
}
template <class T> OCL_INLINE T mad_sat(T a, T b, T c) {
  if constexpr (sizeof(T) < 8) return IS_SIGNED<T> ? saturate<T>((long long)a * b + c) : saturate<T>(ulong(a) * b + c);
  else {
    const ulong low = ulong(a) * ulong(b) + ulong(c);
    const T high = T(ulong(mul_hi(a, b)) + (low < ulong(c)) - (c < 0));
    return high == (T(low) < 0 ? T(-1) : T(0)) ? T(low) : high < 0 ? +LOWEST<T> : +HIGHEST<T>;
  }
}
template <class T> OCL_INLINE ulong upsample(T high, Unsigned<T> low) { return ulong(high) << 8 * sizeof(T) | low; }

}  // namespace ocl
