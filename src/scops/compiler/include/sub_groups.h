// The sub-group functions. A sub-group is a warp or a wave, and the last one of a group may be shorter. All of its
// work-items must make each call. The shuffle extensions are left out, as they allow calls by only some, and CUDA must
// be told which.
namespace ocl {

#if defined(__AMDGCN_WAVEFRONT_SIZE__)
constexpr uint LANES = __AMDGCN_WAVEFRONT_SIZE__;
#elif defined(__GFX9__)  // newer compilers lack that macro
constexpr uint LANES = 64;
#else
constexpr uint LANES = 32;
#endif

OCL_INLINE uint group_items() { return blockDim.x * blockDim.y * blockDim.z; }
OCL_INLINE uint get_sub_group_local_id() { return uint(get_local_linear_id()) % LANES; }
OCL_INLINE uint get_sub_group_id() { return uint(get_local_linear_id()) / LANES; }
OCL_INLINE uint get_num_sub_groups() { return (group_items() + LANES - 1) / LANES; }
OCL_INLINE uint get_enqueued_num_sub_groups() { return get_num_sub_groups(); }
OCL_INLINE uint get_max_sub_group_size() { return min(+LANES, group_items()); }
OCL_INLINE uint get_sub_group_size() { return min(+LANES, group_items() - LANES * get_sub_group_id()); }

#ifdef __HIP__
OCL_INLINE uint word_of_lane(uint word, uint lane) { return __shfl(word, int(lane)); }
OCL_INLINE void sub_group_barrier(uint flags, int = 0) { mem_fence(flags), __builtin_amdgcn_wave_barrier(); }
#else
OCL_INLINE uint lane_mask() { return ~0u >> (LANES - get_sub_group_size()); }
OCL_INLINE uint word_of_lane(uint word, uint lane) { return __shfl_sync(lane_mask(), word, lane); }
OCL_INLINE void sub_group_barrier(uint flags, int scope = 1) {
  if (scope == 2 || scope == 3) mem_fence(flags);  // beyond the group
  __syncwarp(lane_mask());
}
#endif

template <class T> OCL_INLINE T sub_group_broadcast(T x, uint lane) {
  const Unsigned<T> bits = as<Unsigned<T>>(x);
  const ulong low = word_of_lane(uint(bits), lane), high = sizeof(T) == 8 ? word_of_lane(ulong(bits) >> 32, lane) : 0;
  return as<T>(Unsigned<T>(high << 32 | low));
}
template <class T> OCL_INLINE T from_lower_lane(T x, uint distance) {
  return sub_group_broadcast(x, (get_sub_group_local_id() - distance) % LANES);  // each lane may name its own source
}

template <class T, bool IS_HIGHEST> OCL_INLINE T extreme() {
  if constexpr (IS_FLOAT<decltype(widened(T()))>) return T(IS_HIGHEST ? __builtin_huge_valf() : -__builtin_huge_valf());
  else return IS_HIGHEST ? +HIGHEST<T> : +LOWEST<T>;
}

#define OCL_COLLECTIVES(name, combined, identity)                                        \
  template <class T> OCL_INLINE T sub_group_scan_inclusive_##name(T x) {                 \
    _Pragma("unroll") for (uint reach = 1; reach < LANES; reach *= 2) {                  \
      const T other = from_lower_lane(x, reach);                                         \
      if (get_sub_group_local_id() >= reach) x = combined;                               \
    }                                                                                    \
    return x;                                                                            \
  }                                                                                      \
  template <class T> OCL_INLINE T sub_group_scan_exclusive_##name(T x) {                 \
    const T earlier = from_lower_lane(sub_group_scan_inclusive_##name(x), 1);            \
    return get_sub_group_local_id() ? earlier : identity;                                \
  }                                                                                      \
  template <class T> OCL_INLINE T sub_group_reduce_##name(T x) {                         \
    return sub_group_broadcast(sub_group_scan_inclusive_##name(x), get_sub_group_size() - 1); \
  }
OCL_COLLECTIVES(add, other + x, T(0))
OCL_COLLECTIVES(min, T(min(widened(other), widened(x))), (extreme<T, true>()))
OCL_COLLECTIVES(max, T(max(widened(other), widened(x))), (extreme<T, false>()))

OCL_INLINE int sub_group_all(int x) { return sub_group_reduce_min(int(x != 0)); }
OCL_INLINE int sub_group_any(int x) { return sub_group_reduce_max(int(x != 0)); }

}  // namespace ocl
