// Gives bodies to the overloads of built-in functions that a driver gets wrong, and it runs those in place of its
// own. That takes no name from the source. Inlined without line numbers, they leave a fault at the caller's line.
// Each takes time to parse, so only those that the source names are expanded.
#define SCOPS_BODY extern inline __attribute__((overloadable, gnu_inline, always_inline, nodebug))
#define SCOPS_VECTORS(F, ...) \
  F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define SCOPS_WIDTHS(F, ...) F(, __VA_ARGS__) SCOPS_VECTORS(F, __VA_ARGS__)
#define SCOPS_REALS(EACH, F) EACH(F, float) EACH(F, double)
#define SCOPS_INTEGERS(EACH, F) \
  EACH(F, char) EACH(F, uchar) EACH(F, short) EACH(F, ushort) EACH(F, int) EACH(F, uint) EACH(F, long) EACH(F, ulong)

// ---------------------------------------------------------------------------------------- Intel and Oclgrind
// OpenCL leaves max and min open for a NaN. These drivers ignore it only as the first operand, and a card as either.
#define SCOPS_EXTREME(N, T, F) SCOPS_BODY T##N F(T##N x, T##N y) { return f##F(x, y); }
#define SCOPS_EXTREME_SCALAR(N, T, F) SCOPS_BODY T##N F(T##N x, T y) { return f##F(x, (T##N)y); }
#define SCOPS_EXTREMES(T, F) SCOPS_WIDTHS(SCOPS_EXTREME, T, F) SCOPS_VECTORS(SCOPS_EXTREME_SCALAR, T, F)
#define SCOPS_REAL_max SCOPS_EXTREMES(float, max) SCOPS_EXTREMES(double, max)
#define SCOPS_REAL_min SCOPS_EXTREMES(float, min) SCOPS_EXTREMES(double, min)

// ---------------------------------------------------------------------------------------- Oclgrind 21.10
// It reads a scalar argument as if it were a vector.
#define SCOPS_MIN(N, T) SCOPS_BODY T##N min(T##N x, T y) { return min(x, (T##N)y); }
#define SCOPS_MAX(N, T) SCOPS_BODY T##N max(T##N x, T y) { return max(x, (T##N)y); }
#define SCOPS_CLAMP(N, T) SCOPS_BODY T##N clamp(T##N x, T low, T high) { return clamp(x, (T##N)low, (T##N)high); }
#define SCOPS_LDEXP(N, T) SCOPS_BODY T##N ldexp(T##N x, int n) { return ldexp(x, (int##N)n); }
#define SCOPS_FIX_min SCOPS_INTEGERS(SCOPS_VECTORS, SCOPS_MIN) SCOPS_REAL_min
#define SCOPS_FIX_max SCOPS_INTEGERS(SCOPS_VECTORS, SCOPS_MAX) SCOPS_REAL_max
#define SCOPS_FIX_clamp SCOPS_INTEGERS(SCOPS_VECTORS, SCOPS_CLAMP)
#define SCOPS_FIX_ldexp SCOPS_REALS(SCOPS_VECTORS, SCOPS_LDEXP)

// It misjudges when a long overflows.
#define SCOPS_ADD_SAT(N, T)                                                                               \
  SCOPS_BODY T##N add_sat(T##N x, T##N y) {                                                               \
    const T##N sum = as_##T##N(as_u##T##N(x) + as_u##T##N(y));                                            \
    return ((x ^ sum) & (y ^ sum)) < 0 ? (x >> 63) ^ LONG_MAX : sum;                                      \
  }
#define SCOPS_SUB_SAT(N, T)                                                                               \
  SCOPS_BODY T##N sub_sat(T##N x, T##N y) {                                                               \
    const T##N rest = as_##T##N(as_u##T##N(x) - as_u##T##N(y));                                           \
    return ((x ^ y) & (x ^ rest)) < 0 ? (x >> 63) ^ LONG_MAX : rest;                                      \
  }
