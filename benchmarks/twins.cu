// The kernels of twins.cl, written directly in CUDA.
#define TILE 16

extern "C" __global__ void triad(float *a, const float *b, const float *c, float s) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    a[i] = b[i] + s * c[i];
}

extern "C" __global__ void matmul(float *c, const float *a, const float *b, int n) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

extern "C" __global__ void reduction(float *sums, const float *x, int n) {
    __shared__ float part[256];
    int me = threadIdx.x, stride = gridDim.x * blockDim.x;
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) sum += x[i];
    part[me] = sum;
    for (int reach = 128; reach > 0; reach /= 2) {
        __syncthreads();
        if (me < reach) part[me] += part[me + reach];
    }
    if (me == 0) sums[blockIdx.x] = part[0];
}

extern "C" __global__ void stencil(float *next, const float *t, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    next[y * n + x] = 0.25f * (t[y * n + max(x - 1, 0)] + t[y * n + min(x + 1, n - 1)] +
                               t[max(y - 1, 0) * n + x] + t[min(y + 1, n - 1) * n + x]);
}

extern "C" __global__ void histogram(unsigned *bins, const unsigned *words, int n) {
    __shared__ unsigned counts[256];
    int me = threadIdx.x, stride = gridDim.x * blockDim.x;
    counts[me] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
        unsigned word = words[i];
        for (int shift = 0; shift < 32; shift += 8) atomicAdd(&counts[word >> shift & 255], 1u);
    }
    __syncthreads();
    atomicAdd(&bins[me], counts[me]);
}
