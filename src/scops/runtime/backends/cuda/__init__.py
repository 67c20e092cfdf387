"""CUDA through its driver API: `drivers` finds cards, and `backend` runs translated OpenCL C on them."""
