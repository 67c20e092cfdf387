// The type `half`. Its arithmetic is done in floats and rounded, which gives the correctly rounded result
// wherever that of floats is. The translator spells out every conversion to or from it.
namespace ocl {
namespace halves {

OCL_INLINE float decode(unsigned short bits) {
#if defined(__HIP__)
  return as<_Float16>(bits);
#elif defined(__CUDACC_RTC__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float finite = ldexp(float(exponent ? fraction + 1024 : fraction), max(exponent, 1) - 25);
  return copysign(exponent < 31 ? finite : as<float>(0x7f800000 | fraction << 13), bits >> 15 ? -1.f : 1.f);
#endif
}

template <Rounding MODE, class T> OCL_INLINE unsigned short encode(T x) {
  if constexpr (MODE == rte && sizeof(T) == 4) {
#if defined(__HIP__)
    return as<unsigned short>(_Float16(x));
#elif defined(__CUDACC_RTC__)
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
#endif
  }
  const int sign = signbit(x) << 15;
  if (!isfinite(x)) return sign | (x != x ? 0x7e00 : 0x7c00);
  const T size = fmin(fabs(x), T(65535));  // rounds as anything larger does
  const int fraction_bits = sizeof(T) == 4 ? 23 : 52, bias = sizeof(T) == 4 ? 127 : 1023;
  const int exponent = max(int(as<Signed<T>>(size) >> fraction_bits) - bias, -14);
  const T units = ldexp(size, 10 - exponent);
  const T rounded = MODE == rte ? rint(units) : MODE == (sign ? rtn : rtp) ? ceil(units) : floor(units);
  return sign | ((exponent + 14) << 10) + int(rounded);  // a carry goes into the exponent
}

// The same two for a table's initialiser, which can call no library.
OCL_INLINE constexpr float decode_constant(unsigned short bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? __builtin_bit_cast(float, 0x7f800000 | fraction << 13)
                     : exponent     ? (fraction + 1024) * 0x1p-25f * (1 << exponent)
                                    : fraction * 0x1p-24f;
  return bits >> 15 ? -size : size;
}
OCL_INLINE constexpr unsigned short encode_constant(double x) {
  const ulong bits = __builtin_bit_cast(ulong, x), size = bits & ~0ull >> 1;
  const int sign = bits >> 63 << 15, exponent = int(size >> 52) - 1023, lowest = exponent < -14 ? -14 : exponent;
  if (exponent > 15 || exponent < -25) return sign | (size > 0x7ffull << 52 ? 0x7e00 : exponent > 0 ? 0x7c00 : 0);
  const int spare = 42 + lowest - exponent;
  const ulong digits = size & ~0ull >> 12 | 1ull << 52;
  return sign | ((lowest + 14) << 10) + int(digits + (1ull << spare - 1) - 1 + (digits >> spare & 1) >> spare);
}

template <class T> OCL_INLINE constexpr unsigned short rounded(T x) {
  return __builtin_is_constant_evaluated() ? encode_constant(x) : encode<rte>(x);
}
template <class T> OCL_INLINE constexpr float real(T x) { return float(x); }  // exact where a half is finite
OCL_INLINE constexpr double real(double x) { return x; }

}  // namespace halves

#define OCL_HALF_ARITHMETIC(op)                                                                      \
  friend OCL_INLINE constexpr Half operator op(Half a, Half b) { return float(a) op float(b); }      \
  template <class B> OCL_INLINE Half operator op##=(B b) { return *this = float(*this) op halves::real(b); } \
  template <class B> OCL_INLINE Half operator op##=(B b) volatile { return *this = Half(*this) op##= b; }
#define OCL_HALF_COMPARISON(op) \
  friend OCL_INLINE constexpr bool operator op(Half a, Half b) { return float(a) op float(b); }

struct vectors::Half {
  unsigned short bits;

