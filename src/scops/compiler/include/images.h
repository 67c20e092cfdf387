// Images, sampled by the formulas of the OpenCL specification (section 8.2).
//
// Layout    Pixels lie row after row and slice after slice, with no gaps. The layers of an array are its last axis.
// Formats   A program is built for the formats in OCL_READ_FORMATS and OCL_WRITE_FORMATS, and each kernel starts by
//           replacing its images' formats and its samplers with constants. So no test of either is left at run time.
//           passing.py has their numbers.
// Textures  If a format has the bit WITH_TEXTURE, the card's hardware does the linear filtering.
// Tiles     If it has the bit TILED too, it is a 2-D CUDA array of floats, and `pixels` is its surface object.
namespace ocl {

struct Image {
  void *pixels;
  ulong texture;
  int size[3], format;
};
OCL_INLINE Image with_format(Image image, int format) { return image.format = known(image.format, format), image; }

namespace images {
enum { R = 0x10B0, A, RG, RA, RGBA = 0x10B5, BGRA, ARGB, INTENSITY, LUMINANCE };
enum { SNORM8 = 0x10D0, SNORM16, UNORM8, UNORM16, INT8 = 0x10D7, INT16, INT32, UINT8, UINT16, UINT32, HALF, FLOAT };
enum { NORMALIZED = 1, TO_EDGE = 2, TO_BORDER = 4, REPEAT = 6, MIRRORED = 8, ADDRESSING = 14, LINEAR = 0x20 };
enum { TYPE_BITS = 0x3fff, TILED = 0x4000, WITH_TEXTURE = 0x8000 };

template <int TYPE> OCL_INLINE auto stored() {
  if constexpr (TYPE == SNORM8 || TYPE == INT8) return (signed char)0;
  else if constexpr (TYPE == UNORM8 || TYPE == UINT8) return (unsigned char)0;
  else if constexpr (TYPE == SNORM16 || TYPE == INT16) return short();
  else if constexpr (TYPE == UNORM16 || TYPE == UINT16 || TYPE == HALF) return (unsigned short)0;
  else if constexpr (TYPE == INT32) return 0;
  else if constexpr (TYPE == UINT32) return 0u;
  else return 0.f;
}

template <int CODE> struct Format {
  static constexpr int ORDER = CODE >> 16, TYPE = CODE & TYPE_BITS;
  static constexpr int CHANNELS = ORDER >= RGBA && ORDER <= ARGB ? 4 : ORDER == RG || ORDER == RA ? 2 : 1;
  static constexpr bool IS_FRACTION = TYPE <= UNORM16, IS_REAL = IS_FRACTION || TYPE >= HALF;
  static constexpr bool HAS_TEXTURE = CODE & WITH_TEXTURE, IS_TILED = CODE & TILED;
  using Stored = decltype(stored<TYPE>());
  using Pixel = Vec<Stored, CHANNELS>;
};

template <int FIRST, int... REST, class F> OCL_INLINE auto in_format(int format, F function) {
  if constexpr (sizeof...(REST) > 0)
    if (format != FIRST) return in_format<REST...>(format, function);
  return function(Format<FIRST>());
}

// Between the order in memory and (r, g, b, a).
template <int ORDER, class T> OCL_INLINE Vec<T, 4> to_colour(Vec<T, 4> v) {
  const T a = v.s[0], b = v.s[1], c = v.s[2], d = v.s[3];
  if constexpr (ORDER == R) return {a, 0, 0, 1};
  else if constexpr (ORDER == A) return {0, 0, 0, a};
  else if constexpr (ORDER == RG) return {a, b, 0, 1};
  else if constexpr (ORDER == RA) return {a, 0, 0, b};
  else if constexpr (ORDER == BGRA) return {c, b, a, d};
  else if constexpr (ORDER == ARGB) return {b, c, d, a};
  else if constexpr (ORDER == INTENSITY) return {a, a, a, a};
  else if constexpr (ORDER == LUMINANCE) return {a, a, a, 1};
  else return v;
}
template <int ORDER, class T> OCL_INLINE Vec<T, 4> from_colour(Vec<T, 4> v) {
  const T r = v.s[0], g = v.s[1], b = v.s[2], a = v.s[3];
  if constexpr (ORDER == A) return {a, 0, 0, 0};
  else if constexpr (ORDER == RA) return {r, a, 0, 0};
  else if constexpr (ORDER == BGRA) return {b, g, r, a};
  else if constexpr (ORDER == ARGB) return {a, r, g, b};
  else return v;
}

// A pixel as whole words. Loads of a read-only image may pass stores and share the read-only cache.
template <int BYTES, bool IS_READ_ONLY> OCL_INLINE Vec<uint, 4> load_bits(const void *pixels, uint at) {
  const auto load = [&](auto word) {
    const auto *place = (const decltype(word) *)pixels + at;
#if defined(__CUDACC_RTC__) && !defined(__HIP__)
    if constexpr (IS_READ_ONLY) return __ldg(place);
#endif
    return decltype(word)(*place);
  };
  if constexpr (BYTES <= 4) return {uint(load(typename Integers<BYTES>::Unsigned())), 0, 0, 0};
  else if constexpr (BYTES == 8) {
    const auto words = load(::uint2());
    return {words.x, words.y, 0, 0};
  } else {
    const auto words = load(::uint4());
    return {words.x, words.y, words.z, words.w};
  }
}

// The channels of a pixel, in the order of memory. A fraction is still a whole number.
template <class T, class F, bool IS_READ_ONLY> OCL_INLINE Vec<T, 4> channels(Image image, uint at) {
  using Stored = typename F::Stored;
  const Vec<uint, 4> words = load_bits<sizeof(typename F::Pixel), IS_READ_ONLY>(image.pixels, at);
  Vec<T, 4> v(0);
  OCL_EACH(i, F::CHANNELS) {
    const uint word = words.s[i * sizeof(Stored) / 4], byte = i * sizeof(Stored) % 4, bits = word >> 8 * byte;
    if constexpr (F::TYPE == FLOAT) v.s[i] = as<float>(word);
    else if constexpr (F::TYPE == HALF) v.s[i] = halves::decode(bits);
    else if constexpr (F::TYPE == SNORM8 || F::TYPE == SNORM16) v.s[i] = max<int>(Stored(bits), -HIGHEST<Stored>);
#ifndef __HIP__  // NVIDIA's conversion runs at an eighth of the rate of an addition, so this makes 2^23 + the number
    else if constexpr (F::IS_FRACTION)
      v.s[i] = as<float>(__byte_perm(word, 0x4B000000, sizeof(Stored) == 1 ? 0x7440 + byte : 0x7410 + 0x11 * byte))
               - 0x1p23f;
#endif
    else v.s[i] = Stored(bits);
  }
  return v;
}

template <class F, class T> OCL_INLINE Vec<T, 4> colour(Vec<T, 4> v) {
  if constexpr (F::IS_FRACTION) {  // the reciprocal in two parts, which gives the correctly rounded quotient
    constexpr double RECIPROCAL = 1.0 / HIGHEST<typename F::Stored>;
    constexpr float HIGH = RECIPROCAL, LOW = RECIPROCAL - HIGH;
    OCL_EACH(i, F::CHANNELS) v.s[i] = fma(v.s[i], HIGH, v.s[i] * LOW);
  }
  return to_colour<F::ORDER>(v);
}

using Place = Vec<int, 3>;
OCL_INLINE uint number(Image image, Place at) {
  return (uint(at.s[2]) * image.size[1] + at.s[1]) * image.size[0] + at.s[0];
}
template <int AXES> OCL_INLINE bool is_inside(Image image, Place at) {
  bool inside = true;
  OCL_EACH(i, AXES) inside &= uint(at.s[i]) < uint(image.size[i]);
  return inside;
}

// The place that coordinates name, as far as that needs no sampler. The layer of an array is rounded and clamped.
template <int AXES, bool IS_ARRAY, class C> OCL_INLINE Place place(Image image, C coordinates) {
  Place at(0);
  if constexpr (!IS_FLOAT<decltype(lane(coordinates, 0))>) OCL_EACH(i, AXES) at.s[i] = lane(coordinates, i);
  if constexpr (IS_ARRAY) {
    const auto layer = coordinates.s[AXES];
    at.s[AXES] = clamp<int>(convert_rounded<int, rte, true>(layer), 0, image.size[AXES] - 1);
  }
  return at;
}

#if defined(__CUDACC_RTC__) && !defined(__HIP__)
// A texture does not see its own kernel's writes, so an image that may be written is read through its surface.
template <int CHANNELS, bool IS_READ_ONLY> OCL_INLINE Vec<float, 4> load_tiled(Image image, Place at) {
  Vec<float, 4> v(0);
  if constexpr (IS_READ_ONLY)
    asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(v.s[0]), "=f"(v.s[1]), "=f"(v.s[2]), "=f"(v.s[3]) : "l"(image.texture), "r"(at.s[0]), "r"(at.s[1]));
  else OCL_EACH(i, CHANNELS)
    asm volatile("suld.b.2d.b32.zero {%0}, [%1, {%2, %3}];"
                 : "=f"(v.s[i]) : "l"(image.pixels), "r"(4 * (CHANNELS * at.s[0] + i)), "r"(at.s[1]));
  return v;
}
template <int CHANNELS> OCL_INLINE void store_tiled(Image image, Place at, Vec<float, 4> v) {
#define OCL_STORE(type, values)                                                                    \
  asm volatile("sust.b.2d" type ".zero [%0, {%1, %2}], " values ";" :: "l"(image.pixels),          \
               "r"(4 * CHANNELS * at.s[0]), "r"(at.s[1]), "f"(v.s[0]), "f"(v.s[1]), "f"(v.s[2]), "f"(v.s[3]))
  if constexpr (CHANNELS == 1) OCL_STORE(".b32", "{%3}");
  else if constexpr (CHANNELS == 2) OCL_STORE(".v2.b32", "{%3, %4}");
  else OCL_STORE(".v4.b32", "{%3, %4, %5, %6}");
}
#else
template <int, bool> Vec<float, 4> load_tiled(Image, Place);
template <int> void store_tiled(Image, Place, Vec<float, 4>);
#endif

// A coordinate in pixels, under a sampler's addressing.
OCL_INLINE float position(uint sampler, float s, int size) {
  if ((sampler & ADDRESSING) == REPEAT) s -= floor(s);
  if ((sampler & ADDRESSING) == MIRRORED) s = fabs(s - 2 * rint(s * .5f));
  return clamp(sampler & NORMALIZED ? s * size : s, -2.f, size + 2.f);
}

template <class T, class F, int AXES, bool IS_READ_ONLY>
OCL_INLINE Vec<T, 4> texel(Image image, uint sampler, Place at) {
  const uint addressing = sampler & ADDRESSING;
  if (addressing == TO_BORDER && !is_inside<AXES>(image, at)) return 0;
  OCL_EACH(i, AXES) {
    if (addressing == REPEAT) at.s[i] += at.s[i] < 0 ? image.size[i] : at.s[i] >= image.size[i] ? -image.size[i] : 0;
    if (addressing != TO_BORDER) at.s[i] = max(min(at.s[i], image.size[i] - 1), 0);
  }
  if constexpr (F::IS_TILED) return load_tiled<F::CHANNELS, IS_READ_ONLY>(image, at);
  else return channels<T, F, IS_READ_ONLY>(image, number(image, at));
}

template <class T, class F, int AXES, bool IS_READ_ONLY, class C>
OCL_INLINE Vec<T, 4> sample(Image image, uint sampler, Place at, C coordinates) {
  if constexpr (IS_FLOAT<decltype(lane(coordinates, 0))>) {
    const bool is_linear = IS_FLOAT<T> && sampler & LINEAR;
    float fractions[AXES];
    OCL_EACH(i, AXES) {
      const float u = position(sampler, lane(coordinates, i), image.size[i]) - (is_linear ? .5f : 0.f);
      at.s[i] = int(floor(u)), fractions[i] = u - at.s[i];
    }
    if constexpr (IS_FLOAT<T>)
      if (is_linear) {
        Vec<float, 4> sum(0);
        OCL_EACH(corner, 1 << AXES) {
          Place neighbour = at;
          float weight = 1;
          OCL_EACH(i, AXES) {
            neighbour.s[i] += corner >> i & 1;
            weight *= corner >> i & 1 ? fractions[i] : 1 - fractions[i];
          }
          const Vec<float, 4> part = texel<T, F, AXES, IS_READ_ONLY>(image, sampler, neighbour);
          sum = corner ? sum + weight * part : weight * part;
        }
        return sum;
      }
  }
  return texel<T, F, AXES, IS_READ_ONLY>(image, sampler, at);
}

// The texture clamps to the edge. Within a border of zeros, that value counts by its share of the weights.
OCL_INLINE Vec<float, 4> filtered(Image image, uint sampler, Vec<float, 2> at) {
  float share = 1;
  OCL_EACH(i, 2) {
    at.s[i] = position(sampler, at.s[i], image.size[i]);
    share *= clamp(min(at.s[i], image.size[i] - at.s[i]) + .5f, 0.f, 1.f);
  }
  Vec<float, 4> v(0);
  if ((sampler & ADDRESSING) == TO_BORDER && share == 0) return v;
#if defined(__CUDACC_RTC__) && !defined(__HIP__)
  asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
      : "=f"(v.s[0]), "=f"(v.s[1]), "=f"(v.s[2]), "=f"(v.s[3]) : "l"(image.texture), "f"(at.s[0]), "f"(at.s[1]));
#endif
  return (sampler & ADDRESSING) == TO_BORDER ? share * v : v;
}

