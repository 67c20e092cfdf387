// The pointwise work of the row pass, in integers: see rows.cl. The frequency's root of unity is turn(root, e).
FUNCTION cx sub(cx a, cx b) { return fold(loose_sub(a, b)); }

FUNCTION cx coupling(cx root, int e) {
  const cx quarter = fold(point_of(rotate61(root.big.x, 59), rotate61(root.big.y, 59),
                                   rotate31(root.small.x, 29), rotate31(root.small.y, 29)));
  return fold(loose_add(loose_turn(quarter, e), point_of(1UL << 59, 0, 1u << 29, 0)));
}

FUNCTION void square_pair(cx *u, cx *v, cx root, int e) {
  const cx d = mul(coupling(root, e), square(sub(*u, *v)));
  *u = sub(square(*u), d), *v = sub(square(*v), d);
}

FUNCTION void multiply_pair(cx *u, cx *v, cx other_u, cx other_v, cx root, int e) {
  const cx d = mul(coupling(root, e), mul(sub(*u, *v), sub(other_u, other_v)));
  *u = sub(mul(*u, other_u), d), *v = sub(mul(*v, other_v), d);
}