  Half() = default;
  template <class T, class = decltype(T() % 1)> OCL_INLINE constexpr Half(T x) : Half(float(x)) {}
  OCL_INLINE constexpr Half(float x) : bits(halves::rounded(x)) {}
  OCL_INLINE constexpr Half(double x) : bits(halves::rounded(x)) {}
  static OCL_INLINE constexpr Half of(unsigned short bits) { return Half(bits, 0); }
  // Templates, so that a Half stays trivial to copy.
  template <class = void> OCL_INLINE Half(const volatile Half &other) : bits(other.bits) {}
  template <class = void> OCL_INLINE Half operator=(Half other) volatile { return bits = other.bits, other; }
  template <class T, class = decltype(T() * 1.f)> OCL_INLINE explicit constexpr operator T() const {
    return T(__builtin_is_constant_evaluated() ? halves::decode_constant(bits) : halves::decode(bits));
  }
  template <class T, class = decltype(T() * 1.f)> OCL_INLINE explicit operator T() const volatile {
    return T(halves::decode(bits));
  }

  OCL_HALF_ARITHMETIC(+) OCL_HALF_ARITHMETIC(-) OCL_HALF_ARITHMETIC(*) OCL_HALF_ARITHMETIC(/)
  OCL_HALF_COMPARISON(==) OCL_HALF_COMPARISON(!=) OCL_HALF_COMPARISON(<) OCL_HALF_COMPARISON(>)
  OCL_HALF_COMPARISON(<=) OCL_HALF_COMPARISON(>=)
  friend OCL_INLINE constexpr Half operator+(Half a) { return a; }
  friend OCL_INLINE constexpr Half operator-(Half a) { return of(a.bits ^ 0x8000); }
  OCL_INLINE Half operator++() { return *this += 1; }
  OCL_INLINE Half operator--() { return *this -= 1; }
  OCL_INLINE Half operator++(int) { const Half old = *this; return ++*this, old; }
  OCL_INLINE Half operator--(int) { const Half old = *this; return --*this, old; }

 private:
  OCL_INLINE constexpr Half(unsigned short bits, int) : bits(bits) {}
};

namespace vectors {
#define OCL_UPDATE_BY_HALF(op)                                                         \
  template <class T, class = decltype(T() % 1)>                                        \
  OCL_INLINE T operator op##=(T &a, Half b) { return a = T(Half(a) op b); }
OCL_UPDATE_BY_HALF(+) OCL_UPDATE_BY_HALF(-) OCL_UPDATE_BY_HALF(*) OCL_UPDATE_BY_HALF(/)
}  // namespace vectors

template <Rounding MODE, class T> OCL_INLINE Half to_half(T x) {
  return Half::of(halves::encode<MODE>(halves::real(x)));
}

// A built-in function of halves is that of floats, unless it has a form of its own.
template <class T> OCL_INLINE T widened(T x) { return x; }
OCL_INLINE float widened(Half x) { return float(x); }
template <int N> OCL_INLINE Vec<float, N> widened(Vec<Half, N> x) {
  return each_lane<Vec<float, N>>([](Half lane) { return float(lane); }, x);
}
template <class T> constexpr bool IS_VECTOR = false;
template <class T, int N> constexpr bool IS_VECTOR<Vec<T, N>> = true;
template <class Result, class F, class... A> OCL_INLINE Result in_floats(F function, A... arguments) {
  if constexpr (IS_VECTOR<Result>) return each_lane<Result>([](float x) { return x; }, function(widened(arguments)...));
  else return Result(function(widened(arguments)...));
}

OCL_INLINE Half fma(Half a, Half b, Half c) {  // rounding to odd keeps the second rounding from doing harm
  const float product = float(a) * float(b), addend = float(c), sum = product + addend, part = sum - product;
  const float lost = (product - (sum - part)) + (addend - part);
  const int bits = as<int>(sum);
  return lost != 0 && isfinite(sum) && !(bits & 1) ? as<float>(bits + ((lost > 0) == (sum > 0) ? 1 : -1)) : sum;
}
OCL_INLINE Half mad(Half a, Half b, Half c) { return fma(float(a), float(b), float(c)); }

}  // namespace ocl
