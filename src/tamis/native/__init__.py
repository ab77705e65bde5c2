"""Compiled code and parallelism: Numba kernels, SIMD vectors, sparse matrices and threads."""
