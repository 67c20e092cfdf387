// Gaussian integers mod M61 = 2^61 - 1 and mod M31 = 2^31 - 1, side by side, with the interface of field.cl.
// In both fields a power of two is a rotation, and w_8 = (1 - i) 2^((bits - 1) / 2), so radix 8 needs no products.
//
// Ranges  `small` lies in [0, M31]. `big` is "folded", in [0, M61 + 7], everywhere outside this file. Within a DFT it
//         is "loose": a signed multiple of 2^61 that the comments bound, up to an excess below 2^33.
// Layout  The array holds all `big` halves, and then all `small` ones.
#define M61 0x1fffffffffffffffUL
#define M31 0x7fffffffu

typedef struct { ulong2 big; uint2 small; } cx;
enum { UNITS = 3, LOADS_TWISTS_EARLY = false };  // there are no registers to hold them through an exchange

FUNCTION cx point_of(ulong big_x, ulong big_y, uint small_x, uint small_y) {
  const cx a = {(ulong2)(big_x, big_y), (uint2)(small_x, small_y)};
  return a;
}

FUNCTION uint reduce31(uint x) { return min(x, x - M31); }  // x <= 2 M31
FUNCTION uint add31(uint a, uint b) { return reduce31(a + b); }
FUNCTION uint sub31(uint a, uint b) { return min(a - b, a - b + M31); }
FUNCTION uint rotate31(uint x, uint bits) { return (x << bits & M31) | x >> (31 - bits); }  // bits < 31
FUNCTION uint dot31(uint a, uint b, uint c, uint d) {
  const ulong sum = (ulong)a * b + (ulong)c * d;
  return add31((uint)sum & M31, reduce31((uint)(sum >> 31)));
}

FUNCTION ulong fold61(ulong x) { return (x & M61) + (x >> 61); }
FUNCTION ulong rotate61(ulong x, uint bits) {  // x is signed
  return (x << bits & M61) + as_ulong(as_long(x) >> (61 - bits));
}

// For a <= m 2^61 and b <= n 2^61 with m n <= 6, the result is at most (m n + 1) 2^61.
FUNCTION ulong product61(ulong a, ulong b) {
  const uint2 x = as_uint2(a), y = as_uint2(b);
  const ulong low = (ulong)x.x * y.x, middle = (ulong)x.x * y.y + (low >> 32) + (ulong)x.y * y.x;
  const ulong bottom = middle << 32 | (uint)low, top = (ulong)x.y * y.y + (middle >> 32);
  return (bottom & M61) + (top << 3 | bottom >> 61);
}

FUNCTION int twist_power(int l) { return l + 1; }
FUNCTION cx zero(void) { return point_of(0, 0, 0, 0); }

FUNCTION cx fold(cx a) {  // from loose in (-3, 5)
  return point_of(fold61(a.big.x + 3 * M61), fold61(a.big.y + 3 * M61), a.small.x, a.small.y);
}
FUNCTION cx loose_add(cx a, cx b) {
  return point_of(a.big.x + b.big.x, a.big.y + b.big.y, add31(a.small.x, b.small.x), add31(a.small.y, b.small.y));
}
FUNCTION cx loose_sub(cx a, cx b) {
  return point_of(a.big.x - b.big.x, a.big.y - b.big.y, sub31(a.small.x, b.small.x), sub31(a.small.y, b.small.y));
}
FUNCTION cx swapped(cx a) { return point_of(a.big.y, a.big.x, a.small.y, a.small.x); }

FUNCTION cx mul(cx a, cx b) {
  const ulong both = product61(a.big.x + a.big.y, b.big.x);                  // at most 3
  const ulong of_real = product61(a.big.x, b.big.y - b.big.x + 2 * M61);     // 4
  const ulong of_imaginary = product61(a.big.y, b.big.x + b.big.y);          // 3
  return point_of(fold61(both - of_imaginary + 4 * M61), fold61(both + of_real),
                  dot31(a.small.x, b.small.x, a.small.y, M31 - b.small.y),
                  dot31(a.small.x, b.small.y, a.small.y, b.small.x));
}
FUNCTION cx square(cx a) {
  const ulong real = product61(a.big.x + a.big.y, a.big.x - a.big.y + 2 * M61);
  const ulong imaginary = product61(2 * a.big.x, a.big.y);
  return point_of(fold61(real), fold61(imaginary),
                  dot31(a.small.x, a.small.x, a.small.y, M31 - a.small.y), dot31(2 * a.small.x, a.small.y, 0, 0));
}
FUNCTION cx mul_conjugate(cx a, cx b) { return swapped(mul(swapped(a), b)); }
FUNCTION cx conjugate(cx a) { return point_of(a.big.x, fold61(2 * M61 - a.big.y), a.small.x, M31 - a.small.y); }
FUNCTION cx conjugate_if(cx a, uint one) { return one ? conjugate(a) : a; }

