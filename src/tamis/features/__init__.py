"""Feature extraction: tokens, n-grams, vocabularies, TF-IDF weighting and near duplicates."""
