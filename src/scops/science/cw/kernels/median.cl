// The median of the WINDOW powers around each bin. Bins near an end of their row take the nearest whole window.
// Floats that are not negative sort as their bits do, so the median is found bit by bit, with no sorting.
//
// Layout     powers and medians are float[SFTs][bins]. A launch fills the elements from `start` to before `end`.
// Ownership  A work-item writes one median.
// Defines    WINDOW, which is odd.
// Cost       31 WINDOW cached loads and comparisons for each bin.
kernel void running_median(global const float *powers, global float *medians, int bins, int start, int end) {
  const int me = start + (int)get_global_id(0);
  if (me >= end) return;
  global const float *window = powers + (me - me % bins + clamp(me % bins - WINDOW / 2, 0, bins - WINDOW));
  int median = 0;
  for (int bit = 1 << 30; bit; bit >>= 1) {
    int below = 0;
    for (int k = 0; k < WINDOW; k++) below += as_int(window[k]) < (median | bit);
    if (below <= WINDOW / 2) median |= bit;
  }
  medians[me] = as_float(median);
}
