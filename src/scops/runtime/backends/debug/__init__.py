"""Oclgrind, a simulator of OpenCL: `backend` runs work under it, and `findings` turns its log into a KernelFault."""