#define SCOPS_MAD_SAT(N, T)                                                                               \
  SCOPS_BODY T##N mad_sat(T##N x, T##N y, T##N z) {                                                       \
    const u##T##N low = as_u##T##N(x) * as_u##T##N(y) + as_u##T##N(z);                                    \
    const T##N high = mul_hi(x, y) + (z >> 63) + ((low < as_u##T##N(z)) & 1);                             \
    return high == as_##T##N(low) >> 63 ? as_##T##N(low) : (high >> 63) ^ LONG_MAX;                       \
  }
#define SCOPS_FIX_add_sat SCOPS_WIDTHS(SCOPS_ADD_SAT, long)
#define SCOPS_FIX_sub_sat SCOPS_WIDTHS(SCOPS_SUB_SAT, long)
#define SCOPS_FIX_mad_sat SCOPS_WIDTHS(SCOPS_MAD_SAT, long)

// It takes a lane's state from the mask modulo the bytes of a lane, not their number. Its shuffle2 is right.
#define SCOPS_SHUFFLE(M, N, T, U) SCOPS_BODY T##N shuffle(T##M x, U##N mask) { return shuffle2(x, x, mask); }
#define SCOPS_SHUFFLE_TO(N, T, U) \
  SCOPS_SHUFFLE(2, N, T, U) SCOPS_SHUFFLE(4, N, T, U) SCOPS_SHUFFLE(8, N, T, U) SCOPS_SHUFFLE(16, N, T, U)
#define SCOPS_SHUFFLES(T, U) \
  SCOPS_SHUFFLE_TO(2, T, U) SCOPS_SHUFFLE_TO(4, T, U) SCOPS_SHUFFLE_TO(8, T, U) SCOPS_SHUFFLE_TO(16, T, U)
#define SCOPS_SHUFFLE_BOTH(T) SCOPS_SHUFFLES(T, u##T) SCOPS_SHUFFLES(u##T, u##T)
#define SCOPS_FIX_shuffle                                                                                \
  SCOPS_SHUFFLE_BOTH(char) SCOPS_SHUFFLE_BOTH(short) SCOPS_SHUFFLE_BOTH(int) SCOPS_SHUFFLE_BOTH(long)     \
  SCOPS_SHUFFLES(float, uint) SCOPS_SHUFFLES(double, ulong)

// It multiplies by pi before it reduces the argument. A zero has the sign that the specification gives it.
#define SCOPS_SINPI(N, T)                                                                                 \
  SCOPS_BODY T##N sinpi(T##N x) {                                                                         \
    const T##N turn = remainder(x, (T##N)2), near = fmin(fabs(turn), 1 - fabs(turn));                     \
    return copysign(sin((T)M_PI * near), near == 0 ? x : turn);                                           \
  }
#define SCOPS_COSPI(N, T) \
  SCOPS_BODY T##N cospi(T##N x) { return sin((T)M_PI * ((T)0.5f - fabs(remainder(x, (T##N)2)))); }
#define SCOPS_TANPI(N, T) SCOPS_BODY T##N tanpi(T##N x) { return sinpi(x) / cospi(x); }
#define SCOPS_FIX_sinpi SCOPS_REALS(SCOPS_WIDTHS, SCOPS_SINPI)
#define SCOPS_FIX_cospi SCOPS_REALS(SCOPS_WIDTHS, SCOPS_COSPI)
#define SCOPS_FIX_tanpi SCOPS_REALS(SCOPS_WIDTHS, SCOPS_TANPI)

// It widens a float to a double first.
#define SCOPS_BITSELECT(N, T)                                                                             \
  SCOPS_BODY T##N bitselect(T##N x, T##N y, T##N mask) {                                                  \
    return as_##T##N(bitselect(as_int##N(x), as_int##N(y), as_int##N(mask)));                             \
  }
#define SCOPS_ISNORMAL(N, T) SCOPS_BODY int##N isnormal(T##N x) { return isfinite(x) && fabs(x) >= FLT_MIN; }
#define SCOPS_FIX_bitselect SCOPS_WIDTHS(SCOPS_BITSELECT, float)
#define SCOPS_FIX_isnormal SCOPS_WIDTHS(SCOPS_ISNORMAL, float)

