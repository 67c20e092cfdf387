// Stands in for the built-in functions in which NVIDIA's OpenCL (driver 580) departs from the specification.
// workarounds.py defines SCOPS_FIX_name for each function that the source calls. That driver has no variadic macros.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SCOPS_OVERLOAD static inline __attribute__((overloadable))
#define SCOPS_VECTORS(F, T) F(T, 2) F(T, 3) F(T, 4) F(T, 8) F(T, 16)
#define SCOPS_WIDTHS(F, T) F(T, ) SCOPS_VECTORS(F, T)
#define SCOPS_REALS(F) SCOPS_WIDTHS(F, float) SCOPS_WIDTHS(F, double)
#define SCOPS_SPACES(F, T, N) F(global, T, N) F(local, T, N) F(private, T, N)
#define SCOPS_ALL_BUT_LONG(F)                                                                           \
  SCOPS_WIDTHS(F, char) SCOPS_WIDTHS(F, uchar) SCOPS_WIDTHS(F, short) SCOPS_WIDTHS(F, ushort)           \
  SCOPS_WIDTHS(F, int) SCOPS_WIDTHS(F, uint) SCOPS_WIDTHS(F, ulong)

#ifdef SCOPS_FIX_convert  // a saturated conversion of NaN must give 0
#define SCOPS_NUMBER(T, N) SCOPS_OVERLOAD T##N scops_number(T##N x) { return x == x ? x : (T##N)0; }
#define SCOPS_SAME(T, N) SCOPS_OVERLOAD T##N scops_number(T##N x) { return x; }
// The assembler takes a uint for signed in convert_long(x) << n, so it is widened without a sign first.
#define SCOPS_WIDENED(T, N) SCOPS_OVERLOAD ulong##N scops_number(T##N x) { return convert_ulong##N(x); }
SCOPS_REALS(SCOPS_NUMBER) SCOPS_WIDTHS(SCOPS_WIDENED, uint)
SCOPS_WIDTHS(SCOPS_SAME, char) SCOPS_WIDTHS(SCOPS_SAME, uchar) SCOPS_WIDTHS(SCOPS_SAME, short)
SCOPS_WIDTHS(SCOPS_SAME, ushort) SCOPS_WIDTHS(SCOPS_SAME, int) SCOPS_WIDTHS(SCOPS_SAME, long)
SCOPS_WIDTHS(SCOPS_SAME, ulong)
#endif

#ifdef SCOPS_FIX_sign  // it loses the sign of a zero
#define SCOPS_SIGN(T, N) SCOPS_OVERLOAD T##N scops_sign(T##N x) { return x == 0 ? x : sign(x); }
SCOPS_REALS(SCOPS_SIGN)
#define sign(x) scops_sign(x)
#endif

#ifdef SCOPS_FIX_fract  // likewise, also of the zero that is left of an infinity
#define SCOPS_FRACT_IN(SPACE, T, N)                                                                     \
  SCOPS_OVERLOAD T##N scops_fract(T##N x, SPACE T##N *whole) {                                          \
    const T##N rest = fract(x, whole);                                                                  \
    return (x == 0) | isinf(x) ? copysign((T##N)0, x) : rest;                                           \
  }
#define SCOPS_FRACT(T, N) SCOPS_SPACES(SCOPS_FRACT_IN, T, N)
SCOPS_REALS(SCOPS_FRACT)
#define fract(x, whole) scops_fract(x, whole)
#endif

#ifdef SCOPS_FIX_tanpi  // its zeros and poles have the wrong signs
#define SCOPS_TANPI(T, N)                                                                               \
  SCOPS_OVERLOAD T##N scops_tanpi(T##N x) {                                                             \
    const T##N cosine = cospi(x);                                                                       \
    return cosine == 0 ? sinpi(x) * (T)INFINITY : sinpi(x) / cosine;                                    \
  }
SCOPS_REALS(SCOPS_TANPI)
#define tanpi(x) scops_tanpi(x)
#endif

#ifdef SCOPS_FIX_lgamma_r  // it does not give the sign
#define SCOPS_LGAMMA_IN(SPACE, T, N)                                                                    \
  SCOPS_OVERLOAD T##N scops_lgamma_r(T##N x, SPACE int##N *out) {                                       \
    const T##N one = 1, whole = floor(x), below_zero = 2 * floor(whole / 2) == whole ? one : -one;      \
    *out = convert_int##N(x > 0 ? one : x == whole ? (T##N)0 : below_zero);                             \
    return lgamma(x);                                                                                   \
  }
#define SCOPS_LGAMMA(T, N) SCOPS_SPACES(SCOPS_LGAMMA_IN, T, N)
SCOPS_REALS(SCOPS_LGAMMA)
#define lgamma_r(x, out) scops_lgamma_r(x, out)
#endif

#ifdef SCOPS_FIX_smoothstep  // of doubles, it has only a float's precision
#define SCOPS_SMOOTH_FROM(EDGE, V)                                                                      \
  SCOPS_OVERLOAD V scops_smoothstep(EDGE low, EDGE high, V x) {                                         \
    const V t = fmin(fmax((x - low) / (high - low), (V)0), (V)1);                                       \
    return t * t * (3 - 2 * t);                                                                         \
  }
#define SCOPS_SMOOTH(T, N) SCOPS_SMOOTH_FROM(T##N, T##N)
#define SCOPS_SMOOTH_SCALARS(T, N) SCOPS_SMOOTH_FROM(T, T##N)
SCOPS_REALS(SCOPS_SMOOTH) SCOPS_VECTORS(SCOPS_SMOOTH_SCALARS, float) SCOPS_VECTORS(SCOPS_SMOOTH_SCALARS, double)
#define smoothstep(low, high, x) scops_smoothstep(low, high, x)
#endif

#ifdef SCOPS_FIX_mad_sat  // of longs, it can wrap
#define SCOPS_MAD_SAT(T, N) SCOPS_OVERLOAD T##N scops_mad_sat(T##N a, T##N b, T##N c) { return mad_sat(a, b, c); }
#define SCOPS_MAD_SAT_LONG(T, N)                                                                        \
  SCOPS_OVERLOAD T##N scops_mad_sat(T##N a, T##N b, T##N c) {                                           \
    const ulong##N low = as_ulong##N(a) * as_ulong##N(b) + as_ulong##N(c);                              \
    const T##N high = mul_hi(a, b) + (low < as_ulong##N(c) ? (T##N)1 : (T##N)0) + (c >> 63);            \
    return high == as_long##N(low) >> 63 ? as_long##N(low) : (high >> 63) ^ LONG_MAX;                   \
  }
SCOPS_ALL_BUT_LONG(SCOPS_MAD_SAT) SCOPS_WIDTHS(SCOPS_MAD_SAT_LONG, long)
#define mad_sat(a, b, c) scops_mad_sat(a, b, c)
#endif
