"""The public functions, one per command: open the inputs, do the work, return a result."""
