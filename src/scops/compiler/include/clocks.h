// The clocks of cl_khr_kernel_clock. A compute unit counts its own cycles, so only the slower timer suits a device.
namespace ocl {

OCL_INLINE ulong clock_read_device() {
#ifdef __HIP__
  return wall_clock64();
#else
  ulong nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds) : : "memory");
  return nanoseconds;
#endif
}
OCL_INLINE ulong clock_read_work_group() { return clock64(); }
OCL_INLINE ulong clock_read_sub_group() { return clock64(); }

OCL_INLINE Vec<uint, 2> clock_read_hilo_device() { return as<Vec<uint, 2>>(clock_read_device()); }
OCL_INLINE Vec<uint, 2> clock_read_hilo_work_group() { return as<Vec<uint, 2>>(clock_read_work_group()); }
OCL_INLINE Vec<uint, 2> clock_read_hilo_sub_group() { return as<Vec<uint, 2>>(clock_read_sub_group()); }

}  // namespace ocl
