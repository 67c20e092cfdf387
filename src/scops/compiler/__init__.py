"""OpenCL C to CUDA C++, NVRTC, and the cache of compiled kernels. Nothing here needs a device."""
