// Complex doubles, with the interface of field.cl. Every fused multiply-add is spelled out, so that all compilers round
// alike. A twist is given as o[l] = o^(2^l), and costs nothing beyond the six FMAs of each radix-2 butterfly.
typedef double2 cx;
typedef cx Twiddle;
enum { UNITS = 2, HAS_SHORT_TWISTS = true };

FUNCTION int twist_power(int l) { return 1 << l; }
FUNCTION cx zero(void) { return 0; }
FUNCTION cx copy_of(cx a) { return a; }
FUNCTION Twiddle twiddle_of(cx a) { return a; }
FUNCTION cx value_of(Twiddle a) { return a; }
FUNCTION cx mul(cx a, cx b) { return (cx)(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
FUNCTION cx conjugate(cx a) { return a * (cx)(1, -1); }
FUNCTION cx mul_conjugate(cx a, cx b) { return mul(a, conjugate(b)); }
FUNCTION cx conjugate_if(cx a, uint one) { return (cx)(a.x, as_double(as_ulong(a.y) ^ (ulong)one << 63)); }
FUNCTION cx times_minus_i(cx a) { return (cx)(a.y, -a.x); }
FUNCTION cx axpy(double s, cx a, cx b) { return (cx)(fma(s, a.x, b.x), fma(s, a.y, b.y)); }  // s a + b

FUNCTION ulong unit_of(cx a, int k) { return as_ulong(k ? a.y : a.x); }
FUNCTION cx with_unit(cx a, int k, ulong unit) { return k ? (cx)(a.x, as_double(unit)) : (cx)(as_double(unit), a.y); }

FUNCTION cx load_point(global const ulong2 *data, uint base, long offset, int hint) {
  return as_double2(load_hinted(data + base + offset, hint));
}
FUNCTION void store_point(global ulong2 *data, uint base, long offset, cx a, int hint) {
  store_hinted(data + base + offset, as_ulong2(a), hint);
}

// cos(2 pi e / 32), and tan(2 pi e / 32) up to 45 degrees.
constant double COS32[] = {1, 0.98078528040323044913, 0.92387953251128675613, 0.83146961230254523708,
                           0.70710678118654752440, 0.55557023301960222474, 0.38268343236508977173,
                           0.19509032201612826785, 0};
constant double TAN32[] = {0, 0.19891236737965800691, 0.41421356237309504880, 0.66817863791929891999, 1};

FUNCTION cx turn(cx a, int e) {  // a w_32^e
  if (e % 8) a = mul(a, (cx)(COS32[e % 8], -COS32[8 - e % 8]));
  if (e & 8) a = times_minus_i(a);
  return e & 16 ? -a : a;
}

FUNCTION void butterfly(cx *a, cx *b, cx w) {  // a +- w b
  const cx sum = axpy(w.x, *b, axpy(-w.y, times_minus_i(*b), *a));
  *b = axpy(2, *a, -sum), *a = sum;
}

FUNCTION void fixed_butterfly(cx *a, cx *b, int e) {  // a +- w_32^e b, for e < 16
  cx t = e & 8 ? times_minus_i(*b) : *b;
  e %= 8;
  if (e == 0) {
    *b = *a - t, *a += t;
  } else {
    t = e <= 4 ? axpy(TAN32[e], times_minus_i(t), t) : axpy(TAN32[8 - e], t, times_minus_i(t));
    const double scale = COS32[e <= 4 ? e : 8 - e];
    *b = axpy(-scale, t, *a), *a = axpy(scale, t, *a);
  }
}

FUNCTION void even_dft(cx *v, int n, int how, const cx *o) {  // n is a power of two
  FOR(level, LEVELS) FOR(u, MOST_EVEN / 2) {
    const int l = LEVELS - 1 - level, i = u + (u >> l << l), e = reverse_bits(u >> l, 16);
    if (1 << l >= n || 2 * u >= n) continue;
    const bool negative = how & SIGNED && 2 << l == n && !(how & MIDDLE_HIGH && u == 0);
    const int turns = (e + (how / TURNED << l)) % 32;
    if (!(how & TWISTED)) fixed_butterfly(v + i, v + i + (1 << l), e);
    else butterfly(v + i, v + i + (1 << l), turn(negative == !(how & BACK) ? conjugate(o[l]) : o[l], turns));
  }
  cx sorted[MOST_EVEN];
  FOR(j, MOST_EVEN) if (j < n) sorted[j] = v[output_register(j, n, how)];
  FOR(j, MOST_EVEN) if (j < n) v[j] = sorted[j];
}

FUNCTION void triple_dft(cx *a, cx *b, cx *c) {
  const cx sum = *b + *c, difference = times_minus_i(*b - *c), middle = axpy(-0.5, sum, *a);
  *a += sum;
  *b = axpy(0.86602540378443864676, difference, middle), *c = axpy(-0.86602540378443864676, difference, middle);
}

FUNCTION void other_dft(cx *v) {  // of FIRST_OTHER points, any odd number, by its symmetry about the middle
  enum { N = FIRST_OTHER, HALF = N / 2 };
  cx sum[HALF + 1], difference[HALF + 1];
  const cx first = v[0];
  FOR(i, HALF) sum[i] = v[i + 1] + v[N - 1 - i], difference[i] = v[i + 1] - v[N - 1 - i], v[0] += sum[i];
  FOR(j, HALF) {
    const double sine = OTHER_SIN[j + 1];  // factored out of the odd part, to merge with the last addition
    cx even = first, odd = difference[0];
    FOR(i, HALF) {
      const int e = (i + 1) * (j + 1) % N;
      even = axpy(OTHER_COS[e], sum[i], even);
      if (i && e) odd = axpy(OTHER_SIN[e] / sine, difference[i], odd);
    }
    v[j + 1] = axpy(sine, times_minus_i(odd), even), v[N - 1 - j] = axpy(-sine, times_minus_i(odd), even);
  }
}

FUNCTION void odd_dft(cx *v) {  // by the prime-factor method, where a three splits off
  cx y[3][FIRST_OTHER];
  FOR(i, FIRST_ODD) y[i % FIRST_TRIPLE][i % FIRST_OTHER] = v[i];
  if (FIRST_TRIPLE == 3) FOR(j, FIRST_OTHER) triple_dft(y[0] + j, y[1] + j, y[2] + j);
  FOR(i, FIRST_TRIPLE) {
    other_dft(y[i]);
    FOR(j, FIRST_OTHER) v[(FIRST_OTHER * i + FIRST_TRIPLE * j) % FIRST_ODD] = y[i][j];
  }
}

// Half of the inputs get the factor for free, with the twist of the first level of butterflies.
FUNCTION void scale_back_dft(cx *v, int n, cx *o, cx factor) {
  FOR(j, MOST_EVEN / 2) if (2 * j < n) v[j] = mul_conjugate(v[j], factor);
  FOR(l, LEVELS) if (2 << l == n) o[l] = mul(o[l], factor);
}
