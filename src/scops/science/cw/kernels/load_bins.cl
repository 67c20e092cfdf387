// The `load` of an FFT that turns the bins of one SFT, which a slice of frequencies needs, into a time series over the
// SFT's duration, shifted down by the middle bin. They go in backwards, which makes the transform an inverse one, and
// divided by the spectrum of the cubic B-spline, so that the spline through the result is the series itself.
//
// Layout     bins is float2[SFTs][row]. Transform t is SFT first_sft + t. `middles` has its middle bin, a fixed-point
//            place that is linear in the number of the slice's first frequency. Bins up to `reach` from it are taken.
FUNCTION void load(cx *v, local void *spare, global const cx *bins, int row,
                   global const ulong2 *middles, uint frequency, int reach, uint first_sft) {
  const uint sft = first_sft + transform_number();
  const int middle = (int)((middles[sft].x + middles[sft].y * frequency) >> FRACTION_BITS);
  FOR(j, POINTS) {
    const int n = (int)input_index(j), offset = n < LENGTH / 2 ? -n : LENGTH - n, bin = middle + offset;
    const bool is_taken = -reach <= offset && offset <= reach && 0 <= bin && bin < row;
    const float x = (float)offset * (M_PI_F / LENGTH), xx = x * x;
    const float gain = 1 + xx * (2.0f / 3 + xx * (11.0f / 45 + xx * (62.0f / 945)));  // (x / sin x)^4, as x < 0.53
    v[j] = is_taken ? bins[sft * row + bin] * gain : zero();
  }
}
