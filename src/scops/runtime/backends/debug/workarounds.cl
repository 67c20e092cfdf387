// Stands in for the built-in functions on which Oclgrind 21.10 loses track of what is initialised, and then reports
// faults that are none. They are macros, so that a true fault is reported at the line that calls them.
#define SCOPS_OVERLOAD static __attribute__((overloadable))
#define SCOPS_EACH_WIDTH(F, T) F(T, ) F(T, 2) F(T, 3) F(T, 4) F(T, 8) F(T, 16)

// It takes what comes from an image for uninitialised. Its shuffle gives the upper lanes the state of the lower ones.
// The spare argument avoids the shuffle of overloads.cl.
struct scops_spare;
#define SCOPS_KNOWN(T)                                                                                    \
  __attribute__((overloadable)) T##4 shuffle(T##8, uint4, struct scops_spare *);                          \
  SCOPS_OVERLOAD T##4 scops_known(T##4 x) { return shuffle((T##8)((T##4)(0), x), (uint4)(4, 5, 6, 7), 0); }
SCOPS_KNOWN(float) SCOPS_KNOWN(int) SCOPS_KNOWN(uint)
#define read_imagef(...) scops_known(read_imagef(__VA_ARGS__))
#define read_imagei(...) scops_known(read_imagei(__VA_ARGS__))
#define read_imageui(...) scops_known(read_imageui(__VA_ARGS__))
#define get_image_width(image) (scops_known((int4)(get_image_width(image))).x)
#define get_image_height(image) (scops_known((int4)(get_image_height(image))).x)
#define get_image_dim(image) (scops_known(get_image_dim(image).xyxy).xy)
#define get_image_channel_order(image) (scops_known((int4)(get_image_channel_order(image))).x)
#define get_image_channel_data_type(image) (scops_known((int4)(get_image_channel_data_type(image))).x)

// It abandons a kernel when a second result goes to private memory.
#define SCOPS_PARTS(T, N)                                                                                 \
  typedef struct { T##N result, real; int##N whole; } scops_##T##N;                                       \
  SCOPS_OVERLOAD scops_##T##N scops_sincos(T##N x) { return (scops_##T##N){sin(x), cos(x), 0}; }          \
  SCOPS_OVERLOAD scops_##T##N scops_modf(T##N x) {                                                        \
    return (scops_##T##N){copysign(isinf(x) ? (T##N)0 : x - trunc(x), x), trunc(x), 0};                   \
  }                                                                                                       \
  SCOPS_OVERLOAD scops_##T##N scops_fract(T##N x) {                                                       \
    const T##N rest = fmin(x - floor(x), nextafter((T##N)1, (T##N)0));                                    \
    return (scops_##T##N){isinf(x) ? copysign((T##N)0, x) : fabs(x) > 0 ? rest : x, floor(x), 0};         \
  }                                                                                                       \
  SCOPS_OVERLOAD scops_##T##N scops_frexp(T##N x) {                                                       \
    const int##N exponent = ilogb(isfinite(x) && x != 0 ? x : (T##N)0.5f) + 1;                            \
    return (scops_##T##N){ldexp(x, -exponent), 0, exponent};                                              \
  }                                                                                                       \
  SCOPS_OVERLOAD scops_##T##N scops_lgamma_r(T##N x) {                                                    \
    const T##N sign = x < 0 && fmod(floor(x), (T##N)2) != 0 ? (T##N)-1 : (T##N)1;                         \
    return (scops_##T##N){lgamma(x), 0, convert_int##N(sign)};                                            \
  }                                                                                                       \
  SCOPS_OVERLOAD scops_##T##N scops_remquo(T##N x, T##N y) {                                              \
    const T##N rest = remainder(x, y), low = rint((fmod(x, 128 * y) - rest) / y);                         \
    return (scops_##T##N){rest, 0, convert_int##N##_sat(low) % 128};                                      \
  }
SCOPS_EACH_WIDTH(SCOPS_PARTS, float) SCOPS_EACH_WIDTH(SCOPS_PARTS, double)
#define SCOPS_BOTH(call, second, pointer) \
  ({ const __typeof__(call) scops_both = call; *(pointer) = scops_both.second; scops_both.result; })
#define sincos(x, pointer) SCOPS_BOTH(scops_sincos(x), real, pointer)
#define modf(x, pointer) SCOPS_BOTH(scops_modf(x), real, pointer)
#define fract(x, pointer) SCOPS_BOTH(scops_fract(x), real, pointer)
#define frexp(x, pointer) SCOPS_BOTH(scops_frexp(x), whole, pointer)
#define lgamma_r(x, pointer) SCOPS_BOTH(scops_lgamma_r(x), whole, pointer)
#define remquo(x, y, pointer) SCOPS_BOTH(scops_remquo(x, y), whole, pointer)

// It applies the stride of a copy to the side in local memory too.
SCOPS_OVERLOAD size_t scops_stride(const global void *side, size_t stride) { return stride; }
SCOPS_OVERLOAD size_t scops_stride(const local void *side, size_t stride) { return 1; }
#define async_work_group_strided_copy(to, from, count, stride, event)                                     \
  ({                                                                                                      \
    const size_t scops_count = (count), scops_step = (stride);                                            \
    __typeof__(&*(to)) scops_to = (to);                                                                   \
    __typeof__(&*(from)) scops_from = (from);                                                             \
    event_t scops_event = async_work_group_copy(scops_to, scops_from, 0, event);                          \
    for (size_t scops_i = 0; scops_i < scops_count; scops_i++)                                            \
      scops_event = async_work_group_copy(scops_to + scops_i * scops_stride(scops_to, scops_step),        \
                                          scops_from + scops_i * scops_stride(scops_from, scops_step), 1, \
                                          scops_event);                                                   \
    scops_event;                                                                                          \
  })

// It takes a double that is stored as a half for two floats. A float that was rounded to odd gives the same half.
#define SCOPS_NARROW(T, N)                                                                                \
  SCOPS_OVERLOAD float##N scops_narrow(float##N x) { return x; }                                          \
  SCOPS_OVERLOAD float##N scops_narrow(T##N x) {                                                          \
    const float##N cut = convert_float##N##_rtz(x);                                                       \
    return as_float##N(as_int##N(cut) | (convert_int##N(convert_##T##N(cut) != x) & 1));                  \
  }
SCOPS_EACH_WIDTH(SCOPS_NARROW, double)
