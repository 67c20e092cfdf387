// What C allows and C++ does not.
namespace ocl {

// An array or struct as a value, so that it can be assigned, whatever is const in it. NVRTC can lose a memcpy.
template <class T> struct Box {
  T value;
  static OCL_INLINE void *operator new(decltype(sizeof 0), void *place) { return place; }
};
template <class T> OCL_INLINE T &assign(T &place, const Box<T> &box) {
  new ((void *)&place) Box<T>(box);
  return place;
}

// An enum, a bool or a volatile vector as the target of `++` or `+=`. The sum is worked out in `Number`.
#define OCL_UPDATE_AS(op)                                  \
  template <class B> OCL_INLINE Value operator op(B b) {   \
    Number number = Number(place);                         \
    number op b;                                           \
    place = Value(number);                                 \
    return Value(number);                                  \
  }
template <class Place, class Value, class Number> struct Update {
  Place &place;

  OCL_UPDATE_AS(+=) OCL_UPDATE_AS(-=) OCL_UPDATE_AS(*=) OCL_UPDATE_AS(/=) OCL_UPDATE_AS(%=)
  OCL_UPDATE_AS(&=) OCL_UPDATE_AS(|=) OCL_UPDATE_AS(^=) OCL_UPDATE_AS(<<=) OCL_UPDATE_AS(>>=)
  OCL_INLINE Value operator++() { return *this += 1; }
  OCL_INLINE Value operator--() { return *this -= 1; }
  OCL_INLINE Value operator++(int) { const Value old = place; return ++*this, old; }
  OCL_INLINE Value operator--(int) { const Value old = place; return --*this, old; }
};
template <class Number, class T> OCL_INLINE Update<T, T, Number> update(T &place) { return {place}; }
template <class Number, class T> OCL_INLINE Update<volatile T, T, Number> update(volatile T &place) { return {place}; }

// A volatile struct or union, a word at a time.
template <class T> struct alignas(T) Words {
  typename Integers<alignof(T) < 4 ? alignof(T) : 4>::Unsigned each[sizeof(T) / (alignof(T) < 4 ? alignof(T) : 4)];
};
template <class T> union Overlay {
  Words<T> words;
  T value;
  OCL_INLINE Overlay() {}
  OCL_INLINE Overlay(const T &value) : value(value) {}
};
template <class T> OCL_INLINE void copy_words(volatile Words<T> &to, const volatile Words<T> &from) {
  for (unsigned i = 0; i < sizeof to.each / sizeof to.each[0]; i++) to.each[i] = from.each[i];
}
template <class T> OCL_INLINE T load_volatile(const volatile T &place) {
  Overlay<T> copy;
  copy_words(copy.words, (const volatile Words<T> &)place);
  return copy.value;
}
template <class T> OCL_INLINE T store_volatile(volatile T &place, T value) {
  const Overlay<T> copy(value);
  copy_words((volatile Words<T> &)place, copy.words);
  return value;
}

// A vector in a packed struct. The translator converts it to a Vec wherever it is read.
#define OCL_UPDATE_PACKED(op) \
  template <class B> OCL_INLINE Value operator op##=(B b) { return *this = Value(*this) op b; }
template <class T, int N, int ALIGNMENT> struct __attribute__((packed, aligned(ALIGNMENT))) Packed {
  using Value = Vec<T, N>;
  T s[N == 3 ? 4 : N];

  Packed() = default;
  OCL_INLINE constexpr Packed(Value value) : s{} { OCL_EACH(i, N) s[i] = value.s[i]; }
  OCL_INLINE constexpr Packed(T every) : Packed(Value(every)) {}
  template <class A, class B, class... C> OCL_INLINE constexpr Packed(A a, B b, C... c) : Packed(Value(a, b, c...)) {}
  OCL_INLINE constexpr operator Value() const {
    Value value{};
    OCL_EACH(i, N) value.s[i] = s[i];
    return value;
  }
  template <int... LANES> OCL_INLINE Vec<T, sizeof...(LANES)> get() const { return {T(s[LANES])...}; }
  template <int... LANES> OCL_INLINE vectors::Part<Packed, T, LANES...> part() { return {*this}; }
  OCL_UPDATE_PACKED(+) OCL_UPDATE_PACKED(-) OCL_UPDATE_PACKED(*) OCL_UPDATE_PACKED(/) OCL_UPDATE_PACKED(%)
  OCL_UPDATE_PACKED(&) OCL_UPDATE_PACKED(|) OCL_UPDATE_PACKED(^) OCL_UPDATE_PACKED(<<) OCL_UPDATE_PACKED(>>)
};

}  // namespace ocl
