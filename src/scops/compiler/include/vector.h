// OpenCL's types in C++17. CUDA's own vectors will not do: they have no operators, and three lanes take the room of
// three. Everything here is inlined, and its loops unrolled, so that a vector lives in registers.
#define OCL_INLINE __device__ __forceinline__
// Under `if constexpr`, such a loop over a block needs braces around it, or NVRTC discards the next statement with it.
#define OCL_EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

namespace ocl {

template <int BYTES> struct Integers;
template <> struct Integers<1> { using Signed = signed char; using Unsigned = unsigned char; };
template <> struct Integers<2> { using Signed = short; using Unsigned = unsigned short; };
template <> struct Integers<4> { using Signed = int; using Unsigned = unsigned; };
template <> struct Integers<8> { using Signed = long long; using Unsigned = unsigned long long; };
template <class T> using Signed = typename Integers<sizeof(T)>::Signed;
template <class T> using Unsigned = typename Integers<sizeof(T)>::Unsigned;
template <class T, int N> using Array = T[N];
template <class T> using Literal = T;  // `Literal<struct S>{1, 2}` is C's `(struct S){1, 2}`
template <class T> using Unbounded = T[];
using Event = int;

// A namespace of their own, or a call with a vector argument would find ocl's functions as well as the program's.
namespace vectors {

struct Half;
template <class Whole, class T, int... LANES> struct Part;

#define OCL_ARITHMETIC(op)                                                                       \
  friend OCL_INLINE constexpr Vec operator op(Vec a, Vec b) {                                    \
    OCL_EACH(i, N) a.s[i] = T(a.s[i] op b.s[i]);                                                 \
    return a;                                                                                    \
  }                                                                                              \
  OCL_INLINE Vec &operator op##=(Vec b) { return *this = *this op b; }
#define OCL_SHIFT(op)                                                                            \
  template <class U> friend OCL_INLINE constexpr Vec operator op(Vec a, Vec<U, N> b) {           \
    OCL_EACH(i, N) a.s[i] = T(a.s[i] op(b.s[i] & (8 * sizeof(T) - 1)));                          \
    return a;                                                                                    \
  }                                                                                              \
  friend OCL_INLINE constexpr Vec operator op(Vec a, T b) { return a op Vec(b); }                \
  template <class B> OCL_INLINE Vec &operator op##=(B b) { return *this = *this op b; }
#define OCL_COMPARISON(op)                                                                       \
  friend OCL_INLINE constexpr Vec<Signed<T>, N> operator op(Vec a, Vec b) {                      \
    Vec<Signed<T>, N> truth{};                                                                   \
    OCL_EACH(i, N) truth.s[i] = (a.s[i] op b.s[i]) ? -1 : 0;                                     \
    return truth;                                                                                \
  }
#define OCL_UNARY(op)                                                                            \
  friend OCL_INLINE constexpr Vec operator op(Vec a) {                                           \
    OCL_EACH(i, N) a.s[i] = T(op a.s[i]);                                                        \
    return a;                                                                                    \
  }

template <class T, int N> struct alignas(sizeof(T) * (N == 3 ? 4 : N)) Vec {
  enum { LENGTH = N };
  T s[N == 3 ? 4 : N];

  Vec() = default;
  OCL_INLINE constexpr Vec(T every) : s{} { OCL_EACH(i, N) s[i] = every; }
  template <class A, class B, class... C> OCL_INLINE constexpr Vec(A a, B b, C... c) : s{} { fill<0>(a, b, c...); }
  // Templates, so that a Vec stays trivial to copy.
  template <class = void> OCL_INLINE Vec(const volatile Vec &other) : s{} { OCL_EACH(i, N) s[i] = other.s[i]; }
  template <class = void> OCL_INLINE void operator=(Vec other) volatile { OCL_EACH(i, N) s[i] = other.s[i]; }

  template <int... LANES> OCL_INLINE constexpr const Vec<T, sizeof...(LANES)> get() const { return {s[LANES]...}; }
  template <int... LANES> OCL_INLINE Part<Vec, T, LANES...> part() { return {*this}; }
  template <int... LANES> OCL_INLINE Vec<T, sizeof...(LANES)> get() const volatile { return {T(s[LANES])...}; }
  template <int... LANES> OCL_INLINE Part<volatile Vec, T, LANES...> part() volatile { return {*this}; }
  OCL_INLINE T &operator[](int i) { return s[i]; }
  OCL_INLINE constexpr const T &operator[](int i) const { return s[i]; }

  OCL_ARITHMETIC(+) OCL_ARITHMETIC(-) OCL_ARITHMETIC(*) OCL_ARITHMETIC(/) OCL_ARITHMETIC(%)
  OCL_ARITHMETIC(&) OCL_ARITHMETIC(|) OCL_ARITHMETIC(^) OCL_SHIFT(<<) OCL_SHIFT(>>)
  OCL_COMPARISON(==) OCL_COMPARISON(!=) OCL_COMPARISON(<) OCL_COMPARISON(>) OCL_COMPARISON(<=) OCL_COMPARISON(>=)
  OCL_COMPARISON(&&) OCL_COMPARISON(||) OCL_UNARY(+) OCL_UNARY(-) OCL_UNARY(~)
  friend OCL_INLINE constexpr Vec<Signed<T>, N> operator!(Vec a) { return a == Vec(0); }
  OCL_INLINE Vec &operator++() { return *this += 1; }
  OCL_INLINE Vec &operator--() { return *this -= 1; }
  OCL_INLINE Vec operator++(int) { return ++*this - 1; }
  OCL_INLINE Vec operator--(int) { return --*this + 1; }

 private:
  template <int AT> OCL_INLINE constexpr void fill() { static_assert(AT == N, "a literal must fill its vector"); }
  template <int AT, class A, class... B> OCL_INLINE constexpr void fill(A a, B... b) {
    s[AT] = T(a);
    fill<AT + 1>(b...);
  }
  template <int AT, int M, class... B> OCL_INLINE constexpr void fill(Vec<T, M> a, B... b) {
    OCL_EACH(i, M) s[AT + i] = a.s[i];
    fill<AT + M>(b...);
  }
};

// Several lanes of a vector, as the target of an assignment.
#define OCL_UPDATE(op) \
  template <class B> OCL_INLINE Value operator op##=(B b) { return *this = whole.template get<LANES...>() op b; }
template <class Whole, class T, int... LANES> struct Part {
  using Value = Vec<T, sizeof...(LANES)>;
  Whole &whole;

  OCL_INLINE Value operator=(Value value) {
    int i = 0;
    ((whole.s[LANES] = value.s[i++]), ...);
    return value;
  }
  OCL_UPDATE(+) OCL_UPDATE(-) OCL_UPDATE(*) OCL_UPDATE(/) OCL_UPDATE(%)
  OCL_UPDATE(&) OCL_UPDATE(|) OCL_UPDATE(^) OCL_UPDATE(<<) OCL_UPDATE(>>)
  OCL_INLINE Value operator++() { return *this += 1; }
  OCL_INLINE Value operator--() { return *this -= 1; }
  OCL_INLINE Value operator++(int) { return ++*this - 1; }
  OCL_INLINE Value operator--(int) { return --*this + 1; }
};

}  // namespace vectors
using vectors::Half;
using vectors::Vec;

template <class T> OCL_INLINE T lane(T scalar, int) { return scalar; }
template <class T, int N> OCL_INLINE T lane(Vec<T, N> vector, int i) { return vector.s[i]; }
template <class T, int N> OCL_INLINE T *lane(Vec<T, N> *vector, int i) { return &vector->s[i]; }
template <class Result, class F, class... A> OCL_INLINE Result each_lane(F function, A... arguments) {
  Result result{};
  OCL_EACH(i, Result::LENGTH) result.s[i] = function(lane(arguments, i)...);
  return result;
}

// Reads a struct or vector that has narrow parts as whole words. NVRTC (12.9, 13.0) would load it once to copy it and
// again to take it apart, and may put the second load after a store to the same place.
template <class T> OCL_INLINE T load_words(const T &place) {
#if defined(__CUDACC_RTC__) && !defined(__HIP__)
  using Word = typename Integers<alignof(T) < 4 ? alignof(T) : 4>::Unsigned;
  struct alignas(T) Words { Word each[sizeof(T) / sizeof(Word)]; };
  union Both {
    Words words;
    T value;
    OCL_INLINE Both() {}
  } both;
  both.words = *(const Words *)&place;
  return both.value;
#else
  return place;
#endif
}

// `condition ? a : b` for a vector condition, of which only the top bits count.
template <class V, class C, int N> OCL_INLINE V choose(Vec<C, N> condition, V a, V b) {
  OCL_EACH(i, N) a.s[i] = Signed<C>(condition.s[i]) < 0 ? a.s[i] : b.s[i];
  return a;
}

}  // namespace ocl

namespace program {
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long long;
using size_t = ulong;
using uintptr_t = ulong;
using ptrdiff_t = long long;
using intptr_t = long long;
using cl_mem_fence_flags = uint;
using sampler_t = uint;
using event_t = ocl::Event;
using half = ocl::Half;
#define OCL_VECTORS(name, T)                                                                     \
  using name##2 = ocl::Vec<T, 2>; using name##3 = ocl::Vec<T, 3>; using name##4 = ocl::Vec<T, 4>; \
  using name##8 = ocl::Vec<T, 8>; using name##16 = ocl::Vec<T, 16>;
OCL_VECTORS(char, signed char) OCL_VECTORS(uchar, uchar) OCL_VECTORS(short, short) OCL_VECTORS(ushort, ushort)
OCL_VECTORS(int, int) OCL_VECTORS(uint, uint) OCL_VECTORS(long, long long) OCL_VECTORS(ulong, ulong)
OCL_VECTORS(half, half) OCL_VECTORS(float, float) OCL_VECTORS(double, double)
}  // namespace program
