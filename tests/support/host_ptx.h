// The helpers of the C++ that host_ptx.py makes of PTX. It follows host_cuda.h, which runs the work-items.
// Every register is a u64 that holds its value's bits. Shared memory has 32-bit addresses; the rest are the host's.
using u8 = unsigned char; using u16 = unsigned short; using u32 = unsigned; using u64 = unsigned long long;
using s8 = signed char; using s16 = short; using s32 = int; using s64 = long long;
using f32 = float; using f64 = double;
using u128 = unsigned __int128; using s128 = __int128;

#define SHARED ((u64)__ocl_local_arguments)
#define AS_f16(bits) __builtin_bit_cast(_Float16, (u16)(bits))
#define AS_f32(bits) __builtin_bit_cast(f32, (u32)(bits))
#define AS_f64(bits) __builtin_bit_cast(f64, (u64)(bits))
#define BITS_f16(value) __builtin_bit_cast(u16, (_Float16)(value))
#define BITS_f32(value) __builtin_bit_cast(u32, (f32)(value))
#define BITS_f64(value) __builtin_bit_cast(u64, (f64)(value))

extern "C" { __attribute__((visibility("default"))) int illegal_accesses; }

// A card faults on a null or misaligned address. Here that is counted, and the access goes elsewhere.
static void *checked(u64 address, int bytes) {
  alignas(128) static u8 elsewhere[128];
  if (address >= 1 << 16 && address % bytes == 0) return (void *)address;
  illegal_accesses++;
  return elsewhere;
}

static u64 saturated(long double x, long double low, long double high) {
  x = x < low ? low : x > high ? high : x;
  return x != x ? 0 : x < 0 ? (u64)(s64)x : (u64)x;
}

static u32 permute_bytes(u64 low, u64 high, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; i++) {
    const int selector = selectors >> 4 * i & 15;
    const u8 byte = (high << 32 | low) >> 8 * (selector & 7);
    result |= u32(selector & 8 ? (byte & 128 ? 255 : 0) : byte) << 8 * i;
  }
  return result;
}

static u64 extract_bits(u64 x, u8 start, u8 length, int width, bool is_signed) {
  const int last = start + length < width ? start + length - 1 : width - 1;
  const u64 sign = is_signed && length ? x >> last & 1 : 0;
  u64 result = 0;
  for (int i = 0; i < width; i++) result |= (i < length && start + i < width ? x >> (start + i) & 1 : sign) << i;
  return result;
}

static u64 insert_bits(u64 bits, u64 into, u8 start, u8 length, int width) {
  for (int i = 0; i < length && start + i < width; i++)
    into = into & ~(1ull << (start + i)) | (bits >> i & 1) << (start + i);
  return into;
}
