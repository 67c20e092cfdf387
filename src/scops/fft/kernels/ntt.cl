// Gaussian integers mod M61 = 2^61 - 1 and mod M31 = 2^31 - 1, side by side, with the interface of field.cl.
// In both fields a power of two is a rotation, and w_8 = (1 - i) 2^((bits - 1) / 2), so radix 8 needs no products.
//
// Ranges  `small` lies in [0, M31]. `big` is signed, and comments bound its size in units of 2^60, up to an excess
//         below 2^34. It never exceeds 6. A "folded" value is at most 1, as are the results of mul.
// Layout  The array holds all `big` halves, and then all `small` ones.
#define M61 0x1fffffffffffffffUL
#define M31 0x7fffffffu

typedef struct { long2 big; uint2 small; } cx;
// For x + iy: the twiddle_limbs of -x - y, y - x and x, which Karatsuba's product wants, and twice `small`.
typedef struct { int4 crossed; int2 real; uint2 small; } Twiddle;
enum { UNITS = 3, HAS_SHORT_TWISTS = false };

FUNCTION cx point_of(long big_x, long big_y, uint small_x, uint small_y) {
  const cx a = {(long2)(big_x, big_y), (uint2)(small_x, small_y)};
  return a;
}

FUNCTION uint reduce31(uint x) { return min(x, x - M31); }  // x <= 2 M31
FUNCTION uint add31(uint a, uint b) { return reduce31(a + b); }
FUNCTION uint sub31(uint a, uint b) { return min(a - b, a - b + M31); }
FUNCTION uint rotate31(uint x, uint bits) { return (x << bits & M31) | x >> (31 - bits); }  // bits <= 31
FUNCTION uint half31(ulong twice) {  // doubled, a sum of two products has bit 31 at the start of its high word
  return add31((uint)twice >> 1, reduce31((uint)(twice >> 32)));
}
FUNCTION uint dot31(uint a, uint twice_b, uint c, uint twice_d) {
  return half31(multiply_add(a, twice_b, multiply_add(c, twice_d, 0)));
}

#define UNIT (1L << 60)
#define BIAS (3 * M61 + UNIT)
FUNCTION long fold_biased(ulong x) { return as_long((x & M61) + (x >> 61)) - UNIT; }
FUNCTION long fold61(long x) { return fold_biased(as_ulong(x) + BIAS); }
FUNCTION long rotate61(long x, uint bits) { return as_long(as_ulong(x) << bits & M61) + (x >> (61 - bits)); }

// A product takes any a as a.x + a.y 2^30, and a folded b as b.x + b.y 2^31, with |b.x| <= 2^30. It is then
// a.x b.x + a.y b.y + (a.y b.x + 2 a.x b.y) 2^30, with parts of at most 2 and 3. So two products fit one Sum.
FUNCTION int2 limbs(long a) { return (int2)(((int)a & 0x3fffffff) + (int)(a >> 61), (int)(a >> 30) & (int)M31); }
FUNCTION int2 twiddle_limbs(long b) { return (int2)(as_int((uint)b << 1) >> 1, (int)((b + (1 << 30)) >> 31)); }
FUNCTION long twiddle_value(int2 b) { return signed_multiply_add(-b.y, INT_MIN, b.x); }

typedef struct { long low, middle; } Sum;
FUNCTION Sum empty_sum(void) {
  const Sum sum = {BIAS - M61, 0};  // the middle adds 0 to 4 more
  return sum;
}
FUNCTION Sum accumulate(Sum sum, int2 a, int2 b) {
  sum.low = signed_multiply_add(a.x, b.x, signed_multiply_add(a.y, b.y, sum.low));
  sum.middle = signed_multiply_add(a.y, b.x, signed_multiply_add(a.x, 2 * b.y, sum.middle));
  return sum;
}
FUNCTION long total(Sum sum) {  // folded
  const long low = signed_multiply_add((int)(sum.middle >> 32), 2, sum.low);
  return fold_biased(multiply_add((uint)sum.middle, 1u << 30, as_ulong(low)));
}
FUNCTION long product61(long a, long folded) { return total(accumulate(empty_sum(), limbs(a), twiddle_limbs(folded))); }

FUNCTION int twist_power(int l) { return l + 1; }
FUNCTION cx zero(void) { return point_of(0, 0, 0, 0); }

