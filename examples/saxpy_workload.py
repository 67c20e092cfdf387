"""A workload of your own: run it with `scops bench examples/saxpy_workload.py`."""

import numpy as np

import scops

SOURCE = """
kernel void saxpy(float a, global const float *x, global const float *y, global float *out) {
    size_t i = get_global_id(0);
    out[i] = a * x[i] + y[i];
}
"""


class Saxpy(scops.Workload):
    """Streams three arrays through the device's memory."""

    name = "saxpy"
    unit = "GB/s"

    def setup(self, device):
        size = 1 << (20 if self.quick else 25)
        self.inputs = np.random.default_rng(0).random((2, size), np.float32)
        self.x, self.y = map(device.array, self.inputs)
        self.out = device.zeros(size, np.float32)
        self.kernel = device.compile(SOURCE)["saxpy"]
        self.flops, self.nbytes = 2 * size, 12 * size
        self.work = self.nbytes / 1e9

    def step(self):
        self.kernel(3.0, self.x, self.y, self.out, global_size=self.out.size)

    def check(self):
        x, y = self.inputs
        return np.allclose(self.out.get(), 3 * x + y, rtol=1e-6)
