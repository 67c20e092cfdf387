// Five common kernels. twins.cu has each again, written directly in CUDA. Groups are of 256, or 16 x 16.
#define TILE 16

kernel void triad(global float *a, global const float *b, global const float *c, float s) {
    int i = get_global_id(0);
    a[i] = b[i] + s * c[i];
}

// c = a b, for row-major n x n matrices. A group owns a tile of c.
kernel void matmul(global float *c, global const float *a, global const float *b, int n) {
    local float left[TILE][TILE], right[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

// One partial sum for each group.
kernel void reduction(global float *sums, global const float *x, int n) {
    local float part[256];
    int me = get_local_id(0), stride = get_global_size(0);
    float sum = 0;
    for (int i = get_global_id(0); i < n; i += stride) sum += x[i];
    part[me] = sum;
    for (int reach = 128; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) part[me] += part[me + reach];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}

// The mean of the four neighbours on an n x n grid, whose edges are clamped.
kernel void stencil(global float *next, global const float *t, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    next[y * n + x] = 0.25f * (t[y * n + max(x - 1, 0)] + t[y * n + min(x + 1, n - 1)] +
                               t[max(y - 1, 0) * n + x] + t[min(y + 1, n - 1) * n + x]);
}

// Adds the counts of the bytes of n words to bins[256].
kernel void histogram(global uint *bins, global const uint *words, int n) {
    local uint counts[256];
    int me = get_local_id(0), stride = get_global_size(0);
    counts[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += stride) {
        uint word = words[i];
        for (int shift = 0; shift < 32; shift += 8) atomic_add(&counts[word >> shift & 255], 1u);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[me], counts[me]);
}
