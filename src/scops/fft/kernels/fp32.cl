// Complex floats, with the part of field.cl's interface that a forward transform of a power of two needs.
// As in fp64.cl, a twist is given as o[l] = o^(2^l). Products are left to the compiler to fuse, because `fma` is slow
// on cards that cannot round it once.
typedef float2 cx;
typedef cx Twiddle;
enum { UNITS = 1, HAS_SHORT_TWISTS = true };

FUNCTION cx zero(void) { return 0; }
FUNCTION cx copy_of(cx a) { return a; }
FUNCTION Twiddle twiddle_of(cx a) { return a; }
FUNCTION cx value_of(Twiddle a) { return a; }
FUNCTION cx mul(cx a, cx b) { return (cx)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

FUNCTION ulong unit_of(cx a, int k) { return as_ulong(a); }
FUNCTION cx with_unit(cx a, int k, ulong unit) { return as_float2(unit); }

FUNCTION cx turn(cx a, int e) {  // a w_32^e, for e < 16
  if (e % 8) a = mul(a, (cx)(COS32[e % 8], -COS32[8 - e % 8]));
  return e & 8 ? (cx)(a.y, -a.x) : a;
}

FUNCTION void even_dft(cx *v, int n, int how, const cx *o) {  // PLAIN or TWISTED
  FOR(level, LEVELS) FOR(u, MOST_EVEN / 2) {
    const int l = LEVELS - 1 - level, i = u + (u >> l << l), e = reverse_bits(u >> l, 16);
    if (1 << l >= n || 2 * u >= n) continue;
    const cx b = v[i + (1 << l)], product = how & TWISTED ? mul(b, turn(o[l], e)) : turn(b, e);
    v[i + (1 << l)] = v[i] - product, v[i] += product;
  }
  cx sorted[MOST_EVEN];
  FOR(j, MOST_EVEN) if (j < n) sorted[j] = v[output_register(j, n, how)];
  FOR(j, MOST_EVEN) if (j < n) v[j] = sorted[j];
}

FUNCTION void odd_dft(cx *v) {}  // of one point
