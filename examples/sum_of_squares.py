"""Doubles an array ten times, then adds up its squares, on the best device."""

import numpy as np

import scops

SOURCE = """
kernel void scale(global float *x, float factor) { x[get_global_id(0)] *= factor; }

kernel void sum_squares(global const float *x, local float *part, global float *sums) {
    int me = get_local_id(0);
    part[me] = x[get_global_id(0)] * x[get_global_id(0)];
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) part[me] += part[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}
"""

device = scops.device()
program = device.compile(SOURCE, defines={"GROUP": 256})
x = device.array(np.full(1024, 1 / 1024, np.float32))
sums = device.empty(4, np.float32)

with device.record() as batch:
    program["scale"](x, 2.0, global_size=1024)
batch.run(times=10)

program["sum_squares"](x, scops.LocalMemory(256 * 4), sums, global_size=1024, local_size=256)
print(f"{sums.get().sum()} on {device.name} through {device.api}")
