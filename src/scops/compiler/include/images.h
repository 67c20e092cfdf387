// 2-D images in plain memory, sampled by the formulas of the OpenCL specification (section 8.2). Texture units are not
// used: they keep only 8 bits of a linear filter's weights. passing.py has the numbers of the formats and samplers.
namespace ocl {

struct Image {
  void *pixels;
  int width, height, order, type;
};

namespace images {
enum { R = 0x10B0, A, RG, RA, RGBA = 0x10B5, BGRA, ARGB, INTENSITY, LUMINANCE };
enum { SNORM8 = 0x10D0, SNORM16, UNORM8, UNORM16, INT8 = 0x10D7, INT16, INT32, UINT8, UINT16, UINT32, HALF, FLOAT };
enum { NORMALIZED = 1, TO_EDGE = 2, TO_BORDER = 4, REPEAT = 6, MIRRORED = 8, ADDRESSING = 14, LINEAR = 0x20 };

OCL_INLINE int channels(int order) { return order >= RGBA && order <= ARGB ? 4 : order == RG || order == RA ? 2 : 1; }

// Between the order in memory and (r, g, b, a).
template <class T> OCL_INLINE Vec<T, 4> to_colour(int order, Vec<T, 4> v) {
  const T a = v.s[0], b = v.s[1], c = v.s[2], d = v.s[3];
  switch (order) {
    case R: return {a, 0, 0, 1};
    case A: return {0, 0, 0, a};
    case RG: return {a, b, 0, 1};
    case RA: return {a, 0, 0, b};
    case BGRA: return {c, b, a, d};
    case ARGB: return {b, c, d, a};
    case INTENSITY: return {a, a, a, a};
    case LUMINANCE: return {a, a, a, 1};
    default: return v;
  }
}
template <class T> OCL_INLINE Vec<T, 4> from_colour(int order, Vec<T, 4> v) {
  const T r = v.s[0], g = v.s[1], b = v.s[2], a = v.s[3];
  switch (order) {
    case A: return {a, 0, 0, 0};
    case RA: return {r, a, 0, 0};
    case BGRA: return {b, g, r, a};
    case ARGB: return {a, r, g, b};
    default: return v;
  }
}

template <class T, class Stored> OCL_INLINE Vec<T, 4> load(Image image, ulong at) {
  Vec<Stored, 4> v{};
  if (channels(image.order) == 4) v = ((const Vec<Stored, 4> *)image.pixels)[at];
  else if (channels(image.order) == 2) v.template part<0, 1>() = ((const Vec<Stored, 2> *)image.pixels)[at];
  else v.s[0] = ((const Stored *)image.pixels)[at];
  return {v.s[0], v.s[1], v.s[2], v.s[3]};
}
template <class Stored, class T, class F> OCL_INLINE void store(Image image, ulong at, Vec<T, 4> colour, F encode) {
  const auto v = each_lane<Vec<Stored, 4>>(encode, colour);
  if (channels(image.order) == 4) ((Vec<Stored, 4> *)image.pixels)[at] = v;
  else if (channels(image.order) == 2) ((Vec<Stored, 2> *)image.pixels)[at] = v.template get<0, 1>();
  else ((Stored *)image.pixels)[at] = v.s[0];
}

template <class Stored> OCL_INLINE Vec<float, 4> load_fraction(Image image, ulong at) {
  const auto decode = [](float x) { return fmax(x / HIGHEST<Stored>, -1.f); };
  return each_lane<Vec<float, 4>>(decode, load<float, Stored>(image, at));
}
template <class Stored> OCL_INLINE void store_fraction(Image image, ulong at, Vec<float, 4> v) {
  store<Stored>(image, at, v, [](float x) { return saturate<Stored>(rint(x * HIGHEST<Stored>)); });
}
template <class Stored, class T> OCL_INLINE void store_whole(Image image, ulong at, Vec<T, 4> v) {
  store<Stored>(image, at, v, [](T x) { return saturate<Stored>(x); });
}

// OpenCL gives no meaning to a function that does not suit the image's type. It reads zeros here, and writes nothing.
template <class T> __device__ inline Vec<T, 4> pixel(Image image, int x, int y) {
  if (uint(x) >= uint(image.width) || uint(y) >= uint(image.height)) return to_colour(image.order, Vec<T, 4>(0));
  const ulong at = ulong(y) * image.width + x;
  Vec<T, 4> v(0);
  if constexpr (IS_FLOAT<T>) {
    const auto decode = [](unsigned short bits) { return halves::decode(bits); };
    if (image.type == FLOAT) v = load<T, float>(image, at);
    else if (image.type == UNORM8) v = load_fraction<unsigned char>(image, at);
    else if (image.type == UNORM16) v = load_fraction<unsigned short>(image, at);
    else if (image.type == SNORM8) v = load_fraction<signed char>(image, at);
    else if (image.type == SNORM16) v = load_fraction<short>(image, at);
    else if (image.type == HALF) v = each_lane<Vec<T, 4>>(decode, load<uint, unsigned short>(image, at));
  } else if (image.type == INT32 || image.type == UINT32) v = load<T, T>(image, at);
  else if (image.type == UINT8) v = load<T, unsigned char>(image, at);
  else if (image.type == UINT16) v = load<T, unsigned short>(image, at);
  else if (image.type == INT8) v = load<T, signed char>(image, at);
  else if (image.type == INT16) v = load<T, short>(image, at);
  return to_colour(image.order, v);
}

// A coordinate in pixels, and then a pixel's number, under a sampler's addressing.
OCL_INLINE float position(uint sampler, float s, int size) {
  if ((sampler & ADDRESSING) == REPEAT) s -= floor(s);
  if ((sampler & ADDRESSING) == MIRRORED) s = fabs(s - 2 * rint(s / 2));
  return clamp(sampler & NORMALIZED ? s * size : s, -2.f, size + 2.f);
}
OCL_INLINE int index(uint sampler, int i, int size) {
  if ((sampler & ADDRESSING) == REPEAT) return i < 0 ? i + size : i >= size ? i - size : i;
  return (sampler & ADDRESSING) == TO_BORDER ? i : clamp(i, 0, size - 1);
}
}  // namespace images

template <class T> OCL_INLINE Vec<T, 4> read_image(Image image, Vec<int, 2> at) {
  return images::pixel<T>(image, at.s[0], at.s[1]);
}
template <class T> OCL_INLINE Vec<T, 4> read_image(Image image, uint sampler, Vec<int, 2> at) {
  using images::index;
  return images::pixel<T>(image, index(sampler, at.s[0], image.width), index(sampler, at.s[1], image.height));
}
template <class T> OCL_INLINE Vec<T, 4> read_image(Image image, uint sampler, Vec<float, 2> at) {
  const float u = images::position(sampler, at.s[0], image.width), v = images::position(sampler, at.s[1], image.height);
  if constexpr (IS_FLOAT<T>)
    if (sampler & images::LINEAR) {
      const float x = floor(u - .5f), y = floor(v - .5f), a = u - .5f - x, b = v - .5f - y;
      Vec<float, 4> sum(0);
      for (int corner = 0; corner < 4; corner++) {
        const float weight = (corner & 1 ? a : 1 - a) * (corner & 2 ? b : 1 - b);
        sum += weight * read_image<T>(image, sampler, Vec<int, 2>(int(x) + corner % 2, int(y) + corner / 2));
      }
      return sum;
    }
  return read_image<T>(image, sampler, Vec<int, 2>(floor(u), floor(v)));
}

template <class T> __device__ inline void write_image(Image image, Vec<int, 2> place, Vec<T, 4> colour) {
  using namespace images;
  if (uint(place.s[0]) >= uint(image.width) || uint(place.s[1]) >= uint(image.height)) return;
  const ulong at = ulong(place.s[1]) * image.width + place.s[0];
  const Vec<T, 4> v = from_colour(image.order, colour);
  if constexpr (IS_FLOAT<T>) {
    if (image.type == FLOAT) store<float>(image, at, v, [](float x) { return x; });
    else if (image.type == UNORM8) store_fraction<unsigned char>(image, at, v);
    else if (image.type == UNORM16) store_fraction<unsigned short>(image, at, v);
    else if (image.type == SNORM8) store_fraction<signed char>(image, at, v);
    else if (image.type == SNORM16) store_fraction<short>(image, at, v);
    else if (image.type == HALF) store<unsigned short>(image, at, v, [](float x) { return halves::encode<rte>(x); });
  } else if (image.type == INT32 || image.type == UINT32) store_whole<T>(image, at, v);
  else if (image.type == UINT8) store_whole<unsigned char>(image, at, v);
  else if (image.type == UINT16) store_whole<unsigned short>(image, at, v);
  else if (image.type == INT8) store_whole<signed char>(image, at, v);
  else if (image.type == INT16) store_whole<short>(image, at, v);
}

OCL_INLINE int get_image_width(Image image) { return image.width; }
OCL_INLINE int get_image_height(Image image) { return image.height; }
OCL_INLINE Vec<int, 2> get_image_dim(Image image) { return {image.width, image.height}; }
OCL_INLINE int get_image_channel_order(Image image) { return image.order; }
OCL_INLINE int get_image_channel_data_type(Image image) { return image.type; }

}  // namespace ocl

namespace program {
using image2d_t = ocl::Image;
}
