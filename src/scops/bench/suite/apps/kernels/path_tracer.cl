// One pass of a path tracer: a path of up to BOUNCES rays for each pixel, through triangles that stand on a chequered
// floor, under a sky and a sun. Surfaces are lacquered, metal or glass. A diffuse bounce sends a shadow ray to the sun.
//
// Layout     frame is row-major float[HEIGHT][WIDTH][3], the mean linear light of the passes up to this one.
//            The hierarchy is a complete binary tree: node n has the children 2n and 2n + 1, the root is 1, and node
//            LEAVES + i holds the triangles 2i and 2i + 1. So a ray needs no stack, only a bit for each level.
//            boxes[3n + axis] is the low and high bound of n's first child, then those of its second.
//            shapes[3t...] is a triangle's corner and two edges; normals[3t...] those at its corners, with its
//            material in the first w. materials[m] is a colour, with the kind in w. The floor's two come first.
// Ownership  A work-item owns one pixel. A group is 8 x 8, so that its first rays travel alike.
//            Random numbers are a hash of the pixel, the pass and their purpose, so the host can follow any one path.
// Defines    WIDTH, HEIGHT, LEAVES, the camera of camera.py, and the constants of scene.py.
// Cost       It depends on the ray: bound by the latency of scattered reads, and by divergence.
//            Reference: path_reference.py.

#define FAR 1e6f
#define NOTHING (-1)

typedef struct {
  float t, u, v;
  int triangle;
} Hit;

// Not by rsqrt, which has only 12 bits on Intel's CPU driver.
static float3 unit(float3 v) { return v * (1 / sqrt(dot(v, v) + 1e-30f)); }

static uint scramble(uint x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}

static float chance(uint path, int purpose) { return (scramble(path + purpose * 0x9e3779b9u) >> 8) * 0x1p-24f; }

static float3 on_sphere(float a, float b) {
  const float y = 1 - 2 * a, radius = 2 * sqrt(a * (1 - a));
  return (float3)(radius * cospi(2 * b), y, radius * sinpi(2 * b));
}

// Where a ray enters a box, or FAR. `low` and `high` are its distances to the planes.
static float entry(float3 low, float3 high, float limit) {
  const float3 first = fmin(low, high), last = fmax(low, high);
  const float enter = fmax(fmax(first.x, first.y), fmax(first.z, 0.0f));
  return enter <= fmin(fmin(last.x, last.y), fmin(last.z, limit)) ? enter : FAR;
}

// By Moeller and Trumbore's method.
static Hit nearer(Hit hit, global const float4 *shapes, int triangle, float3 origin, float3 direction) {
  const float4 corner = shapes[3 * triangle], first = shapes[3 * triangle + 1], second = shapes[3 * triangle + 2];
  const float3 from = origin - corner.xyz, p = cross(direction, second.xyz), q = cross(from, first.xyz);
  const float volume = dot(first.xyz, p), scale = 1 / (fabs(volume) > 1e-20f ? volume : 1e-20f);
  const Hit found = {dot(second.xyz, q) * scale, dot(from, p) * scale, dot(direction, q) * scale, triangle};
  if (fmin(found.u, found.v) >= 0 && found.u + found.v <= 1 && found.t > 0 && found.t < hit.t) hit = found;
  return hit;
}

// The deepest second child that was left for later, or 0. The trail's lowest bit belongs to `node`.
static uint resume(uint node, uint *trail) {
  if (!*trail) return 0;
  const uint levels = 31 - clz(*trail & (0 - *trail));
  *trail = (*trail >> levels) ^ 1;
  return (node >> levels) ^ 1;
}