// Field by field: NVRTC 12.9 and 13.0 miscompile a loop of struct copies into the tail of an array.
FUNCTION cx copy_of(cx a) { return point_of(a.big.x, a.big.y, a.small.x, a.small.y); }
FUNCTION cx fold(cx a) { return point_of(fold61(a.big.x), fold61(a.big.y), a.small.x, a.small.y); }
FUNCTION cx add(cx a, cx b) {
  return point_of(a.big.x + b.big.x, a.big.y + b.big.y, add31(a.small.x, b.small.x), add31(a.small.y, b.small.y));
}
FUNCTION cx sub(cx a, cx b) {
  return point_of(a.big.x - b.big.x, a.big.y - b.big.y, sub31(a.small.x, b.small.x), sub31(a.small.y, b.small.y));
}
FUNCTION cx swapped(cx a) { return point_of(a.big.y, a.big.x, a.small.y, a.small.x); }

FUNCTION Twiddle twiddle_of(cx a) {  // a is folded
  const int2 minus_sum = twiddle_limbs(fold61(-a.big.x - a.big.y));
  const int2 difference = twiddle_limbs(fold61(a.big.y - a.big.x));
  const Twiddle b = {(int4)(minus_sum, difference), twiddle_limbs(a.big.x), 2 * a.small};
  return b;
}
FUNCTION cx value_of(Twiddle b) {  // at most 2
  const long x = twiddle_value(b.real);
  return point_of(x, x + twiddle_value(b.crossed.zw), b.small.x / 2, b.small.y / 2);
}

FUNCTION cx mul(cx a, Twiddle b) {
  const int2 x = limbs(a.big.x), y = limbs(a.big.y);
  const uint2 minus_m61 = (uint2)(1 - (1u << 30), 1 - (1u << 31));  // brings the limbs of x + y back into range
  const Sum both = accumulate(empty_sum(), as_int2(as_uint2(x) + as_uint2(y) + minus_m61), b.real);
  return point_of(total(accumulate(both, y, b.crossed.xy)), total(accumulate(both, x, b.crossed.zw)),
                  dot31(a.small.x, b.small.x, a.small.y, 2 * M31 - b.small.y),
                  dot31(a.small.x, b.small.y, a.small.y, b.small.x));
}
FUNCTION cx square(cx a) {  // a is folded
  const uint2 twice = 2 * a.small;
  return point_of(product61(a.big.x + a.big.y, fold61(a.big.x - a.big.y)), product61(2 * a.big.x, a.big.y),
                  dot31(a.small.x, twice.x, a.small.y, 2 * M31 - twice.y), dot31(twice.x, twice.y, 0, 0));
}
FUNCTION cx mul_conjugate(cx a, Twiddle b) { return swapped(mul(swapped(a), b)); }
FUNCTION cx conjugate(cx a) { return point_of(a.big.x, -a.big.y, a.small.x, M31 - a.small.y); }
FUNCTION cx conjugate_if(cx a, uint one) { return one ? conjugate(a) : a; }

FUNCTION long times_root_half(long x) { return rotate61(x + (1 << 30), 30) - UNIT; }  // folded

// Keeps the size for a multiple of a quarter turn, and otherwise folds. For an odd multiple of w_8, a is at most 3.
FUNCTION cx turn(cx a, int e) {
  if (e % 8 == 4)
    a = point_of(times_root_half(a.big.x + a.big.y), times_root_half(a.big.y - a.big.x),
                 rotate31(add31(a.small.x, a.small.y), 15), rotate31(sub31(a.small.y, a.small.x), 15));
  else if (e % 8)
    a = mul(a, twiddle_of(point_of(BIG_ROOTS[e % 8 * 2], BIG_ROOTS[e % 8 * 2 + 1],
                                  SMALL_ROOTS[e % 8 * 2], SMALL_ROOTS[e % 8 * 2 + 1])));
  if (e & 8) a = point_of(a.big.y, -a.big.x, a.small.y, M31 - a.small.x);
  return e & 16 ? point_of(-a.big.x, -a.big.y, M31 - a.small.x, M31 - a.small.y) : a;
}

FUNCTION cx quarter_difference(cx a, cx b) {  // turn(a - b, 8), without a negation
  return point_of(a.big.y - b.big.y, b.big.x - a.big.x, sub31(a.small.y, b.small.y), sub31(b.small.x, a.small.x));
}

