"""OpenCL through pyopencl: `drivers` finds devices, `build` makes programs, and `backend` runs them."""
