"""Out-of-core training, for more rows than fit in memory. `scan.py` runs first, then `fit.py`."""
