"""Compiles one kernel, then runs two formulas that reach it as arrays."""

import numpy as np

import scops

SOURCE = """
float apply(int which, float a, float b);

float smooth(float a, float b) { return a * a * (3 - 2 * a) * b; }

// A step is (function, left, right). Value 0 is x, value 1 is y, and each step adds one more.
kernel void evaluate(global const int *steps, int count, global const float *x, float y, global float *out) {
    float values[16] = {x[get_global_id(0)], y};
    for (int i = 0; i < count; i++, steps += 3) values[2 + i] = apply(steps[0], values[steps[1]], values[steps[2]]);
    out[get_global_id(0)] = values[1 + count];
}
"""

table = scops.FunctionTable("float apply(int which, float a, float b)", ["a + b", "a * b", "hypot", "smooth"])
add, multiply, hypot, smooth = range(len(table))

device = scops.device()
evaluate = device.compile(SOURCE + table.source)["evaluate"]
x, out = device.array(np.float32([0, 3])), device.empty(2, np.float32)

for steps in ([(multiply, 0, 0), (add, 2, 1)], [(hypot, 0, 1)]):  # x * x + y, then hypot(x, y)
    evaluate(device.array(np.int32(steps)), len(steps), x, 4.0, out, global_size=2)
    print(out.get().round(3))
