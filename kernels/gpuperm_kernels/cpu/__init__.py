"""The fused loop in Numba. It matches `cuda/fused.cu` function for function."""
