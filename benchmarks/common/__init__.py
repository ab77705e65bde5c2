"""Code that the benchmarks share: data, timers and tables."""
