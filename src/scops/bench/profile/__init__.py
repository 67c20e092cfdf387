"""Another program's OpenCL calls: the layer that records them, what the record shows, and the replay of kernels."""
