// Makes a large array from a short one, and a short one from a large one, so that the host handles only a period.
//
// Layout     `whole` has `count` words and `period` has `length`. Word i of `whole` goes with word i % length.
// Ownership  A work-item owns a word of `whole` in `repeat`, and one of the period in `fold`. Spare ones do nothing.

kernel void repeat(global const uint *period, uint length, global void *whole, uint count) {
  const uint i = get_global_id(0);
  if (i < count) ((global uint *)whole)[i] = period[i % length];
}

// The lowest and the highest word at each place of the period: extremes[2][length]. Any stray word shows in one.
kernel void fold(global const void *whole, uint count, global uint *extremes, uint length) {
  global const uint *words = (global const uint *)whole;
  const uint place = get_global_id(0);
  if (place >= length) return;
  uint lowest = words[place], highest = lowest;
  for (uint i = place + length; i < count; i += length)
    lowest = min(lowest, words[i]), highest = max(highest, words[i]);
  extremes[place] = lowest, extremes[length + place] = highest;
}
