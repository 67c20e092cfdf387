// The least that a kernel can do and still be checked: one work-item counts the launches.
kernel void count(global uint *launches) { *launches += 1; }