template <class F, class T> OCL_INLINE typename F::Stored encoded(T x) {
  using Stored = typename F::Stored;
  if constexpr (F::TYPE == FLOAT) return x;
  else if constexpr (F::TYPE == HALF) return halves::encode<rte>(x);
  else if constexpr (F::IS_FRACTION) return saturate<Stored>(rint(x * HIGHEST<Stored>));
  else if constexpr (sizeof(Stored) == 4) return x;
  else return saturate<Stored>(x);
}
}  // namespace images

// OpenCL gives no meaning to a function that does not suit the image's type. It reads zeros here, and writes nothing.
template <class T, int AXES, bool IS_ARRAY, bool IS_READ_ONLY, class C>
OCL_INLINE Vec<T, 4> read_image(Image image, uint sampler, C coordinates) {
  using namespace images;
  return in_format<OCL_READ_FORMATS>(image.format, [&](auto format) {
    using F = decltype(format);
    // A condition that depends on F is settled too late to keep NVRTC from checking the type of the coordinates.
    if constexpr (AXES == 2 && !IS_ARRAY && IS_READ_ONLY && IS_FLOAT<T> && IS_FLOAT<decltype(lane(coordinates, 0))>)
      if constexpr (F::HAS_TEXTURE)
        if (sampler & LINEAR && (sampler & ADDRESSING) != REPEAT)
          return to_colour<F::ORDER>(filtered(image, sampler, coordinates));
    const Place at = place<AXES, IS_ARRAY>(image, coordinates);
    if constexpr (F::IS_REAL != IS_FLOAT<T>) return Vec<T, 4>(0);
    else return colour<F>(sample<T, F, AXES, IS_READ_ONLY>(image, sampler, at, coordinates));
  });
}
template <class T, int AXES, bool IS_ARRAY, bool IS_READ_ONLY, class C>
OCL_INLINE Vec<T, 4> read_image(Image image, C at) {
  return read_image<T, AXES, IS_ARRAY, IS_READ_ONLY>(image, images::TO_BORDER, at);
}

