"""The fused loop in CUDA C++, and its launch through CuPy."""
