// Ray-marches the slice w = 0 of the quaternion Julia set of q <- q^2 + MU, above a chequered floor, with shadows.
// A point is at least |q| ln|q| / (2 |q'|) from the set, where q' <- 2 q q'. A ray advances by that until it is within
// EPSILON. Norms of quaternions multiply, so only |q'|^2 is kept.
//
// Layout     frame is row-major float[HEIGHT][WIDTH][3] of linear light. A quaternion's real part is x.
// Ownership  A work-item owns one pixel, and averages 2 x 2 rays. A group is 8 x 8, so that its rays march alike.
// Defines    WIDTH, HEIGHT, the camera of camera.py, and the constants of julia_reference.py.
// Cost       It depends on the ray: bound by FP32, with divergence. Reference: julia_reference.py.

#define MISS 1e9f

// Not by rsqrt, which has only 12 bits on Intel's CPU driver.
static float3 unit(float3 v) { return v * (1 / sqrt(dot(v, v) + 1e-30f)); }

// `size` is |q|^2. The square of q is 2 q.x q - size.
static float4 next_iterate(float4 q, float size) {
  const float twice = 2 * q.x;
  return (float4)(MU.x - size + twice * q.x, MU.y + twice * q.y, MU.z + twice * q.z, MU.w + twice * q.w);
}

// Half the change of q^2 for a change d of q.
static float4 next_tangent(float4 q, float4 d) {
  return (float4)(q.x * d.x - dot(q.yzw, d.yzw), q.x * d.yzw + d.x * q.yzw);
}

static float distance_to_set(float3 point) {
  float4 q = (float4)(point, 0.0f);
  float size = dot(point, point), slope = 1;  // the squares of |q| and |q'|
#pragma unroll
  for (int i = 0; i < ITERATIONS; i++) {
    slope *= 4 * size;
    q = next_iterate(q, size);
    size = dot(q, q);
    if (size > ESCAPE) break;
  }
  return 0.25f * M_LN2_F * native_log2(size) * size * rsqrt(size * slope + 1e-30f);
}

// How far along the ray the set is, or MISS.
static float march(float3 origin, float3 direction) {
  const float middle = -dot(origin, direction);
  const float chord = BOUND * BOUND - dot(origin, origin) + middle * middle;
  if (chord <= 0) return MISS;
  const float leave = middle + sqrt(chord);
  float t = fmax(middle - sqrt(chord), 0.0f);
  while (t < leave) {  // every turn advances by EPSILON or more
    const float gap = distance_to_set(origin + t * direction);
    if (!(gap > EPSILON)) return t;
    t += gap;
  }
  return MISS;
}

// The normal, which is the gradient of the last |q|, and in w the least |q|^2 of the orbit.
static float4 surface(float3 point) {
  float4 q = (float4)(point, 0.0f);
  float4 dx = (float4)(1, 0, 0, 0), dy = (float4)(0, 1, 0, 0), dz = (float4)(0, 0, 1, 0);
  float least = 1;
  for (int i = 0; i < ITERATIONS && dot(q, q) <= ESCAPE; i++) {
    dx = next_tangent(q, dx), dy = next_tangent(q, dy), dz = next_tangent(q, dz);
    q = next_iterate(q, dot(q, q));
    least = fmin(least, dot(q, q));
  }
  return (float4)(unit((float3)(dot(q, dx), dot(q, dy), dot(q, dz))), least);
}

static float3 light_along(float3 direction) {
  const float to_set = march(EYE, direction);
  const float to_floor = direction.y < -1e-3f ? (FLOOR - EYE.y) / direction.y : MISS;
  const float t = fmin(to_set, to_floor);
  if (t >= MISS) return HAZE;

  const float3 point = EYE + t * direction;
  float3 normal = (float3)(0, 1, 0), colour = ((int)floor(point.x) + (int)floor(point.z)) & 1 ? DARK_TILE : PALE_TILE;
  if (to_set < to_floor) {
    const float4 found = surface(point);
    normal = found.xyz;
    colour = mix(CORE, RIM, found.w);
  }

  const float3 to_lamp = unit(LAMP - point);
  const float facing = dot(normal, to_lamp);
  float3 light = colour * AMBIENT * (1.5f + normal.y);
  if (facing > 0 && march(point + 4 * EPSILON * normal, to_lamp) >= MISS) {
    float gleam = fmax(dot(normal, unit(to_lamp - direction)), 0.0f);
    for (int i = 0; i < 5; i++) gleam *= gleam;
    light += facing * (colour + GLEAM * gleam);
  }
  return mix(HAZE, light, exp2(-FOG * dot(point, point)));
}

kernel __attribute__((reqd_work_group_size(8, 8, 1))) void julia(global float *frame, int first_row) {
  const int x = get_global_id(0), y = first_row + get_global_id(1);
  if (x >= WIDTH || y >= HEIGHT) return;
  float3 sum = 0.0f;
#pragma unroll 1
  for (int ray = 0; ray < 4; ray++)
    sum += light_along(unit(CORNER + (x + 0.25f + 0.5f * (ray & 1)) * RIGHT + (y + 0.25f + 0.5f * (ray >> 1)) * DOWN));
  vstore3(0.25f * sum, y * WIDTH + x, frame);
}
