// Two steps of a photo editor, through images. `undistort` straightens a lens's barrel distortion, which differs for
// red, green and blue. `sharpen` adds to each pixel AMOUNT times its difference from a 5 x 5 binomial blur.
//
// Layout     photo has 8 bits a channel and is read with linear filtering. straight is an image of floats. frame is
//            row-major float[HEIGHT][WIDTH][3].
// Ownership  A work-item owns one pixel. In `undistort` it averages 2 x 2 samples of each colour.
// Defines    WIDTH, HEIGHT, AMOUNT, and BARREL, the distortion of each colour at the corners.
// Cost       12 filtered reads, 25 plain ones and 48 bytes a pixel. Reference: corrected() in lens.py.

constant sampler_t LINEAR = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void undistort(read_only image2d_t photo, write_only image2d_t straight, int first_row) {
  const int x = get_global_id(0), y = first_row + get_global_id(1);
  if (x >= WIDTH || y >= HEIGHT) return;
  const float2 centre = (float2)(WIDTH, HEIGHT) * 0.5f;
  float4 sum = 0;
  for (int i = 0; i < 4; i++) {
    const float2 arm = (float2)(x + 0.25f + 0.5f * (i & 1), y + 0.25f + 0.5f * (i >> 1)) - centre;
    const float3 scale = 1 - BARREL * (dot(arm, arm) / dot(centre, centre));
    sum.x += read_imagef(photo, LINEAR, centre + scale.x * arm).x;
    sum.y += read_imagef(photo, LINEAR, centre + scale.y * arm).y;
    sum.z += read_imagef(photo, LINEAR, centre + scale.z * arm).z;
  }
  write_imagef(straight, (int2)(x, y), 0.25f * sum);
}

static float binomial(int offset) { return offset == 0 ? 0.375f : abs(offset) == 1 ? 0.25f : 0.0625f; }

kernel void sharpen(read_only image2d_t straight, global float *frame, int first_row) {
  const int x = get_global_id(0), y = first_row + get_global_id(1);
  if (x >= WIDTH || y >= HEIGHT) return;
  float4 blur = 0;
#pragma unroll
  for (int dy = -2; dy <= 2; dy++)
#pragma unroll
    for (int dx = -2; dx <= 2; dx++)
      blur += binomial(dx) * binomial(dy) * read_imagef(straight, NEAREST, (int2)(x + dx, y + dy));
  const float4 own = read_imagef(straight, NEAREST, (int2)(x, y));
  vstore3((own + AMOUNT * (own - blur)).xyz, y * WIDTH + x, frame);
}
