// Sums the texels along a slanting line that wraps round a square image:
//   sums[layer][y][x] = sum over i < reads of image[(y + i DOWN) % SIDE][(x + i ACROSS) % SIDE].
//
// Ownership  A work-item writes one float4. Neighbours read neighbouring texels, and every layer does the same work.
// Defines    SIDE, a power of two; ACROSS, DOWN.
// Cost       16 bytes a read, from the caches. Reference: Texture in texture.py.
constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

kernel void add_texels(read_only image2d_t image, global float4 *sums, uint reads) {
  const uint x = get_global_id(0), y = get_global_id(1);
  float4 sum = 0;
  _Pragma("unroll 4") for (uint i = 0; i < reads; i++)
    sum += read_imagef(image, NEAREST, (int2)((x + i * ACROSS) % SIDE, (y + i * DOWN) % SIDE));
  sums[y * SIDE + x] = sum;
}