template <class T, int AXES, bool IS_ARRAY, bool, class C>
OCL_INLINE void write_image(Image image, C coordinates, Vec<T, 4> colour) {
  using namespace images;
  Place at(0);
  OCL_EACH(i, AXES + IS_ARRAY) at.s[i] = lane(coordinates, i);
  if (!is_inside<AXES + IS_ARRAY>(image, at)) return;
  in_format<OCL_WRITE_FORMATS>(image.format, [&](auto format) {
    using F = decltype(format);
    if constexpr (F::IS_TILED && IS_FLOAT<T>) store_tiled<F::CHANNELS>(image, at, colour);
    else if constexpr (F::IS_REAL == IS_FLOAT<T>) {
      Vec<T, 4> v = from_colour<F::ORDER>(colour);
#if defined(__CUDACC_RTC__) && !defined(__HIP__)
      // NVRTC would skip a channel that was never set, and to write part of a pixel is slower than to write it all.
      if constexpr (F::CHANNELS > 1) {
        OCL_EACH(i, F::CHANNELS) {
          uint bits = as<uint>(v.s[i]);
          asm("" : "+r"(bits));
          v.s[i] = as<T>(bits);
        }
      }
#endif
      typename F::Pixel pixel;
      OCL_EACH(i, F::CHANNELS) pixel.s[i] = encoded<F>(v.s[i]);
      ((typename F::Pixel *)image.pixels)[number(image, at)] = pixel;
    }
  });
}

OCL_INLINE int get_image_width(Image image) { return image.size[0]; }
OCL_INLINE int get_image_height(Image image) { return image.size[1]; }
OCL_INLINE int get_image_depth(Image image) { return image.size[2]; }
template <int AXES> OCL_INLINE ulong get_image_array_size(Image image) { return image.size[AXES]; }
template <int AXES> OCL_INLINE auto get_image_dim(Image image) {
  if constexpr (AXES == 2) return Vec<int, 2>(image.size[0], image.size[1]);
  else return Vec<int, 4>(image.size[0], image.size[1], image.size[2], 0);
}
OCL_INLINE int get_image_channel_order(Image image) { return image.format >> 16; }
OCL_INLINE int get_image_channel_data_type(Image image) { return image.format & images::TYPE_BITS; }

}  // namespace ocl

namespace program {
using image1d_t = ocl::Image;
using image1d_buffer_t = ocl::Image;
using image1d_array_t = ocl::Image;
using image2d_t = ocl::Image;
using image2d_array_t = ocl::Image;
using image3d_t = ocl::Image;
}  // namespace program
