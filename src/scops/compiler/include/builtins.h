// OpenCL's commonest built-in functions in CUDA C++; a program gets the other headers only if it needs them. The
// translator casts every argument to the type that OpenCL gives it, and applies the scalar functions to each lane of a
// vector. translator/library.py lists the names.

// NVRTC ignores a register cap for a kernel with launch bounds, so a cap takes their place.
#ifdef SCOPS_REGISTER_CAP
#define SCOPS_GROUP_SIZE(items)
#else
#define SCOPS_GROUP_SIZE(items) __launch_bounds__(items)
#endif

#if defined(__CUDACC_RTC__) && !defined(__HIP__)
// NVRTC lacks these, and a division is the only form that it accepts in a constant table
#define __builtin_huge_val() (1.0 / 0.0)
#define __builtin_huge_valf() (1.0f / 0.0f)
#define __builtin_nanf(payload) (-(0.0f / 0.0f))
// For the inside of a struct. NVRTC has its own reading of `packed` and `aligned`; hipRTC is clang, and has OpenCL's.
#define OCL_CHECK_LAYOUT(size, alignment)                                                                \
  __device__ void __ocl_check() {                                                                        \
    static_assert(sizeof(*this) == size && alignof(decltype(*this)) == alignment,                        \
                  "scops cannot give this struct OpenCL's layout. Is a member aligned below its type?"); \
  }
#else
#define OCL_CHECK_LAYOUT(size, alignment)
#endif

extern __shared__ __align__(128) unsigned char __ocl_local_arguments[];

