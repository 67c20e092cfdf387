// The kernels of timer.py: one that keeps the queue waiting, and one that does nothing.
//
// Layout     out is one float, which nobody reads.
// Ownership  Each is launched as a single work-item.
// Cost       hold takes one dependent multiply-add for each turn, and leaves the rest of the device idle.

kernel void hold(global float *out, int turns) {
  float x = 0;
  for (int turn = 0; turn < turns; turn++) x = x * x - 1.5f;
  *out = x;
}

kernel void nothing(global float *out) {}
