"""Running Python as machine code: compiled kernels, vector lanes and threads."""
