"""HIP through ctypes: `drivers` finds AMD's cards, `probe` tests one, and `backend` runs translated OpenCL C on it.

It is compiled, and not yet run on AMD hardware.
"""