// The nearest triangle within `limit`; or, if `any_will_do`, the first that is found.
static Hit trace(global const float4 *boxes, global const float4 *shapes, float3 origin, float3 direction, float limit,
                 bool any_will_do) {
  const float3 pace = 1 / copysign(fmax(fabs(direction), 1e-9f), direction), lead = -origin * pace;
  Hit hit = {limit, 0, 0, NOTHING};
  uint node = 1, trail = 0;
  while (node) {
    while (node && node < LEAVES) {  // a loop of its own, so that neighbouring rays test their triangles together
      const float4 x = boxes[3 * node] * pace.x + lead.x, y = boxes[3 * node + 1] * pace.y + lead.y,
                   z = boxes[3 * node + 2] * pace.z + lead.z;
      const float first = entry((float3)(x.s0, y.s0, z.s0), (float3)(x.s1, y.s1, z.s1), hit.t);
      const float second = entry((float3)(x.s2, y.s2, z.s2), (float3)(x.s3, y.s3, z.s3), hit.t);
      if (fmin(first, second) < FAR) {
        node = 2 * node + (second < first);
        trail = 2 * trail + (fmax(first, second) < FAR);
      } else {
        node = resume(node, &trail);
      }
    }
    if (!node) break;
    for (int i = 0; i < 2; i++) hit = nearer(hit, shapes, 2 * (node - LEAVES) + i, origin, direction);
    node = any_will_do && hit.triangle != NOTHING ? 0 : resume(node, &trail);
  }
  return hit;
}

static float3 sky(float3 direction) {
  float glow = fmax(dot(direction, SUN), 0.0f);
  for (int i = 0; i < 5; i++) glow *= glow;
  return mix(HORIZON, ZENITH, fabs(direction.y)) + GLOW * glow * SUNLIGHT;
}

kernel __attribute__((reqd_work_group_size(8, 8, 1))) void path_tracer(
    global const float4 *restrict boxes, global const float4 *restrict shapes, global const float4 *restrict normals,
    global const float4 *restrict materials, global float *restrict frame, int first_row, int pass) {
  const int x = get_global_id(0), y = first_row + get_global_id(1), pixel = y * WIDTH + x;
  if (x >= WIDTH || y >= HEIGHT) return;
  const uint path = scramble(scramble(pixel) + pass);
  float3 origin = EYE, direction = unit(CORNER + (x + chance(path, 0)) * RIGHT + (y + chance(path, 1)) * DOWN);
  float3 light = 0.0f, filter = 1.0f;

#pragma unroll 1
  for (int bounce = 0; bounce < BOUNCES; bounce++) {
    const float to_floor = direction.y < -1e-3f ? -origin.y / direction.y : FAR;
    const Hit hit = trace(boxes, shapes, origin, direction, to_floor, false);
    if (hit.t >= FAR) {
      light += filter * sky(direction);
      break;
    }
    const float3 point = origin + hit.t * direction;
    float3 normal = (float3)(0, 1, 0);
    int number = ((int)floor(point.x) + (int)floor(point.z)) & 1;
    if (hit.triangle != NOTHING) {
      const float4 a = normals[3 * hit.triangle], b = normals[3 * hit.triangle + 1], c = normals[3 * hit.triangle + 2];
      normal = unit((1 - hit.u - hit.v) * a.xyz + hit.u * b.xyz + hit.v * c.xyz);
      number = (int)a.w;
    }
    const float4 material = materials[number];
    const bool enters = dot(direction, normal) < 0;
    normal = enters ? normal : -normal;

    // Schlick's share of the light that is mirrored, by the angle on the side of the air.
    const float facing = -dot(direction, normal), ratio = enters ? 1 / REFRACTION : REFRACTION;
    const float inward = 1 - ratio * ratio * (1 - facing * facing), bent = sqrt(fmax(inward, 0.0f));
    const float slant = 1 - (enters ? facing : bent);
    const bool is_mirrored = chance(path, 2 + 3 * bounce) < 0.04f + 0.96f * slant * slant * slant * slant * slant;
    const float3 scatter = on_sphere(chance(path, 3 + 3 * bounce), chance(path, 4 + 3 * bounce));
    origin = point + CLEARANCE * normal;
    if (!is_mirrored) filter *= material.xyz;
    if (is_mirrored || material.w == METAL) {
      direction = unit(direction + 2 * facing * normal + ROUGHNESS * scatter);
    } else if (material.w == GLASS) {
      origin = point - CLEARANCE * normal;
      direction = unit(ratio * direction + (ratio * facing - bent) * normal);
    } else {
      const float3 to_sun = unit(SUN + SUN_RADIUS * scatter);
      if (dot(normal, to_sun) > 0 && trace(boxes, shapes, origin, to_sun, FAR, true).triangle == NOTHING)
        light += filter * dot(normal, to_sun) * SUNLIGHT;
      direction = unit(normal + scatter);
    }
  }
  vstore3(pass ? mix(vload3(pixel, frame), light, 1.0f / (pass + 1)) : light, pixel, frame);
}
