// Non-local means. A pixel becomes the weighted mean of those up to SEARCH away along each axis. The weight is
//   2^min(0, FORGIVEN - SHARPNESS * D),  where D is the squared difference of the 5 x 5 patches around the two.
// Beyond its edges the image repeats its outermost pixels.
//
// Layout     noisy and clean are row-major float[HEIGHT][WIDTH][3].
// Ownership  A group of 32 x 4 owns 28 x 32 pixels, and loads all that they depend on into local memory, once.
//            A work-item holds a column of 8 pixels and its rim in registers, beside the column that it is compared
//            with, which slides down by one pixel for each offset. It adds up the differences down its column, and gets
//            the sums of the columns beside it through local memory. Those alternate between two buffers, so an offset
//            takes one barrier. The outer two work-items on each side only supply their sums.
// Defines    WIDTH, HEIGHT, SEARCH, SHARPNESS, FORGIVEN, IS_CPU.
// Cost       25 flops and an exp2 per pixel and offset, rims aside: bound by FP32 and local memory.
//            Reference: denoised() in denoise.py.

#define RIM 2
#define LANES 32
#define TEAMS 4
#define ROWS 8
#define TALL (ROWS + 2 * RIM)
#define TILE_WIDTH (LANES + 2 * SEARCH)
#define TILE_HEIGHT (TEAMS * ROWS + 2 * (RIM + SEARCH))
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

static float3 pixel_at(local const float *tile, int row, int column) { return vload3(row * TILE_WIDTH + column, tile); }

static float4 sums_of_five(const float *d) {
  const float middle = d[3] + d[4], upper = d[1] + d[2] + middle, lower = middle + d[5] + d[6];
  return (float4)(d[0] + upper, upper + d[5], d[2] + lower, lower + d[7]);
}

kernel __attribute__((reqd_work_group_size(LANES, TEAMS, 1))) void denoise(
    global const float *restrict noisy, global float *restrict clean, int first_row) {
  local float tile[TILE_HEIGHT * TILE_WIDTH * 3];
  local float4 columns[2][ROWS / 4][TEAMS * LANES];
  const int lane = get_local_id(0), team = get_local_id(1), me = team * LANES + lane;
  const int left = (int)get_group_id(0) * (LANES - 2 * RIM) - RIM, top = first_row + get_group_id(1) * TEAMS * ROWS;
  for (int i = me; i < TILE_HEIGHT * TILE_WIDTH; i += TEAMS * LANES) {
    const int x = clamp(left - SEARCH + i % TILE_WIDTH, 0, WIDTH - 1);
    const int y = clamp(top - RIM - SEARCH + i / TILE_WIDTH, 0, HEIGHT - 1);
    vstore3(vload3(y * WIDTH + x, noisy), i, tile);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  float3 own[TALL], other[TALL];
  float4 sum[ROWS];  // the weights add up in w
  FOR(i, TALL) own[i] = pixel_at(tile, team * ROWS + SEARCH + i, lane + SEARCH);
  FOR(i, ROWS) sum[i] = 0.0f;
  const int middle = team * LANES + clamp(lane, RIM, LANES - 1 - RIM);

#pragma unroll 1
  for (int dx = 0; dx <= 2 * SEARCH; dx++) {
    FOR(i, TALL - 1) other[i + 1] = pixel_at(tile, team * ROWS + i, lane + dx);
#if IS_CPU  // its drivers compile each barrier slowly, and have no registers to gain
#pragma unroll 1
#else
#pragma unroll
#endif
    for (int dy = 0; dy <= 2 * SEARCH; dy++) {
      FOR(i, TALL - 1) other[i] = other[i + 1];
      other[TALL - 1] = pixel_at(tile, team * ROWS + TALL - 1 + dy, lane + dx);
      float squares[TALL];
      FOR(i, TALL) {
        const float3 d = own[i] - other[i];
        squares[i] = d.x * d.x + d.y * d.y + d.z * d.z;
      }
      const int buffer = (dx + dy) & 1;
      float4 mine[ROWS / 4];
      FOR(q, ROWS / 4) columns[buffer][q][me] = mine[q] = sums_of_five(squares + 4 * q);
      barrier(CLK_LOCAL_MEM_FENCE);
      FOR(q, ROWS / 4) {
        local const float4 *beside = &columns[buffer][q][middle];
        const float4 patch = beside[-2] + beside[-1] + mine[q] + beside[1] + beside[2];
        const float4 weights = exp2(fmin(FORGIVEN - SHARPNESS * patch, 0.0f));
        const float each[4] = {weights.x, weights.y, weights.z, weights.w};
        FOR(i, 4) sum[4 * q + i] += (float4)(each[i] * other[4 * q + i + RIM], each[i]);
      }
    }
  }

  const int x = left + lane, y = top + team * ROWS;
  if (middle != me || x >= WIDTH) return;
  FOR(i, ROWS) if (y + i < HEIGHT) vstore3(sum[i].xyz / sum[i].w, (y + i) * WIDTH + x, clean);
}
