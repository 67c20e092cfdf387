// The pointwise work of interleaved_rows.cl, in doubles. The frequency's root of unity is turn(root, e).
FUNCTION cx coupling(cx root, int e) {
  const cx w = turn(0.25 * root, e);
  return (cx)(w.x + 0.25, w.y);
}

FUNCTION void square_pair(cx *u, cx *v, cx root, int e) {
  const cx gap = *u - *v, d = mul(coupling(root, e), (cx)(fma(gap.x, gap.x, -gap.y * gap.y), (gap.x + gap.x) * gap.y));
  *u = (cx)(fma(u->x, u->x, fma(-u->y, u->y, -d.x)), fma(u->x + u->x, u->y, -d.y));
  *v = (cx)(fma(v->x, v->x, fma(-v->y, v->y, -d.x)), fma(v->x + v->x, v->y, -d.y));
}

FUNCTION void multiply_pair(cx *u, cx *v, cx other_u, cx other_v, cx root, int e) {
  const cx d = mul(coupling(root, e), mul(*u - *v, other_u - other_v));
  *u = mul(*u, other_u) - d, *v = mul(*v, other_v) - d;
}

// Of two spectra that stream through the cache once, and should not push `data` out of it.
FUNCTION cx difference_at(global const cx *a, global const cx *b, int offset) {
  return load_point((global const ulong2 *)a, 0, offset, CACHE_DROP) -
         load_point((global const ulong2 *)b, 0, offset, CACHE_DROP);
}