// From folded inputs, the sizes double with each level. A radix of 8 would end at 8, but its last level meets terms
// of 4 and 2 in the odd half, thanks to w_8, and of 4 and 1 in the even half, thanks to a fold.
FUNCTION void even_dft(cx *v, int n, int how, const Twiddle *o) {
  FOR(i, MOST_EVEN) if (i < n && n > 1) {
    const bool negative = how & SIGNED && 2 * i >= n + !!(how & MIDDLE_HIGH);
    if (!(how & TWISTED) || i == 0) v[i] = fold(v[i]);
    else if (negative == !(how & BACK)) v[i] = mul_conjugate(v[i], o[(negative ? n - i : i) - 1]);
    else v[i] = turn(mul(v[i], o[(negative ? n - i : i) - 1]), how / TURNED * i % 32);
  }
  FOR(level, LEVELS) FOR(u, MOST_EVEN / 2) {
    const int gap = n >> level >> 1;
    if (gap == 0 || 2 * u >= n) continue;
    const int i = u + u / gap * gap, e = u % gap * 16 / gap;
    const cx other = gap == 1 && n >= 8 && i % 8 < 4 ? fold(v[i + gap]) : v[i + gap];
    const cx sum = add(v[i], other);
    const cx turned = e == 8 ? quarter_difference(v[i], other) : turn(sub(v[i], other), e);
    v[i] = gap >= 8 ? fold(sum) : sum, v[i + gap] = gap >= 8 && e % 8 == 0 ? fold(turned) : turned;
  }
  cx sorted[MOST_EVEN];
  FOR(j, MOST_EVEN) if (j < n) sorted[j] = v[output_register(j, n, how)];
  FOR(j, MOST_EVEN) if (j < n) v[j] = copy_of(sorted[j]);
}

enum { ODD_HALF = FIRST_ODD / 2 };

// Terms i and i + 1 of the even (0) or the odd (1) part of output j + 1. Roots of odd order are real in these fields.
FUNCTION cx two_terms(const cx *terms, int i, int j, int part) {
  Sum x = empty_sum(), y = empty_sum();
  ulong small_x = 0, small_y = 0;
  FOR(more, 2) if (i + more < ODD_HALF) {
    const cx a = terms[i + more];
    const int e = (i + more + 1) * (j + 1) % FIRST_ODD * 2 + part;
    const int2 big = twiddle_limbs(BIG_ODD_PARTS[e]);
    x = accumulate(x, limbs(a.big.x), big), small_x = multiply_add(a.small.x, 2 * SMALL_ODD_PARTS[e], small_x);
    y = accumulate(y, limbs(a.big.y), big), small_y = multiply_add(a.small.y, 2 * SMALL_ODD_PARTS[e], small_y);
  }
  return point_of(total(x), total(y), half31(small_x), half31(small_y));
}

FUNCTION void odd_dft(cx *v) {  // of up to 9 points, by its symmetry about the middle
  cx sum[ODD_HALF + 1], difference[ODD_HALF + 1];
  const cx first = fold(v[0]);
  FOR(i, ODD_HALF) {
    const cx a = fold(v[i + 1]), b = fold(v[FIRST_ODD - 1 - i]);
    sum[i] = add(a, b), difference[i] = sub(a, b);
    v[0] = add(i == 0 ? first : i == 2 ? fold(v[0]) : v[0], sum[i]);
  }
  FOR(j, ODD_HALF) {
    cx even = add(first, two_terms(sum, 0, j, 0)), odd = two_terms(difference, 0, j, 1);
    if (ODD_HALF > 2) even = add(even, two_terms(sum, 2, j, 0)), odd = add(odd, two_terms(difference, 2, j, 1));
    v[j + 1] = add(even, odd), v[FIRST_ODD - 1 - j] = sub(even, odd);
  }
}

FUNCTION void scale_back_dft(cx *v, int n, Twiddle *o, Twiddle factor) {
  FOR(j, MOST_EVEN) if (j < n) v[j] = mul_conjugate(v[j], factor);
}

FUNCTION ulong unit_of(cx a, int k) { return k < 2 ? as_ulong(k ? a.big.y : a.big.x) : as_ulong(a.small); }
FUNCTION cx with_unit(cx a, int k, ulong unit) {
  const uint2 small = k == 2 ? as_uint2(unit) : a.small;
  return point_of(k == 0 ? as_long(unit) : a.big.x, k == 1 ? as_long(unit) : a.big.y, small.x, small.y);
}

FUNCTION cx load_point(global const ulong2 *data, uint base, long offset, int hint) {
  global const uint2 *small = (global const uint2 *)(data + STORED_POINTS) + base;
  const cx a = {as_long2(load_hinted(data + base + offset, hint)), small[offset]};
  return a;
}
FUNCTION void store_point(global ulong2 *data, uint base, long offset, cx a, int hint) {
  store_hinted(data + base + offset, as_ulong2(a.big), hint);
  ((global uint2 *)(data + STORED_POINTS) + base)[offset] = a.small;
}