namespace ocl {
using uint = unsigned;
using ulong = unsigned long long;
enum Rounding { rte, rtz, rtp, rtn };

// ---------------------------------------------------------------------------------------- work-items and memory
// Widening a 32-bit register costs nothing: the compiler narrows whatever is computed from it again.
#define OCL_AXIS(v, otherwise) (ulong)(axis == 0 ? v.x : axis == 1 ? v.y : axis == 2 ? v.z : otherwise)
OCL_INLINE ulong get_local_id(uint axis) { return OCL_AXIS(threadIdx, 0); }
OCL_INLINE ulong get_group_id(uint axis) { return OCL_AXIS(blockIdx, 0); }
OCL_INLINE ulong get_local_size(uint axis) { return OCL_AXIS(blockDim, 1); }
OCL_INLINE ulong get_num_groups(uint axis) { return OCL_AXIS(gridDim, 1); }
OCL_INLINE ulong get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
OCL_INLINE ulong get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
OCL_INLINE ulong get_global_offset(uint) { return 0; }
OCL_INLINE ulong get_enqueued_local_size(uint axis) { return get_local_size(axis); }
OCL_INLINE ulong get_local_linear_id() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
OCL_INLINE ulong get_global_linear_id() {
  return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

// In a program that needs it, every function takes this as its last argument.
struct Launch { ulong x, y, z, dimensions; };
OCL_INLINE uint get_work_dim(Launch launch) { return launch.dimensions; }
OCL_INLINE ulong get_global_offset(uint axis, Launch launch) { return OCL_AXIS(launch, 0); }
OCL_INLINE ulong get_global_id(uint axis, Launch launch) { return get_global_id(axis) + OCL_AXIS(launch, 0); }

// The sampler or format that a kernel was built for, in place of the equal one that it is given.
OCL_INLINE uint known(uint given, uint constant) { return constant; }

OCL_INLINE void barrier(uint) { __syncthreads(); }
OCL_INLINE void mem_fence(uint flags) { flags & 2 ? __threadfence() : __threadfence_block(); }  // 2: global
OCL_INLINE void work_group_barrier(uint flags, int scope = 1) {
  if (scope > 1) mem_fence(flags);  // beyond the group
  barrier(flags);
}
OCL_INLINE void read_mem_fence(uint flags) { mem_fence(flags); }
OCL_INLINE void write_mem_fence(uint flags) { mem_fence(flags); }

// As an integer, a local pointer is an address within local memory, as it is in NVIDIA's OpenCL and in PTX.
OCL_INLINE void *local_argument(uint offset) { return __ocl_local_arguments + offset; }
OCL_INLINE ulong address(const volatile void *p) { return (ulong)p; }
#ifdef __HIP__
using LocalPointer = __attribute__((address_space(3))) void *;
OCL_INLINE ulong local_address(const volatile void *p) { return (ulong)(LocalPointer)(void *)p; }
OCL_INLINE void *local_pointer(ulong address) { return (void *)(LocalPointer)address; }
#else
OCL_INLINE ulong local_address(const volatile void *p) { return __cvta_generic_to_shared((const void *)p); }
OCL_INLINE void *local_pointer(ulong address) { return __cvta_shared_to_generic(address); }
#endif

// ---------------------------------------------------------------------------------------- conversion and choice
template <class To, class From> OCL_INLINE To convert(From x) { return To(x); }
template <class To, class From> OCL_INLINE To as(From x) {
  static_assert(sizeof(To) == sizeof(From), "as_T keeps the size");
  To result;
  memcpy(&result, &x, sizeof result);
  return result;
}

template <class T, class C> OCL_INLINE T select(T a, T b, C c) { return c ? b : a; }
template <class V, class C, int N> OCL_INLINE V select(V a, V b, Vec<C, N> c) { return choose(c, b, a); }
template <class T> OCL_INLINE int any(T x) { return x < 0; }
template <class T> OCL_INLINE int all(T x) { return x < 0; }
template <class T, int N> OCL_INLINE int any(Vec<T, N> x) {
  OCL_EACH(i, N) x.s[0] |= x.s[i];
  return x.s[0] < 0;
}
template <class T, int N> OCL_INLINE int all(Vec<T, N> x) {
  OCL_EACH(i, N) x.s[0] &= x.s[i];
  return x.s[0] < 0;
}

// ---------------------------------------------------------------------------------------- integers
template <class T> OCL_INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> OCL_INLINE T max(T a, T b) { return a < b ? b : a; }
template <class T> OCL_INLINE T clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T> OCL_INLINE Unsigned<T> abs(T x) { return x < 0 ? 0 - Unsigned<T>(x) : Unsigned<T>(x); }

template <class T> OCL_INLINE T mul_hi(T a, T b) { return T((long long)a * b >> 8 * sizeof(T)); }
OCL_INLINE int mul_hi(int a, int b) { return __mulhi(a, b); }
OCL_INLINE uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
OCL_INLINE long long mul_hi(long long a, long long b) { return __mul64hi(a, b); }
OCL_INLINE ulong mul_hi(ulong a, ulong b) { return __umul64hi(a, b); }
template <class T> OCL_INLINE T mad_hi(T a, T b, T c) { return T(Unsigned<T>(mul_hi(a, b)) + Unsigned<T>(c)); }
// OpenCL leaves operands beyond 24 bits to the implementation, and a full product is the fastest.
template <class T> OCL_INLINE T mul24(T a, T b) { return T(uint(a) * uint(b)); }
template <class T> OCL_INLINE T mad24(T a, T b, T c) { return T(uint(a) * uint(b) + uint(c)); }

template <class T> OCL_INLINE T popcount(T x) { return sizeof(T) == 8 ? __popcll(x) : __popc(Unsigned<T>(x)); }
template <class T> OCL_INLINE T clz(T x) {
  return sizeof(T) == 8 ? __clzll(x) : __clz(Unsigned<T>(x)) - (32 - 8 * int(sizeof(T)));
}
template <class T> OCL_INLINE T ctz(T x) { return popcount(T(~x & Unsigned<T>(x) - 1)); }
template <class T> OCL_INLINE T rotate(T x, T count) {
  const uint mask = 8 * sizeof(T) - 1, left = uint(count) & mask;
  return T(Unsigned<T>(x) << left | Unsigned<T>(x) >> (0 - left & mask));
}

// ---------------------------------------------------------------------------------------- floating point
#define OCL_MATH1(name)                                   \
  OCL_INLINE float name(float x) { return ::name##f(x); } \
  OCL_INLINE double name(double x) { return ::name(x); }
#define OCL_MATH2(name)                                               \
  OCL_INLINE float name(float x, float y) { return ::name##f(x, y); } \
  OCL_INLINE double name(double x, double y) { return ::name(x, y); }
// Relaxed maths takes the card's own instructions for the functions for which NVIDIA's OpenCL does.
#ifdef OCL_RELAXED
#define OCL_RELAXABLE(name)                                \
  OCL_INLINE float name(float x) { return __##name##f(x); } \
  OCL_INLINE double name(double x) { return ::name(x); }
#else
#define OCL_RELAXABLE OCL_MATH1
#endif
OCL_RELAXABLE(cos) OCL_RELAXABLE(exp) OCL_RELAXABLE(exp10) OCL_RELAXABLE(log) OCL_RELAXABLE(log10) OCL_RELAXABLE(log2)
OCL_RELAXABLE(sin) OCL_RELAXABLE(tan)
OCL_MATH1(acos) OCL_MATH1(acosh) OCL_MATH1(asin) OCL_MATH1(asinh) OCL_MATH1(atan) OCL_MATH1(atanh) OCL_MATH1(cbrt)
OCL_MATH1(ceil) OCL_MATH1(cosh) OCL_MATH1(cospi) OCL_MATH1(erf) OCL_MATH1(erfc) OCL_MATH1(exp2) OCL_MATH1(expm1)
OCL_MATH1(fabs) OCL_MATH1(floor) OCL_MATH1(log1p) OCL_MATH1(rint) OCL_MATH1(round) OCL_MATH1(rsqrt) OCL_MATH1(sinh)
OCL_MATH1(sinpi) OCL_MATH1(sqrt) OCL_MATH1(trunc)
OCL_MATH2(atan2) OCL_MATH2(copysign) OCL_MATH2(fdim) OCL_MATH2(fmax) OCL_MATH2(fmin) OCL_MATH2(fmod) OCL_MATH2(hypot)
OCL_MATH2(remainder)
#if defined(OCL_RELAXED) && defined(__CUDACC_RTC__) && !defined(__HIP__)
// NVRTC's fast maths would coarsen these too, and its pow has no value for a negative number. So they are libdevice's.
extern "C" __device__ float __nv_powf(float, float), __nv_tanhf(float);
OCL_INLINE float pow(float x, float y) { return __nv_powf(x, y); }
OCL_INLINE double pow(double x, double y) { return ::pow(x, y); }
OCL_INLINE float tanh(float x) { return __nv_tanhf(x); }
OCL_INLINE double tanh(double x) { return ::tanh(x); }
#else
OCL_MATH2(pow) OCL_MATH1(tanh)
#endif

OCL_INLINE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
OCL_INLINE double fma(double a, double b, double c) { return ::fma(a, b, c); }
OCL_INLINE float ldexp(float x, int e) { return ::ldexpf(x, e); }
OCL_INLINE double ldexp(double x, int e) { return ::ldexp(x, e); }
// OpenCL leaves these open for a NaN, but its drivers give the other operand, and programs rely on that.
OCL_INLINE float min(float a, float b) { return fmin(a, b); }
OCL_INLINE double min(double a, double b) { return fmin(a, b); }
OCL_INLINE float max(float a, float b) { return fmax(a, b); }
OCL_INLINE double max(double a, double b) { return fmax(a, b); }
OCL_INLINE float clamp(float x, float low, float high) { return fmin(fmax(x, low), high); }
OCL_INLINE double clamp(double x, double low, double high) { return fmin(fmax(x, low), high); }
template <class T> OCL_INLINE T mad(T a, T b, T c) { return fma(a, b, c); }
template <class T> OCL_INLINE T mix(T a, T b, T t) { return a + (b - a) * t; }
template <class T> OCL_INLINE T powr(T x, T y) {  // exp(y log x), so it has no value for 0^0, inf^0 or 1^inf
  const T infinity = T(__builtin_huge_val());
  const bool indeterminate = y == 0 ? x == 0 || x == infinity : x == 1 && fabs(y) == infinity;
  return indeterminate || !(x >= 0) || y != y ? T(__builtin_nanf("")) : pow(fabs(x), y);
}
#ifdef OCL_RELAXED
OCL_INLINE float powr(float x, float y) { return exp2(y * log2(x)); }
#endif
template <class T> OCL_INLINE T dot(T a, T b) { return a * b; }
template <class T, int N> OCL_INLINE T dot(Vec<T, N> a, Vec<T, N> b) {
  T sum = a.s[0] * b.s[0];
  OCL_EACH(i, N - 1) sum += a.s[i + 1] * b.s[i + 1];
  return sum;
}

template <class T> OCL_INLINE int isnan(T x) { return x != x; }
template <class T> OCL_INLINE int isinf(T x) { return ::isinf(x); }
template <class T> OCL_INLINE int isfinite(T x) { return ::isfinite(x); }
template <class T> OCL_INLINE int signbit(T x) { return as<Signed<T>>(x) < 0; }

OCL_INLINE float native_cos(float x) { return __cosf(x); }
OCL_INLINE float native_sin(float x) { return __sinf(x); }
OCL_INLINE float native_exp(float x) { return __expf(x); }
OCL_INLINE float native_log(float x) { return __logf(x); }
OCL_INLINE float native_divide(float x, float y) { return __fdividef(x, y); }
OCL_INLINE float native_recip(float x) { return __fdividef(1, x); }
OCL_INLINE float native_rsqrt(float x) { return rsqrt(x); }
#if defined(__CUDACC_RTC__) && !defined(__HIP__)
OCL_INLINE float native_sqrt(float x) { asm("sqrt.approx.f32 %0, %0;" : "+f"(x)); return x; }
#else
OCL_INLINE float native_sqrt(float x) { return sqrt(x); }
#endif

}  // namespace ocl
