"""Rewrite English texts: pronoun (coreference) resolution, and augmentation with synonyms."""
