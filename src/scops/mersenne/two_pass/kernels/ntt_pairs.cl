// The pointwise work of the row pass, in integers: see rows.cl. The frequency's root of unity is turn(root, e).
FUNCTION Factor coupling(cx root, int e) {
  const cx quarter = fold(point_of(rotate61(root.big.x, 59), rotate61(root.big.y, 59),
                                   rotate31(root.small.x, 29), rotate31(root.small.y, 29)));
  return factor_of(fold(add(turn(quarter, e), point_of(1L << 59, 0, 1u << 29, 0))));
}

FUNCTION void square_pair(cx *u, cx *v, cx root, int e) {
  const cx a = fold(*u), b = fold(*v), d = mul(square(fold(sub(a, b))), coupling(root, e));
  *u = sub(square(a), d), *v = sub(square(b), d);
}

FUNCTION void multiply_pair(cx *u, cx *v, cx other_u, cx other_v, cx root, int e) {
  const cx a = fold(other_u), b = fold(other_v);
  const cx d = mul(mul(sub(fold(*u), fold(*v)), factor_of(fold(sub(a, b)))), coupling(root, e));
  *u = sub(mul(*u, factor_of(a)), d), *v = sub(mul(*v, factor_of(b)), d);
}

FUNCTION cx difference_at(global const cx *a, global const cx *b, int place) {
  return sub(fold(a[place]), fold(b[place]));
}
