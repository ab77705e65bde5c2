"""Training: the learners, and the steps that they share. `fit.py` is the entry point."""
