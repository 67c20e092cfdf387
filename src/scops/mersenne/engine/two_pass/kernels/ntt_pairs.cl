// The pointwise work of interleaved_rows.cl, in integers. The frequency's root of unity is turn(root, e).
FUNCTION Twiddle coupling(cx root, int e) {
  const cx quarter = fold(point_of(rotate61(root.big.x, 59), rotate61(root.big.y, 59),
                                   rotate31(root.small.x, 29), rotate31(root.small.y, 29)));
  return twiddle_of(fold(add(turn(quarter, e), point_of(1L << 59, 0, 1u << 29, 0))));
}

FUNCTION void square_pair(cx *u, cx *v, cx root, int e) {
  const cx a = fold(*u), b = fold(*v), d = mul(square(fold(sub(a, b))), coupling(root, e));
  *u = sub(square(a), d), *v = sub(square(b), d);
}

FUNCTION void multiply_pair(cx *u, cx *v, cx other_u, cx other_v, cx root, int e) {
  const cx a = fold(other_u), b = fold(other_v);
  const cx d = mul(mul(sub(fold(*u), fold(*v)), twiddle_of(fold(sub(a, b)))), coupling(root, e));
  *u = sub(mul(*u, twiddle_of(a)), d), *v = sub(mul(*v, twiddle_of(b)), d);
}

FUNCTION cx difference_at(global const cx *a, global const cx *b, int offset) {
  return sub(fold(a[offset]), fold(b[offset]));
}
