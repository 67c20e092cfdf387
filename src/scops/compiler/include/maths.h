// The maths, common and relational functions that builtins.h lacks, for scalars. Where CUDA has no function of the same
// meaning and accuracy, one is built from those that it has, with OpenCL's results at zeros, infinities and NaN.
namespace ocl {

OCL_MATH1(lgamma) OCL_MATH1(logb) OCL_MATH1(tgamma) OCL_MATH2(nextafter)

template <class T> OCL_INLINE T acospi(T x) { return acos(x) / T(3.141592653589793); }
template <class T> OCL_INLINE T asinpi(T x) { return asin(x) / T(3.141592653589793); }
template <class T> OCL_INLINE T atanpi(T x) { return atan(x) / T(3.141592653589793); }
template <class T> OCL_INLINE T atan2pi(T y, T x) { return atan2(y, x) / T(3.141592653589793); }
template <class T> OCL_INLINE T tanpi(T x) {
  const T cosine = cospi(x);
  return sinpi(x) / (cosine == 0 ? T(0) : cosine);
}
template <class T> OCL_INLINE T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
template <class T> OCL_INLINE T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }
OCL_INLINE float nan(uint code) { return as<float>(code & 0x3fffff | 0x7fc00000); }
OCL_INLINE double nan(ulong code) { return as<double>(code & 0x7ffffffffffff | 0x7ff8000000000000); }
template <class T> OCL_INLINE int ilogb(T x) {
  return x == 0 ? -2147483647 - 1 : isfinite(x) ? int(logb(x)) : 2147483647;
}

OCL_INLINE double pown(double x, int n) { return pow(x, double(n)); }
OCL_INLINE float pown(float x, int n) {  // a float holds no odd number beyond 2^24
  const int high = abs(n) >> 24 ? n - n % 256 : 0;
  return high ? pow(x, float(high)) * pow(x, float(n - high)) : pow(x, float(n));
}
template <class T> OCL_INLINE T rootn(T x, int n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return T(__builtin_nanf(""));
  const T power = 1 / T(n), rest = fma(-power, T(n), T(1)) * power;  // the error in 1 / n would cost 100 ulp or more
  T root = pow(fabs(x), power);
  if (root != 0 && isfinite(root)) root = fma(root, rest * log(fabs(x)), root);
  return n % 2 ? copysign(root, x) : root;
}

#ifdef OCL_RELAXED
OCL_INLINE float sincos(float x, float *cosine) { return *cosine = cos(x), sin(x); }
#else
OCL_INLINE float sincos(float x, float *cosine) { float sine; ::sincosf(x, &sine, cosine); return sine; }
#endif
OCL_INLINE double sincos(double x, double *cosine) { double sine; ::sincos(x, &sine, cosine); return sine; }
OCL_INLINE float frexp(float x, int *e) { return *e = 0, isfinite(x) ? ::frexpf(x, e) : x; }
OCL_INLINE double frexp(double x, int *e) { return *e = 0, isfinite(x) ? ::frexp(x, e) : x; }
template <class T> OCL_INLINE T modf(T x, T *whole) {
  *whole = trunc(x);
  return copysign(isinf(x) ? T(0) : x - trunc(x), x);
}
template <class T> OCL_INLINE T fract(T x, T *whole) {
  const T below_one = sizeof(T) == 4 ? 0x1.fffffep-1 : 0x1.fffffffffffffp-1;
  *whole = floor(x);
  return x != x || x == 0 ? x : isinf(x) ? copysign(T(0), x) : fmin(x - floor(x), below_one);
}
template <class T> OCL_INLINE T lgamma_r(T x, int *sign) {
  *sign = x > 0 ? 1 : x == floor(x) ? 0 : fmod(floor(x), T(2)) == 0 ? 1 : -1;
  return lgamma(x);
}
template <class T> OCL_INLINE T remquo(T x, T y, int *quotient) {  // OpenCL promises 7 bits of it, and CUDA 3
  const T step = fabs(y), reduced = fmod(fabs(x), 128 * step), rest = remainder(reduced, step);
  const int steps = rest != rest ? 0 : int(rint(reduced / step - rest / step)) & 127;
  *quotient = signbit(x) == signbit(y) ? steps : -steps;
  return signbit(x) ? -rest : rest;
}

OCL_INLINE float native_exp2(float x) { return exp2(x); }
OCL_INLINE float native_exp10(float x) { return __exp10f(x); }
OCL_INLINE float native_log2(float x) { return __log2f(x); }
OCL_INLINE float native_log10(float x) { return __log10f(x); }
OCL_INLINE float native_powr(float x, float y) { return __powf(x, y); }
OCL_INLINE float native_tan(float x) { return __tanf(x); }
OCL_INLINE float divide(float x, float y) { return x / y; }  // these two have only half_ forms
OCL_INLINE float recip(float x) { return 1 / x; }

template <class T> OCL_INLINE T degrees(T x) { return x * T(57.29577951308232); }
template <class T> OCL_INLINE T radians(T x) { return x * T(0.017453292519943295); }
template <class T> OCL_INLINE T sign(T x) { return x != x ? T(0) : x == 0 ? x : copysign(T(1), x); }
template <class T> OCL_INLINE T step(T edge, T x) { return x < edge ? 0 : 1; }
template <class T> OCL_INLINE T smoothstep(T low, T high, T x) {
  const T t = clamp((x - low) / (high - low), T(0), T(1));
  return t * t * (3 - 2 * t);
}

#define OCL_RELATION(name, truth) \
  template <class T> OCL_INLINE int name(T x, T y) { return truth; }
OCL_RELATION(isequal, x == y) OCL_RELATION(isnotequal, x != y) OCL_RELATION(islessgreater, x < y || x > y)
OCL_RELATION(isgreater, x > y) OCL_RELATION(isgreaterequal, x >= y) OCL_RELATION(isordered, x == x && y == y)
OCL_RELATION(isless, x < y) OCL_RELATION(islessequal, x <= y) OCL_RELATION(isunordered, x != x || y != y)
template <class T> OCL_INLINE int isnormal(T x) {
  return isfinite(x) && fabs(x) >= T(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022);
}
template <class T> OCL_INLINE T bitselect(T a, T b, T mask) {
  using Bits = Unsigned<T>;
  return as<T>(Bits(as<Bits>(a) & ~as<Bits>(mask) | as<Bits>(b) & as<Bits>(mask)));
}

// The functions of halves that are not those of floats, rounded.
#define OCL_HALF_PAIR(name, most)                          \
  OCL_INLINE Half name(Half x, Half *second) {             \
    float other;                                           \
    const float first = name(float(x), &other);            \
    return *second = other, first > most ? most : first;   \
  }
OCL_HALF_PAIR(fract, 0x1.ffcp-1f) OCL_HALF_PAIR(modf, 1.f) OCL_HALF_PAIR(sincos, 1.f)
OCL_INLINE Half nan(unsigned short code) { return Half::of(code & 0x1ff | 0x7e00); }
OCL_INLINE int isnormal(Half x) { return uint((x.bits >> 10 & 31) - 1) < 30; }
OCL_INLINE Half nextafter(Half x, Half y) {
  if (x != x || y != y || x == y) return x != x ? x : y;
  return Half::of(x == 0 ? y.bits & 0x8000 | 1 : x.bits + ((x < y) == (x > 0) ? 1 : -1));
}

}  // namespace ocl
