// The `load` of the search's FFTs: a series of resample.cl, padded with zeros, and with one spin-down taken out. That
// has the phase n (slope + n curve) at sample n. It follows phase.cl.
//
// Layout     series is float2[rows][samples], two rows to a segment. Transform number first + t has the row of its
//            remainder by `rows`, and the spin-down of the quotient, counted from `spindown`. A segment's entry in
//            `slopes` is linear in the spin-down's number, and the curve in the quotient.
FUNCTION void load(cx *v, local void *spare, global const cx *series, uint rows, uint samples,
                   global const ulong2 *slopes, uint spindown, ulong first_curve, ulong curve_step,
                   uint first) {
  const uint later = (first + transform_number()) / rows, row = (first + transform_number()) % rows;
  series += (size_t)row * samples + input_index(0);
  FOR(j, POINTS) v[j] = input_index(j) < samples ? series[input_of_register(j)] : zero();
  const ulong slope = slopes[row / 2].x + slopes[row / 2].y * (spindown + later);
  const ulong curve = first_curve + curve_step * later;
  FOR(j, POINTS) if (input_of_register(j) < samples)
    v[j] = turned_back(v[j], (slope + curve * input_index(j)) * input_index(j));
}
