"""Readers and writers, with a module for each file format. `registry.py` lists them all."""
