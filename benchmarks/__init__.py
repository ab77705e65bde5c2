"""Benchmarks of tamis. Run each from the checkout: `python -m benchmarks.suites.NAME`."""

import os

# Some machines set these to work around old builds of OpenBLAS, but they slow current builds.
# They must go before NumPy is imported, and Python runs this file before any benchmark.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