// It gives -0 for +0.
#define SCOPS_SIGN(N, T) \
  SCOPS_BODY T##N sign(T##N x) { return isnan(x) ? (T##N)0 : x == 0 ? x : copysign((T##N)1, x); }
#define SCOPS_FIX_sign SCOPS_REALS(SCOPS_WIDTHS, SCOPS_SIGN)

// It rounds a negative number up for down, and down for up.
#define SCOPS_ROUNDED(T, NAME, TO, N, ROUND) SCOPS_BODY TO##N NAME(T##N x) { return convert_##TO##N(ROUND(x)); }
#define SCOPS_CONVERT_rtp(...) SCOPS_ROUNDED(float, __VA_ARGS__, ceil) SCOPS_ROUNDED(double, __VA_ARGS__, ceil)
#define SCOPS_CONVERT_rtn(...) SCOPS_ROUNDED(float, __VA_ARGS__, floor) SCOPS_ROUNDED(double, __VA_ARGS__, floor)

// It saturates a NaN to the least integer. It knows a function by name alone, so a spare argument reaches its own.
struct scops_spare;
#define SCOPS_SATURATED(T, NAME, TO, N)                                                                   \
  __attribute__((overloadable)) TO##N NAME(T##N, struct scops_spare *);                                   \
  SCOPS_BODY TO##N NAME(T##N x) { return NAME(isnan(x) ? (T##N)0 : x, 0); }
#define SCOPS_CONVERT_sat(...) SCOPS_SATURATED(float, __VA_ARGS__) SCOPS_SATURATED(double, __VA_ARGS__)

// ---------------------------------------------------------------------------------------- Intel 2026.2
#define SCOPS_INTEL_max SCOPS_REAL_max
#define SCOPS_INTEL_min SCOPS_REAL_min

// Its mad_sat can wrap for 32 and 64 bits.
#define SCOPS_MAD_SAT_WIDE(N, T, WIDE)                                                                    \
  SCOPS_BODY T##N mad_sat(T##N x, T##N y, T##N z) {                                                       \
    return convert_##T##N##_sat(convert_##WIDE##N(x) * convert_##WIDE##N(y) + convert_##WIDE##N(z));      \
  }
#define SCOPS_INTEL_mad_sat \
  SCOPS_FIX_mad_sat SCOPS_WIDTHS(SCOPS_MAD_SAT_WIDE, int, long) SCOPS_WIDTHS(SCOPS_MAD_SAT_WIDE, uint, ulong)

// Its step of a vector gives 0 for a NaN.
#define SCOPS_STEP(N, T)                                                                                  \
  SCOPS_BODY T##N step(T##N edge, T##N x) { return x < edge ? (T##N)0 : (T##N)1; }                        \
  SCOPS_BODY T##N step(T edge, T##N x) { return x < edge ? (T##N)0 : (T##N)1; }
#define SCOPS_INTEL_step SCOPS_REALS(SCOPS_VECTORS, SCOPS_STEP)

// Its shuffle of four 64-bit lanes takes the wrong ones.
#define SCOPS_SHUFFLE_FOUR(T) \
  SCOPS_SHUFFLE(4, 2, T, ulong) SCOPS_SHUFFLE(4, 4, T, ulong) \
  SCOPS_SHUFFLE(4, 8, T, ulong) SCOPS_SHUFFLE(4, 16, T, ulong)
#define SCOPS_INTEL_shuffle SCOPS_SHUFFLE_FOUR(long) SCOPS_SHUFFLE_FOUR(ulong) SCOPS_SHUFFLE_FOUR(double)

// Its saturated conversion of a NaN to uint does not give 0, though that to long does.
#define SCOPS_TO_UINT(T, NAME, N, LONG_NAME) \
  SCOPS_BODY uint##N NAME(T##N x) { return convert_uint##N(clamp(LONG_NAME(x), 0L, (long)UINT_MAX)); }
#define SCOPS_INTEL_CONVERT(...) SCOPS_TO_UINT(float, __VA_ARGS__) SCOPS_TO_UINT(double, __VA_ARGS__)
