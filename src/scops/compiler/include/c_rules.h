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

}  // namespace ocl
