"""One OpenCL C source on CUDA, OpenCL or a CPU. The public interface is `__all__` and nothing else."""
