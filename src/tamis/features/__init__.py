"""Columns to matrices: tokens, n-grams, vocabularies and their weighting."""
