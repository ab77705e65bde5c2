"""Labelling projects: the SQLite store, its annotations, and active learning on its documents."""