// From loose within 1 to loose within 1. A multiple of a quarter turn keeps any range, up to its sign.
FUNCTION cx loose_turn(cx a, int e) {
  if (e % 8 == 4)
    a = point_of(rotate61(a.big.x + a.big.y, 30), rotate61(a.big.y - a.big.x, 30),
                 rotate31(add31(a.small.x, a.small.y), 15), rotate31(sub31(a.small.y, a.small.x), 15));
  else if (e % 8)
    a = mul(fold(a), point_of(BIG_ROOTS[e % 8 * 2], BIG_ROOTS[e % 8 * 2 + 1],
                              SMALL_ROOTS[e % 8 * 2], SMALL_ROOTS[e % 8 * 2 + 1]));
  if (e & 8) a = point_of(a.big.y, -a.big.x, a.small.y, M31 - a.small.x);
  return e & 16 ? point_of(-a.big.x, -a.big.y, M31 - a.small.x, M31 - a.small.y) : a;
}
FUNCTION cx turn(cx a, int e) { return e ? fold(loose_turn(a, e)) : a; }

// One level of butterflies takes folded points to sums in [0, 2] and differences within 1. The next pairs sums with
// sums and differences with differences, so it stays in [-2, 4], and is followed by a fold.
FUNCTION void even_dft(cx *v, int n, int how, const cx *o) {
  if (how & TWISTED) FOR(i, MOST_EVEN) if (0 < i && i < n) {
    const bool negative = how & SIGNED && 2 * i >= n + !!(how & MIDDLE_HIGH);
    const cx power = o[(negative ? n - i : i) - 1];
    v[i] = negative == !(how & BACK) ? mul_conjugate(v[i], power) : mul(v[i], power);
  }
  FOR(level, LEVELS) FOR(u, MOST_EVEN / 2) {
    const int gap = n >> level >> 1;
    if (gap == 0 || 2 * u >= n) continue;
    const int i = u + u / gap * gap, e = u % gap * 16 / gap;
    const cx sum = loose_add(v[i], v[i + gap]), difference = loose_sub(v[i], v[i + gap]);
    const cx turned = loose_turn(level % 2 && e % 8 == 4 ? fold(difference) : difference, e);
    const bool folds = level % 2 || gap == 1;
    v[i] = folds ? fold(sum) : sum, v[i + gap] = folds ? fold(turned) : turned;
  }
  cx sorted[MOST_EVEN];
  FOR(j, MOST_EVEN) if (j < n) sorted[j] = v[output_place(j, n, how)];
  // Field by field: NVRTC 12.9 and 13.0 miscompile a loop of struct copies into the tail of an array.
  FOR(j, MOST_EVEN) if (j < n) v[j] = point_of(sorted[j].big.x, sorted[j].big.y, sorted[j].small.x, sorted[j].small.y);
}

FUNCTION void first_dft(cx *v, int how, const cx *o) { even_dft(v, FIRST_RADIX, how | MIDDLE_HIGH, o); }

FUNCTION void scale_back_dft(cx *v, int n, cx *o, cx factor) {
  v[0] = mul_conjugate(v[0], factor);
  FOR(l, TWIST) if (l + 1 < n) o[l] = mul(o[l], factor);
}

FUNCTION ulong unit_of(cx a, int k) { return k == 0 ? a.big.x : k == 1 ? a.big.y : as_ulong(a.small); }
FUNCTION cx with_unit(cx a, int k, ulong unit) {
  const uint2 small = k == 2 ? as_uint2(unit) : a.small;
  return point_of(k == 0 ? unit : a.big.x, k == 1 ? unit : a.big.y, small.x, small.y);
}

FUNCTION cx load_point(global const ulong2 *data, uint place, uint offset, int hint) {
  global const uint2 *small = (global const uint2 *)(data + STORED_POINTS) + place;
  const cx a = {load_hinted(data + place + offset, hint), small[offset]};
  return a;
}
FUNCTION void store_point(global ulong2 *data, uint place, uint offset, cx a, int hint) {
  store_hinted(data + place + offset, a.big, hint);
  ((global uint2 *)(data + STORED_POINTS) + place)[offset] = a.small;
}
